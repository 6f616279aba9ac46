//! Results go to stdout and everything else to stderr. Text from users and agents stays text.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use console::style;
use kapell_ops::{Error, ErrorKind};
use serde::Serialize;

use super::layout;
pub use super::layout::table;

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
    /// Prints `value` under `--json`, and otherwise its text. Pass what others wrote through [`plain`].
    pub fn show<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<(), Error> {
        let text = if self.json {
            serde_json::to_string(value).map_err(Error::failed)?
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
    match writeln!(std::io::stdout().lock(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line on stderr. A run outlives a closed terminal, so a failure is ignored.
pub fn remark(line: &str) {
    let _ = std::io::stderr().write_all(format!("{}\n", layout::sentences(line)).as_bytes());
}

/// Spells out the characters that a terminal would obey.
pub fn plain(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            let _ = write!(safe, "{}", character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
