//! Confinement, process trees and the allow-list proxy.
//!
//! A [`Launcher`] never starts a step itself. It asks a *keeper*: a small, single-threaded copy of
//! the program that starts one step at a time and kills whatever the step leaves behind. A keeper
//! takes the end of its socket as the order to kill, so the order arrives however kapell dies.
//!
//! `protected.rs` lists all that a step gets without asking. `docs/confinement.md` has the rest.

mod bubblewrap;
mod cancel;
mod child;
mod confinement;
mod error;
mod keeper;
mod launcher;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod protected;
mod proxy;
mod seatbelt;
mod view;
mod wire;

pub use cancel::Cancel;
pub use child::{Child, Exit, Output};
pub use confinement::Confinement;
pub use error::Error;
pub use keeper::keeper_main;
pub use launcher::{Launch, Launcher};
pub use policy::{Host, Network, Policy};
pub use protected::installation;
pub use proxy::{Gateway, Head, upstream_proxy};
