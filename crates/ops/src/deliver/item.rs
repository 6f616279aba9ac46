//! From `ITEM` and `--ticket` to the text of what is wanted.

use std::path::Path;

use kapell_jobs::deliver::{Wanted, backlog};
use kapell_jobs::ticket::Ticket;

use crate::{Env, Error, gh};

pub fn wanted(env: &Env, root: &Path, item: &str, ticket: Option<&str>) -> Result<Wanted, Error> {
    let (item, file) = (item.trim(), env.dir.join(item.trim()));
    let key = backlog::is_key(item).then_some(item);
    let is_one_word = !item.contains(char::is_whitespace);
    let text = match key {
        _ if file.exists() && !file.is_dir() => read(&file).map_err(|error| {
            Error::usage(format!("cannot read {item}: {error}"))
                .hint("ITEM is a backlog key, a text file or a sentence")
        })?,
        Some(key) => backlog::entry(root, key).map_err(Error::usage)?.unwrap_or_default(),
        None if is_one_word && item.contains("://") => {
            return Err(Error::usage(format!("{item} is an address"))
                .hint("for a GitHub issue, pass it to --ticket"));
        }
        None if is_one_word && item.contains(['/', '.']) => {
            return Err(Error::usage(format!("there is no file {item}"))
                .hint("ITEM is a backlog key, a file or a sentence"));
        }
        None => item.to_owned(),
    };
    // A snapshot from an earlier fetch gives way to a new one.
    let (text, kept) = match Ticket::from_snapshot(&text) {
        Some(kept) => (String::new(), Some(kept)),
        None => (text, None),
    };
    let ticket = match ticket {
        Some(reference) => Some(gh::ticket(env, reference, key)?),
        None => kept.transpose()?,
    };
    if text.trim().is_empty() && ticket.is_none() {
        let hint = "describe the work in a sentence or a file, or name its issue with --ticket";
        return Err(match key {
            Some(key) => Error::usage(format!("no backlog file in {} has {key}", root.display())),
            None => Error::usage("the item is blank"),
        }
        .hint(hint));
    }
    Ok(Wanted { text, key: key.map(str::to_owned), ticket })
}

fn read(file: &Path) -> std::io::Result<String> {
    let bytes = kapell_base::text::bytes(file, kapell_base::text::LARGEST_TICKET)?;
    let text = kapell_base::text::decode_with_its_line_ends(&bytes)?;
    // A snapshot's hash covers its line endings.
    Ok(match Ticket::from_snapshot(&text) {
        Some(_) => text.into_owned(),
        None => kapell_base::text::plain_line_ends(text),
    })
}
