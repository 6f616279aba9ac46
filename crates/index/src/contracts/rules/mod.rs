//! Rules as data: the built-in files, the user's own, and which of them a source file wakes.

mod examples;
pub(super) mod format;
pub(super) mod selector;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use aho_corasick::AhoCorasick;
use include_dir::{Dir, include_dir};
use regex::bytes::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use super::facts::Role;
use super::language::Language;
use format::{Rule, RuleFile};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// Far above any real rule file.

#[derive(Debug, thiserror::Error)]
#[error("the rule file {} cannot be used: {message}\nCorrect it, or move it away", path.display())]
pub struct RuleError {
    pub path: PathBuf,
    pub message: String,
}

pub struct Rules {
    fingerprint: String,
    own: Vec<(PathBuf, RuleFile)>,
    built_in: OnceLock<Vec<(PathBuf, RuleFile)>>,
    triggers: [OnceLock<Triggers>; Language::COUNT],
}

/// The `when` literals of one language's rules.
struct Triggers {
    literals: AhoCorasick,
    /// For each literal, the file and the position in it of its rule.
    wakes: Vec<(usize, usize)>,
    always: Vec<(usize, usize)>,
}

/// Patterns know only ASCII classes, which compile many times faster.
pub(super) fn compile(source: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(source).unicode(false).build()
}

impl Rules {
    /// The built-in rules, and every `.yml` or `.yaml` file in those of `folders` that exist.
    pub fn load(folders: &[PathBuf]) -> Result<Self, RuleError> {
        let mut hash = Sha256::new_with_prefix(env!("EXTRACTOR_FINGERPRINT"));
        let mut own = Vec::new();
        for folder in folders {
            for path in rule_files(folder).map_err(|error| RuleError::new(folder, error))? {
                let text = read(&path).map_err(|error| RuleError::new(&path, error))?;
                hash.update(&text);
                let file = parse(&path, &text)?;
                check(&file).map_err(|error| RuleError::new(&path, error))?;
                own.push((path, file));
            }
        }
        Ok(Self {
            fingerprint: hex::encode(&hash.finalize()[..12]),
            own,
            built_in: OnceLock::new(),
            triggers: Default::default(),
        })
    }

    /// Changes whenever the same file could give other facts.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn built_in(&self) -> &[(PathBuf, RuleFile)] {
        self.built_in.get_or_init(|| {
            let parsed = BUILT_IN.files().map(|file| {
                let rules = parse(file.path(), file.contents_utf8().unwrap_or_default());
                (file.path().to_owned(), rules.unwrap_or_else(|error| panic!("{error}")))
            });
            parsed.collect()
        })
    }

    fn files(&self) -> impl Iterator<Item = &RuleFile> {
        self.own.iter().chain(self.built_in()).map(|(_, file)| file)
    }

    /// The rules that may match in this file, the user's first.
    pub(super) fn awake(&self, language: Language, path: &str, text: &str) -> Vec<&Rule> {
        let triggers = self.triggers[language as usize].get_or_init(|| self.triggers_of(language));
        let mut seen = vec![false; triggers.wakes.len()];
        for found in triggers.literals.find_overlapping_iter(text) {
            seen[found.pattern().as_usize()] = true;
        }
        let woken = triggers.wakes.iter().zip(seen).filter(|(_, seen)| *seen).map(|(at, _)| at);
        let mut places: Vec<_> = woken.chain(&triggers.always).collect();
        places.sort_unstable();
        places.dedup();
        let files: Vec<&RuleFile> = self.files().collect();
        let rules = places.into_iter().map(|&(file, rule)| &files[file].rules[rule]);
        rules.filter(|rule| rule.file.as_ref().is_none_or(|file| file.is_in(path))).collect()
    }

    fn triggers_of(&self, language: Language) -> Triggers {
        let covers = |languages: &[Language]| {
            languages.is_empty()
                || languages.contains(&language)
                || language.is_script() && languages.contains(&Language::JavaScript)
        };
        let (mut literals, mut wakes, mut always) = (Vec::new(), Vec::new(), Vec::new());
        for (at, file) in self.files().enumerate().filter(|(_, file)| covers(&file.languages)) {
            for (position, rule) in file.rules.iter().enumerate() {
                if !covers(&rule.languages) {
                    continue;
                }
                let when = if rule.when.is_empty() { &file.when } else { &rule.when };
                if when.is_empty() {
                    always.push((at, position));
                }
                literals.extend(when);
                wakes.resize(literals.len(), (at, position));
            }
        }
        let literals = AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::DFA))
            .build(literals)
            .expect("rule files are too small to overflow the automaton");
        Triggers { literals, wakes, always }
    }

    /// The frameworks that a dependency on `package` shows.
    pub(super) fn frameworks_of<'a>(&'a self, package: &'a str) -> impl Iterator<Item = &'a str> {
        let shows = move |known: &String| match known.strip_suffix('*') {
            Some(start) => package.starts_with(start),
            None => package.eq_ignore_ascii_case(known),
        };
        let all = self.files().flat_map(|file| &file.frameworks);
        all.filter(move |(_, packages)| packages.iter().any(shows)).map(|(name, _)| name.as_str())
    }
}

impl RuleError {
    fn new(path: &Path, message: impl ToString) -> Self {
        Self { path: path.to_owned(), message: message.to_string() }
    }
}

fn rule_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml") {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> io::Result<String> {
    kapell_base::text::decode(&kapell_base::text::bytes(path, crate::files::MAX_BYTES)?)
}

fn parse(path: &Path, text: &str) -> Result<RuleFile, RuleError> {
    serde_saphyr::from_str(&super::plain_yaml(text)).map_err(|error| RuleError::new(path, error))
}

fn check(file: &RuleFile) -> Result<(), String> {
    for (rule, number) in file.rules.iter().zip(1..) {
        if rule.shapes().count() != 1 {
            return Err(format!(
                "rule {number} needs exactly one of `call`, `annotation`, `field`, `read`, `record` and `text`"
            ));
        }
        let needs_name = !matches!(rule.gives, Role::Method | Role::Graphql | Role::SocketServer);
        if rule.name.is_none() && needs_name {
            return Err(format!("rule {number} needs a `name`"));
        }
        for pattern in rule.patterns() {
            for source in [pattern.source.clone(), format!("^(?:{})$", pattern.source)] {
                compile(&source).map_err(|error| format!("rule {number}: {error}"))?;
            }
        }
    }
    Ok(())
}
