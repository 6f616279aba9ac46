//! Runs the examples of rule files.

use std::path::PathBuf;

use super::format::RuleFile;
use super::{RuleError, Rules, check};
use crate::contracts::facts::RepoFacts;
use crate::contracts::{extract, link};

impl Rules {
    /// Each example in the user's rule files that does not give exactly what it says.
    pub fn check_own_examples(&self) -> Vec<RuleError> {
        self.failures(&self.own)
    }

    /// The same for the built-in files, which must also have examples.
    pub fn check_built_in_examples(&self) -> Vec<RuleError> {
        let files = self.built_in();
        let faults = files.iter().filter_map(|(path, file)| {
            let bare = file.examples.is_empty().then(|| "it has no examples".to_owned());
            Some(RuleError::new(path, check(file).err().or(bare)?))
        });
        let faults: Vec<RuleError> = faults.collect();
        if faults.is_empty() { self.failures(files) } else { faults }
    }

    fn failures(&self, files: &[(PathBuf, RuleFile)]) -> Vec<RuleError> {
        let mut failures = Vec::new();
        for (path, file) in files {
            for (example, number) in file.examples.iter().zip(1..) {
                let facts = extract(self, &example.file, &example.code);
                let found = link::findings(&RepoFacts {
                    name: "example".to_owned(),
                    files: vec![(example.file.clone(), facts)],
                });
                let missing: Vec<_> =
                    example.finds.iter().filter(|f| !found.contains(*f)).collect();
                let extra: Vec<_> = found.iter().filter(|f| !example.finds.contains(f)).collect();
                if !missing.is_empty() || !extra.is_empty() {
                    let message = format!(
                        "example {number} does not find {missing:?}, and also finds {extra:?}"
                    );
                    failures.push(RuleError::new(path, message));
                }
            }
        }
        failures
    }
}
