//! The built-in jobs: their workflows, types and functions.

mod files;
pub mod graph;
mod known;
pub mod triage;

use std::sync::Arc;

use include_dir::{Dir, include_dir};
use kapell_runtime::library::Library;

use known::Lazy;
pub use known::{Known, Open};

static WORKFLOWS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../workflows");

/// Everything that workflows can name. `open` runs only if a function needs the index.
pub fn library(open: Open) -> Library {
    let known = Arc::new(Lazy::new(open));
    let mut library = Library::default();
    embed(&mut library, &WORKFLOWS);
    files::register(&mut library);
    graph::register(&mut library, &known);
    triage::register(&mut library, &known);
    library
}

fn embed(library: &mut Library, folder: &'static Dir) {
    for file in folder.files() {
        if let Some(text) = file.contents_utf8() {
            library.add_file(file.path().to_string_lossy(), text);
        }
    }
    folder.dirs().for_each(|inner| embed(library, inner));
}
