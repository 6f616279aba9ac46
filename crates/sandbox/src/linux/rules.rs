//! Turns a view into a Landlock ruleset.

use std::error::Error;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use crate::view::{Access, View};

/// The crate leaves out the rights that the running kernel lacks.
const NEWEST: ABI = ABI::V9;

/// `/dev/pts` is left out: it would also open the user's own terminals.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub fn build(view: &View) -> Result<OwnedFd, Box<dyn Error + Send + Sync>> {
    let all = AccessFs::from_all(NEWEST);
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::ReadFile | AccessFs::WriteFile))?;
    let hidden: Vec<&Path> =
        view.changes().filter(|(_, access)| *access == Access::Hidden).map(|rule| rule.0).collect();
    for (path, access) in view.changes() {
        let rights = match access {
            Access::Hidden => continue,
            Access::Read => AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir,
            Access::Write => all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        };
        let mut parts = Vec::new();
        around(path, &hidden, &mut parts);
        ruleset = ruleset.add_rules(path_beneath_rules(parts, rights))?;
    }
    Ok(Option::from(ruleset).ok_or("this kernel has no Landlock")?)
}

/// A rule covers all that is beneath it, so a folder with a hidden path inside is granted entry by
/// entry. Links are skipped, since a rule on one would grant its target.
fn around(path: &Path, hidden: &[&Path], parts: &mut Vec<PathBuf>) {
    let inside: Vec<&Path> = hidden.iter().copied().filter(|it| it.starts_with(path)).collect();
    if inside.is_empty() {
        parts.push(path.to_owned());
    } else if !inside.contains(&path) {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                around(&entry.path(), &inside, parts);
            }
        }
    }
}
