//! The real Temporal and S3 servers, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use crate::{Outcome, root, run};

const PACKAGES: [&str; 2] = ["temporalio-cli=1.7.0", "seaweedfs=4.18"];

/// Gives the folder of their programs.
pub fn install() -> Outcome<PathBuf> {
    from_conda(&PACKAGES, &["temporal", "weed"])
}

/// Installs these packages, unless the programs that they bring are there.
pub fn from_conda(packages: &[&str], names: &[&str]) -> Outcome<PathBuf> {
    let prefix = root().join("target/servers").join(packages.join("-").replace('=', "-"));
    let programs = prefix.join("bin");
    if !names.iter().all(|name| programs.join(name).exists()) {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        run(create.arg(&prefix).args(packages)).map_err(|error| {
            let packages = packages.join(" and ");
            format!("{error}; the tests need {packages}, so install micromamba")
        })?;
    }
    Ok(programs)
}
