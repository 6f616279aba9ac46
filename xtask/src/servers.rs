//! The real Temporal and S3 servers, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use crate::{Outcome, root, run};

const PACKAGES: [&str; 2] = ["temporalio-cli=1.7.0", "seaweedfs=4.18"];

/// Gives the folder of their programs.
pub fn install() -> Outcome<PathBuf> {
    let prefix = root().join("target/servers").join(PACKAGES.join("-").replace('=', "-"));
    let programs = prefix.join("bin");
    if !["temporal", "weed"].iter().all(|name| programs.join(name).exists()) {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        run(create.arg(&prefix).args(PACKAGES)).map_err(|error| {
            format!("{error}; the Temporal tests need micromamba: https://mamba.readthedocs.io")
        })?;
    }
    Ok(programs)
}
