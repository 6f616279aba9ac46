//! The guards that hold with no sandbox installed. `cargo xtask e2e` repeats them in each sandbox.
#![cfg(target_os = "linux")]

mod binary;
mod cell;
mod trees;

use kapell_sandbox::{Confinement, Host};

const CONFINEMENTS: &[Confinement] = &[Confinement::None];

#[test]
fn a_missing_sandbox_is_refused_with_its_remedy() {
    let host = Host { vars: [("PATH".into(), "/nowhere".into())].into(), ..Host::default() };
    let refusal =
        Confinement::detect(Some(Confinement::Bubblewrap), &host).unwrap_err().to_string();
    assert!(
        refusal.contains("apt install bubblewrap") && refusal.contains("--no-sandbox"),
        "{refusal}"
    );
    assert!("none".parse::<Confinement>().is_err(), "only the flag may switch the sandbox off");
}
