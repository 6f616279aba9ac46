//! Small repositories and ready-made answers for this module's tests.

use std::fs;
use std::path::{Path, PathBuf};

use kapell_runtime::library::{CallError, Context};
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::citations::Checker;
use super::desk::{Turn, Turns};
use super::report::Citation;

/// A folder of repositories, as a run's steps would see it.
pub struct Trees(TempDir);

impl Trees {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let trees = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, text)| trees.write(path, text));
        trees
    }

    /// Repositories that each hold a `main.js`.
    pub fn of(repos: &[&str]) -> Self {
        let trees = Self::new(&[]);
        repos.iter().for_each(|repo| trees.write(&format!("{repo}/main.js"), "first line\n"));
        trees
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn checker(&self) -> Checker<'_> {
        let entries = fs::read_dir(self.path()).unwrap();
        Checker::new(self, entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect())
    }
}

impl Context for Trees {
    fn run_id(&self) -> &str {
        "test"
    }

    fn started(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }

    fn repo(&self) -> Option<&str> {
        None
    }

    fn tree(&self, repo: Option<&str>) -> Result<PathBuf, CallError> {
        let folder = self.path().join(repo.unwrap_or_default());
        if folder.is_dir() { Ok(folder) } else { Err(CallError::new("no such repository")) }
    }
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn cite(path: &str, line: u32, quote: &str) -> Citation {
    Citation { repo: None, path: path.to_owned(), line, quote: quote.to_owned() }
}

/// Evidence that is true in every repository of [`Trees::of`].
pub fn proof() -> Value {
    json!([cite("main.js", 1, "first line")])
}

pub fn report(verdict: &str, confidence: u8) -> Value {
    json!({"verdict": verdict, "confidence": confidence, "summary": "Why.", "evidence": proof()})
}

/// A report that changes `main.js`, with `more` fields.
pub fn fixing(more: Value) -> Value {
    let mut fix = report("RESPONSIBLE", 95);
    fix["changes"] =
        json!([{"what": "Fix", "why": "Broken", "files": ["main.js"], "evidence": proof()}]);
    fix["rollout"] =
        json!({"rolling_safe": "yes", "blast_radius": "", "roll_back_if": "", "roll_back_by": ""});
    fix.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fix
}

pub fn turn<T: DeserializeOwned>(repo: &str, mut said: Value) -> Turn<T> {
    said["key"] = repo.into();
    serde_json::from_value(said).unwrap()
}

pub fn failed<T: DeserializeOwned>(repo: &str) -> Turn<T> {
    turn(repo, json!({"error": "it timed out"}))
}

pub fn turns<T>(items: impl Into<Vec<Turn<T>>>) -> Turns<T> {
    Turns { items: items.into() }
}
