//! The manual's examples, taken from its pages so that tests run what readers see.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Ran, Scratch};

/// A fenced block of a page.
#[derive(Clone)]
pub struct Example {
    pub label: String,
    pub text: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().expect("the repository")
}

/// The pages' names: `README`, and those in `docs` without their ending.
pub fn pages() -> Vec<String> {
    let files = fs::read_dir(repository().join("docs")).expect("the manual").flatten();
    let names = files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".md")?.into()));
    names.chain(["README".to_owned()]).collect()
}

pub fn path(page: &str) -> PathBuf {
    repository().join(if page == "README" { "" } else { "docs" }).join(format!("{page}.md"))
}

pub fn read(page: &str) -> String {
    fs::read_to_string(path(page)).expect("the page exists")
}

pub fn examples(page: &str) -> Vec<Example> {
    let text = read(page);
    let blocks = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(label, text)| Example { label: label.into(), text: format!("{text}\n") }).collect()
}

/// The one block of the page that holds these words. Give both as plain literals: a test looks
/// through the other tests for these calls, to find the examples that nothing runs.
#[track_caller]
pub fn example(page: &str, words: &str) -> Example {
    let mut found = examples(page);
    found.retain(|example| example.text.contains(words));
    assert_eq!(found.len(), 1, "examples in {page} that hold {words:?}");
    found.remove(0)
}

impl Example {
    /// Fills in what a reader would, such as a run's id or an address.
    #[track_caller]
    pub fn with(mut self, placeholder: &str, value: impl ToString) -> Self {
        assert!(self.text.contains(placeholder), "no {placeholder:?} in:\n{}", self.text);
        self.text = self.text.replace(placeholder, &value.to_string());
        self
    }

    /// Each line as an example of its own. There must be `N`, so that a new one cannot go untested.
    #[track_caller]
    pub fn lines<const N: usize>(&self) -> [Self; N] {
        assert_eq!(self.text.lines().count(), N, "lines in:\n{}", self.text);
        let mut lines = self.text.lines();
        [(); N].map(|()| Self { text: lines.next().unwrap_or_default().into(), ..self.clone() })
    }

    pub fn command(&self, scratch: &Scratch) -> Command {
        scratch.shell(&self.text)
    }

    pub fn run(&self, scratch: &Scratch) -> Ran {
        self.command(scratch).output().expect("sh runs").into()
    }

    /// Runs the `$` line of a terminal session, which must print the rest.
    #[track_caller]
    pub fn replay(&self, scratch: &Scratch) -> Ran {
        let (command, shown) = self.text[2..].split_once('\n').expect("a command and its output");
        let ran = Ran::from(scratch.shell(command).output().expect("sh runs"));
        Self { text: shown.into(), ..self.clone() }.is_in(&ran.stdout);
        ran
    }

    /// `…` and `...` stand for anything, and lines may be indented or wrapped differently.
    #[track_caller]
    pub fn is_in(&self, output: &str) {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut rest = &*flat(output);
        for piece in self.text.replace("...", "…").split('…').map(flat) {
            let found = rest.split_once(&piece);
            rest = found.unwrap_or_else(|| panic!("no {piece:?} in:\n{output}")).1;
        }
    }
}

/// Copies a part of the repository's `examples` to a path in the scratch place.
pub fn copy_examples(scratch: &Scratch, from: &str, to: impl AsRef<Path>) {
    let (from, to) = (repository().join("examples").join(from), scratch.dir.join(to));
    fs::create_dir_all(&to).expect("a scratch folder");
    let copied = scratch.sealed("cp").arg("-R").arg(from.join(".")).arg(to).output();
    Ran::from(copied.expect("cp runs")).exits(0);
}
