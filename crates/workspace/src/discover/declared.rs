//! The members that a build tool's own files list.

use std::path::{Path, PathBuf};

use globset::Glob;
use kapell_index::contracts::plain_yaml;
use serde_json::Value;

use super::members::{has_manifest, subfolders};

/// From a file's text to folder patterns. A leading `!` excludes.
type Reader = fn(&str) -> Option<Vec<String>>;

const READERS: &[(&str, Reader)] = &[
    ("package.json", |text| {
        let workspaces = json(text)?.get("workspaces")?.clone();
        strings(workspaces.get("packages").unwrap_or(&workspaces))
    }),
    ("lerna.json", |text| strings(json(text)?.get("packages")?)),
    ("deno.json", |text| strings(json(text)?.get("workspace")?)),
    ("pnpm-workspace.yaml", |text| {
        strings(serde_saphyr::from_str::<Value>(&plain_yaml(text)).ok()?.get("packages")?)
    }),
    ("Cargo.toml", |text| toml_members(text, "/workspace")),
    ("pyproject.toml", |text| toml_members(text, "/tool/uv/workspace")),
    ("go.work", |text| {
        let lines = text.lines().filter(|line| !line.contains("=>"));
        let words = lines.flat_map(|line| uncommented(line).split([' ', '\t', '(', ')', '"']));
        Some(words.filter(|word| !word.is_empty()).map(String::from).collect())
    }),
    ("pom.xml", |text| {
        let modules = text.split("<module>").skip(1).filter_map(|rest| rest.split_once('<'));
        Some(modules.map(|(module, _)| module.trim().to_owned()).collect())
    }),
    ("settings.gradle", gradle),
    ("settings.gradle.kts", gradle),
];

/// How far `**` reaches.
const MAX_DEPTH: usize = 3;

pub(super) fn members(root: &Path) -> Vec<PathBuf> {
    let mut members = Vec::new();
    for (file, reader) in READERS {
        let Ok(text) = kapell_base::text::read_lossy(&root.join(file)) else { continue };
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for pattern in reader(&text).unwrap_or_default() {
            match pattern.strip_prefix('!') {
                Some(pattern) => excluded.extend(expand(root, pattern)),
                None => included.extend(expand(root, &pattern)),
            }
        }
        // A Gradle project needs no build file of its own.
        let is_member = |dir: &PathBuf| has_manifest(dir) || dir.join("src").is_dir();
        members
            .extend(included.into_iter().filter(|dir| !excluded.contains(dir) && is_member(dir)));
    }
    members
}

fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut dirs = vec![root.to_owned()];
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        dirs = if part == ".." {
            Vec::new()
        } else if part == "**" {
            let mut level = dirs.clone();
            for _ in 0..MAX_DEPTH {
                level = level.iter().flat_map(|dir| subfolders(dir)).collect();
                dirs.extend(level.iter().cloned());
                level.retain(|dir| !has_manifest(dir));
            }
            dirs
        } else if part.contains(['*', '?', '[', '{']) {
            let Ok(glob) = Glob::new(part).map(|glob| glob.compile_matcher()) else { break };
            let matches = |dir: &PathBuf| dir.file_name().is_some_and(|name| glob.is_match(name));
            dirs.iter().flat_map(|dir| subfolders(dir)).filter(matches).collect()
        } else {
            dirs.iter().map(|dir| dir.join(part)).collect()
        };
    }
    dirs
}

fn json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok()
}

fn strings(list: &Value) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().filter_map(Value::as_str).map(String::from).collect())
}

fn toml_members(text: &str, table: &str) -> Option<Vec<String>> {
    let manifest: Value = toml::from_str(text).ok()?;
    let table = manifest.pointer(table)?;
    let excluded = table.get("exclude").and_then(strings).unwrap_or_default();
    let mut patterns = strings(table.get("members")?)?;
    patterns.extend(excluded.iter().map(|pattern| format!("!{pattern}")));
    Some(patterns)
}

/// Every quoted name: those that are not folders with a project in them fall away.
fn gradle(text: &str) -> Option<Vec<String>> {
    let lines = text.lines().map(uncommented);
    let quoted = lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    Some(quoted.map(|name| name.replace(':', "/")).collect())
}

fn uncommented(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code)
}
