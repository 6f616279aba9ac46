//! `files.read`: a file of the run's tree, as the steps before have left it.

use kapell_engine::Hash;
use kapell_runtime::library::{CallError, Context, Library};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
        read(context, &path).map(|(text, _)| Content { text })
    });
}

/// The file's text, and the hash of its bytes.
pub fn read(context: &dyn Context, path: &str) -> Result<(String, Hash), CallError> {
    let tree = context.tree(context.repo())?;
    let cannot =
        |cause: &dyn std::fmt::Display| CallError::new(format!("cannot read {path}: {cause}"));
    // This runs outside the sandbox, and a step may have left a link.
    let real = tree.join(path).canonicalize().map_err(|error| cannot(&error))?;
    if !real.starts_with(&tree) {
        return Err(cannot(&"it lies outside the run's tree"));
    }
    let read = kapell_base::text::bytes(&real, kapell_base::text::LARGEST_FILE)
        .and_then(|bytes| Ok((kapell_base::text::decode(&bytes)?, Hash::of(bytes))));
    read.map_err(|error| cannot(&error))
}

/// A manifest or a note in the user's checkout. Pipes and huge files are none.
pub fn small_text(path: &std::path::Path) -> Option<String> {
    kapell_base::text::read_lossy(path).ok()
}
