//! What the user types: `TEXT` arguments and answers to questions.

use std::ffi::OsString;
use std::io::IsTerminal;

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
    kapell_base::text::take(std::io::stdin(), kapell_base::text::LARGEST_TICKET)
        .and_then(|bytes| kapell_base::text::decode(&bytes))
        .map_err(|error| Error::usage(format!("cannot read standard input: {error}")))
}

/// As [`text`], but the name of a text file alone stands for what it says.
pub fn ticket(env: &Env, words: &[String]) -> Result<String, Error> {
    let is_text = |name: &str| [".txt", ".log", ".md"].iter().any(|end| name.ends_with(end));
    let [name] = words else { return text(words) };
    let path = env.dir.join(name);
    if !is_text(name) || !path.is_file() {
        return text(words);
    }
    remark(&plain(&format!("Reading {name}.")));
    kapell_base::text::bytes(&path, kapell_base::text::LARGEST_TICKET)
        .and_then(|bytes| kapell_base::text::decode(&bytes))
        .map_err(|error| Error::usage(format!("cannot read {name}: {error}")))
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
