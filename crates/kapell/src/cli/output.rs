//! Results go to stdout and everything else to stderr. Text from users and agents stays text.

use std::io::Write as _;
use std::process::ExitCode;

use console::style;
use kapell_ops::{Error, ErrorKind};
use serde::Serialize;

pub use super::escapes::{json, plain};
pub use super::layout::table;
use super::{escapes, layout};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` under `--json`, and otherwise its text.
    pub fn show<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<(), Error> {
        let text = if self.json {
            json(&serde_json::to_string(value).map_err(Error::failed)?)
        } else {
            text(value)
        };
        print(&text)
    }

    /// Progress and remarks.
    pub fn note(&self, text: &str) {
        remark(&plain(text));
    }

    pub fn error(&self, error: &Error) -> Exit {
        remark(&format!("{} {}", style("error:").for_stderr().red().bold(), plain(&error.message)));
        if let Some(hint) = &error.hint {
            remark(&format!("{} {}", style("hint:").for_stderr().cyan().bold(), plain(hint)));
        }
        match error.kind {
            ErrorKind::Usage => Exit::Usage,
            ErrorKind::Failed => Exit::Failed,
        }
    }
}

/// Prints lines on stdout. A reader that has left, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    if text.is_empty() {
        return Ok(());
    }
    match print_line(text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_line(text: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout().lock(), "{}", escapes::guarded(text, console::colors_enabled()))
}

/// Prints a line on stderr.
pub fn remark(line: &str) {
    prompt(&format!("{}\n", layout::sentences(line)));
}

/// Writes to stderr. A run outlives a closed terminal, so a failure is ignored.
pub fn prompt(text: &str) {
    let text = escapes::guarded(text, console::colors_enabled_stderr());
    let _ = std::io::stderr().write_all(text.as_bytes());
}
