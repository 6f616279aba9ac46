//! Keeps the session file out of what a task may change. kapell writes it during the run, so a
//! task's change to it would conflict at `apply`.

/// Globs for what `entry` covers, less `file`. `write` has no exclusions, so a folder that holds
/// the file is spelt out as all that lies beside it.
pub fn sparing(entry: &str, file: &str) -> Vec<String> {
    let folder = entry.trim().split('/').filter(|part| !matches!(*part, "" | "."));
    let mut folder: Vec<&str> = folder.collect();
    folder.pop_if(|last| matches!(*last, "**" | "*"));
    let parts: Vec<&str> = file.split('/').collect();
    // A glob's character classes hold only ASCII.
    let is_plain = file.chars().all(|it| it.is_ascii_alphanumeric() || "/._- ".contains(it));
    if file.is_empty() || !is_plain || !parts.starts_with(&folder) {
        return vec![entry.to_owned()];
    }
    let beside = |depth: usize| {
        let above: String = parts[..depth].iter().flat_map(|part| [*part, "/"]).collect();
        format!("{above}{}", any_but(parts[depth]))
    };
    (folder.len()..parts.len()).map(beside).collect()
}

/// A glob for the names that differ from `name` at some character, end early or go on.
fn any_but(name: &str) -> String {
    let differing = name.char_indices().map(|(at, it)| format!("{}[!{it}]*", &name[..at]));
    let shorter = (1..name.len()).map(|end| name[..end].to_owned());
    let all: Vec<_> = differing.chain(shorter).chain([format!("{name}?*")]).collect();
    format!("{{{}}}", all.join(","))
}
