//! What the user types: `TEXT` arguments and answers to questions.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::path::Path;

use kapell_base::text::{LARGEST_TICKET, bytes, decode_lossy, take};
use kapell_ops::{Env, Error};

use super::output::{plain, remark};

/// The words of a `TEXT` argument as one text, or standard input for `-`.
pub fn text(words: &[String]) -> Result<String, Error> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    if at_terminal() {
        remark("Paste the text, then press Enter and Ctrl-D.");
    }
    decode("standard input", take(std::io::stdin(), LARGEST_TICKET))
}

/// As [`text`], but the name of a text file alone, or the shell's `<(…)`, stands for what it says.
pub fn ticket(env: &Env, words: &[String]) -> Result<String, Error> {
    let [name] = words else { return text(words) };
    let path = env.dir.join(name);
    if path.parent() == Some(Path::new("/dev/fd")) {
        return decode(name, File::open(path).and_then(|pipe| take(pipe, LARGEST_TICKET)));
    }
    let is_text = [".txt", ".log", ".md"].iter().any(|end| name.ends_with(end));
    // A sentence or an address may end in a file's name.
    let is_words = name.contains(char::is_whitespace) || name.contains("://");
    if !is_text || is_words && !path.is_file() {
        return text(words);
    } else if !path.exists() {
        return Err(Error::usage(format!("there is no file {name}"))
            .hint("check its path, or describe the problem in words"));
    }
    remark(&plain(&format!("Reading {name}.")));
    decode(name, bytes(&path, LARGEST_TICKET))
}

/// Real logs have a character that `tail` cut in two, or NULs from a rotation, and must still serve.
fn decode(name: &str, bytes: std::io::Result<Vec<u8>>) -> Result<String, Error> {
    let bytes = bytes.map_err(|error| Error::usage(format!("cannot read {name}: {error}")))?;
    let text = decode_lossy(&bytes).replace('\0', "");
    if let Some(index) = text.lines().position(|line| line.contains('\u{fffd}')) {
        let line = index + 1;
        remark(&plain(&format!("Line {line} of {name} is not UTF-8, so some letters are lost.")));
    }
    Ok(text)
}

/// The arguments, with any that starts with a list item or a rule put after `--`, as text.
pub fn with_pasted_text_last() -> Vec<OsString> {
    let is_pasted = |argument: &OsString| {
        argument.to_str().is_some_and(|text| text.starts_with("- ") || text.starts_with("---"))
    };
    let (pasted, mut arguments): (Vec<_>, Vec<_>) = std::env::args_os().partition(is_pasted);
    if !pasted.is_empty() {
        arguments.extend(["--".into()].into_iter().chain(pasted));
    }
    arguments
}

/// Whether a person can see a question and answer it.
pub fn at_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks for one line. Without a terminal nothing is asked.
pub fn ask(question: &str) -> Option<String> {
    if !at_terminal() {
        return None;
    }
    super::output::prompt(&format!("{question} "));
    let mut line = String::new();
    let read = std::io::stdin().read_line(&mut line).ok()?;
    (read > 0).then(|| line.trim().to_owned())
}

/// Asks for a yes. Anything else, or no terminal, is a no.
pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .is_some_and(|answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
}
