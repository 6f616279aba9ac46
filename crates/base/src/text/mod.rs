//! Reading what people saved. However a file was saved, its text has `\n` line ends and no byte order mark.
//!
//! A file is UTF-8, or UTF-16 with a mark. No other encoding is guessed at. Errors leave out the
//! file's name, which the caller knows in the form that the user gave.

mod accents;
mod matter;
mod pasted;
mod phrases;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use accents::{composed, without_accents};
pub use matter::{front_matter, without_front_matter};
pub use pasted::pasting_fault;
pub use phrases::{count, first_few, shorten};

/// The most bytes of a file.
pub const LARGEST_FILE: u64 = 32 << 20;
/// The most bytes of a ticket, a question or any other `TEXT`.
pub const LARGEST_TICKET: u64 = 8 << 20;

/// The text of a file in one of kapell's own formats, where a wrong character would change the meaning.
pub fn read(path: &Path) -> io::Result<String> {
    decode(&bytes(path, LARGEST_FILE)?)
}

/// The text of a file that belongs to another program, such as a manifest or source code.
pub fn read_lossy(path: &Path) -> io::Result<String> {
    bytes(path, LARGEST_FILE).map(|bytes| decode_lossy(&bytes))
}

pub fn bytes(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    // Before it is opened, since opening a pipe waits for a writer.
    let about = path.metadata()?;
    if about.is_dir() {
        Err(io::Error::other("it is a folder; name a file"))
    } else if !about.is_file() {
        Err(io::Error::other("it is a pipe or a device; save its text as a file"))
    } else if about.len() > most {
        Err(too_large(most))
    } else {
        take(File::open(path)?, most)
    }
}

/// All of a stream, which may be endless.
pub fn take(stream: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(most + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most { Err(too_large(most)) } else { Ok(bytes) }
}

fn too_large(most: u64) -> io::Error {
    let advice = format!("it is larger than {} MiB; keep the part that matters", most >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, advice)
}

pub fn decode(bytes: &[u8]) -> io::Result<String> {
    decode_with_its_line_ends(bytes).map(plain_line_ends)
}

/// What is not text becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    plain_line_ends(encoding_rs::UTF_8.decode(bytes).0)
}

/// For a text whose hash covers them.
pub fn decode_with_its_line_ends(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without a mark is well-formed UTF-8, with a NUL beside each letter.
    match text.find(if is_malformed { '\u{fffd}' } else { '\0' }) {
        None => Ok(text),
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            let cure = if is_malformed {
                "save it as UTF-8"
            } else {
                "remove its NUL, or save it as UTF-8"
            };
            let advice = format!("line {line} is not UTF-8 text; {cure}");
            Err(io::Error::new(io::ErrorKind::InvalidData, advice))
        }
    }
}

/// A stray `\r` among other line ends stays, so that lines have the numbers that git gives them.
pub fn plain_line_ends(text: Cow<'_, str>) -> String {
    match text.contains('\r') {
        true if text.contains('\n') => text.replace("\r\n", "\n"),
        true => text.replace('\r', "\n"),
        false => text.into_owned(),
    }
}

/// `text` with the mark and the line ends of the file that it will replace, so that a diff shows only the change.
pub fn saved_like(path: &Path, text: &str) -> String {
    let old = bytes(path, LARGEST_FILE).unwrap_or_default();
    let mark = encoding_rs::Encoding::for_bom(&old).map_or("", |_| "\u{feff}");
    let has_crlf = encoding_rs::UTF_8.decode(&old).0.contains("\r\n");
    format!("{mark}{}", text.replace('\n', if has_crlf { "\r\n" } else { "\n" }))
}
