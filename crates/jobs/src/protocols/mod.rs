//! Protocols in Markdown. Code finds their steps, directives and placeholders; a model writes the
//! control flow as a workflow; code then puts the directives in and holds the two against each other.

/// The initialiser of a static regular expression.
macro_rules! pattern {
    ($text:expr) => {
        std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"))
    };
}

mod assemble;
mod layout;
mod placeholders;
mod source;

use kapell_runtime::library::{CallError, Library};

pub use placeholders::join_words;
pub use source::Protocol;

/// Where a draft is taken to lie. A file that it names is then never looked for on the disk.
const DRAFT: &str = "built-in:protocols/draft.yaml";

pub fn register(library: &mut Library) {
    library.add_function("protocols.words", |_, arguments| Ok(placeholders::words(arguments)));
    library.add_function("protocols.assemble", |context, arguments| {
        let finder = context.finder().ok_or_else(|| CallError::new("no checker is at hand"))?;
        Ok(assemble::assemble(&finder, arguments))
    });
}
