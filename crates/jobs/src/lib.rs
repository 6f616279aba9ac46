//! The built-in jobs: their workflows, types and functions.

pub mod chains;
pub mod deliver;
mod files;
pub mod fix;
pub mod graph;
mod known;
pub mod patch;
pub mod protocols;
mod refusal;
pub mod suites;
pub mod tasks;
pub mod ticket;
pub mod triage;
mod writing;

use std::sync::Arc;

use include_dir::{Dir, include_dir};
use kapell_runtime::library::Library;

use known::Lazy;
pub use known::{Known, Open};
pub use refusal::Refusal;

static WORKFLOWS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workflows");

/// Everything that workflows can name. `open` runs only if a function needs the index.
pub fn library(open: Open) -> Library {
    let known = Arc::new(Lazy::new(open));
    let mut library = Library::default();
    embed(&mut library, &WORKFLOWS);
    deliver::register(&mut library);
    chains::register(&mut library);
    files::register(&mut library);
    fix::register(&mut library);
    suites::register(&mut library);
    ticket::register(&mut library);
    graph::register(&mut library, &known);
    protocols::register(&mut library);
    tasks::register(&mut library);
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
