//! kapell with the real agent clients and a scripted model. `cargo xtask e2e` runs these.

mod support;
