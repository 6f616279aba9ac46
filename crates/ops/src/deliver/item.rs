//! From `ITEM` and `--ticket` to the text of what is wanted.

use std::io::Read;
use std::path::Path;

use kapell_jobs::deliver::{Wanted, backlog};
use kapell_jobs::ticket::Ticket;

use crate::{Env, Error, gh};

const MOST_BYTES: u64 = 8 << 20;

pub fn wanted(env: &Env, root: &Path, item: &str, ticket: Option<&str>) -> Result<Wanted, Error> {
    let (item, file) = (item.trim(), env.dir.join(item.trim()));
    let key = backlog::is_key(item).then_some(item);
    let is_one_word = !item.contains(char::is_whitespace);
    let text = match key {
        _ if file.is_file() => read(&file)?,
        Some(key) => backlog::entry(root, key).unwrap_or_default(),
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

/// A text file that the user has named.
pub(super) fn bytes(file: &Path, most: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(bytes)
}

fn read(file: &Path) -> Result<String, Error> {
    let (bytes, name) = (bytes(file, MOST_BYTES)?, file.display());
    if bytes.len() as u64 > MOST_BYTES {
        return Err(
            Error::usage(format!("{name} is larger than 8 MiB")).hint("keep the part that matters")
        );
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text
        .ok_or_else(|| Error::usage(format!("{name} is not UTF-8 text")).hint("save it as that"))?;
    let text = text.trim_start_matches('\u{feff}');
    // A snapshot's hash covers its line endings.
    Ok(if Ticket::from_snapshot(text).is_some() {
        text.to_owned()
    } else {
        text.replace("\r\n", "\n")
    })
}
