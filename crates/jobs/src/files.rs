//! `files.read`: a file of the run's tree, as the steps before have left it.

use std::io::Read;

use kapell_runtime::library::{CallError, Context, Library};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_BYTES: u64 = 64 << 20;

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    path: String,
}

#[derive(Serialize, JsonSchema)]
struct Content {
    text: String,
}

pub fn register(library: &mut Library) {
    library.add_function("files.read", |context, Wanted { path }| {
        read(context, &path).map(|text| Content { text })
    });
}

pub fn read(context: &dyn Context, path: &str) -> Result<String, CallError> {
    let tree = context.tree(context.repo())?;
    let cannot =
        |cause: &dyn std::fmt::Display| CallError::new(format!("cannot read {path}: {cause}"));
    // This runs outside the sandbox, and a step may have left a link.
    let real = tree.join(path).canonicalize().map_err(|error| cannot(&error))?;
    if !real.starts_with(&tree) {
        return Err(cannot(&"it lies outside the run's tree"));
    }
    let mut text = String::new();
    std::fs::File::open(real)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| cannot(&error))?;
    if text.len() as u64 > MOST_BYTES { Err(cannot(&"it is larger than 64 MiB")) } else { Ok(text) }
}

/// A manifest or a note in the user's checkout, however it was saved. Pipes and huge files are none.
pub fn small_text(path: &std::path::Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
