//! A second copy of the rows, one a line, from which a damaged database is rebuilt.
//!
//! It is written after each commit and never synced: the database is what survives a power cut.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use super::Row;

pub fn append(file: &File, rows: &[Row]) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    for row in rows {
        writeln!(out, "{} {} {}", row.hash, if row.is_value { 'v' } else { 'e' }, row.json)?;
    }
    out.flush()
}

/// The rows up to the first that is not whole. `Err` stands for a spoilt line, as opposed to a torn last one.
pub fn rows(path: &Path) -> impl Iterator<Item = Result<Row, ()>> + use<> {
    let mut reader = File::open(path).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        reader.as_mut()?.read_until(b'\n', &mut line).ok()?;
        let row = parse(line.strip_suffix(b"\n")?).ok_or(());
        reader.take_if(|_| row.is_err());
        Some(row)
    })
}

fn parse(line: &[u8]) -> Option<Row> {
    let (hash, rest) = std::str::from_utf8(line).ok()?.split_once(' ')?;
    let (kind, json) = rest.split_once(' ')?;
    Some(Row::new(kind == "v", json.to_owned())).filter(|row| hash.parse() == Ok(row.hash))
}
