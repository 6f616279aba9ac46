use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no sandbox can start here: {reasons}. {remedy}, or pass --no-sandbox to run unconfined"
    )]
    NoSandbox { reasons: String, remedy: &'static str },
    #[error("{0:?} is not a sandbox: choose bubblewrap, landlock or seatbelt")]
    UnknownConfinement(String),
    #[error(
        "{program} was not found: install it or correct its name. \
         A confined step sees only its own folder, the system's, toolchains and what is on PATH"
    )]
    MissingProgram { program: String },
    #[error("cannot start {program}: {reason}")]
    CannotStart { program: String, reason: String },
    #[error("the step's folder {0} is missing, or its policy does not let it be read")]
    MissingFolder(PathBuf),
    #[error("{0:?} is not an address to allow: write HOST, HOST:PORT or *.DOMAIN")]
    BadAddress(String),
    #[error("the step printed more than {limit} bytes and was stopped: send its output to a file")]
    TooMuchOutput { limit: usize },
    #[error("cancelled before it started")]
    Cancelled,
    #[error("the sandbox did not start: {0}")]
    Setup(String),
    #[error("lost the process that watches the step: {0}")]
    Keeper(#[from] io::Error),
}
