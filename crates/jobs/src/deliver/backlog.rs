//! Finds a key's entry in a project's backlog.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::markdown;

/// Such as `PROJ-42`.
pub fn is_key(text: &str) -> bool {
    text.split_once('-').is_some_and(|(project, number)| {
        let is_capital = |it: char| it.is_ascii_uppercase();
        project.starts_with(is_capital)
            && project.chars().all(|it| is_capital(it) || it.is_ascii_digit())
            && !number.is_empty()
            && number.chars().all(|it| it.is_ascii_digit())
    })
}

/// The entry's text: a file of that name, or a section, list item or table row that begins with the key.
pub fn entry(root: &Path, key: &str) -> Result<Option<String>, String> {
    let opening = Regex::new(&format!(r"^\W*(\d+[.)]\W*|[xX]\]\W*)?{key}\b"))
        .map_err(|error| error.to_string())?;
    let files = backlogs(root);
    let is_its_own = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        opening.is_match(&name)
    };
    let read = |path: &PathBuf| {
        kapell_base::text::read(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    if let Some(own) = files.iter().find(is_its_own) {
        return read(own).map(Some);
    }
    let read: Vec<_> = files.iter().map(read).collect();
    let texts = || read.iter().flatten();
    // A list at the top of a backlog often only points at the sections below.
    let found = texts().find_map(|text| section(text, &opening));
    match found.or_else(|| texts().find_map(|text| listed(text, &opening))) {
        // It may be in a file that could not be read.
        None => read.into_iter().try_for_each(|text| text.map(drop)).map(|()| None),
        found => Ok(found),
    }
}

fn backlogs(root: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(root);
    // A backlog is often kept out of git.
    walk.standard_filters(false).max_depth(Some(4)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| {
        ![".git", "node_modules", "target", "vendor", ".venv"]
            .iter()
            .any(|it| entry.file_name() == *it)
    });
    let is_backlog = |path: &PathBuf| {
        let way = path.strip_prefix(root).unwrap_or(path).to_string_lossy().to_lowercase();
        let is_named = ["backlog", "todo", "roadmap", "ticket"].iter().any(|it| way.contains(it));
        is_named && (way.ends_with(".md") || way.ends_with(".txt"))
    };
    // Links are left out: what is read here goes to a model.
    let files = walk.build().flatten().filter(|it| it.file_type().is_some_and(|it| it.is_file()));
    let mut files: Vec<PathBuf> = files.map(|it| it.into_path()).filter(is_backlog).collect();
    files.sort_by_key(|path| path.components().count());
    files
}

fn section(text: &str, opening: &Regex) -> Option<String> {
    let mut sections = markdown::sections(text).into_iter();
    Some(text[sections.find(|it| opening.is_match(&it.title))?.span].trim().to_owned())
}

fn listed(text: &str, opening: &Regex) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().skip_while(|line| !opening.is_match(line));
    let first = lines.next()?;
    let rest = lines.take_while(|line| line.trim().is_empty() || indent(line) > indent(first));
    Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_is_found_however_the_backlog_is_kept() {
        let root = tempfile::tempdir().unwrap();
        let backlog = "\u{feff}- A-1 see below\r\n- [x] **A-42**: Listed\r\n\tAnd more.\r\n- A-4 Short, after A-7\r\n\r\n\
            ## [ ] `[A-1]` Long\r\nText.\r\n### Detail\r\nMore.\r\n## A-10 Next\r\n| A-5 | Row |\r\n";
        std::fs::write(root.path().join("Team BACKLOG.md"), backlog).unwrap();
        std::fs::create_dir(root.path().join("backlog")).unwrap();
        std::fs::write(root.path().join("backlog/a-9 - Own.md"), "Own file").unwrap();
        let entry = |key| super::entry(root.path(), key).unwrap().unwrap_or_default();
        assert_eq!(entry("A-1"), "## [ ] `[A-1]` Long\nText.\n### Detail\nMore.");
        assert_eq!(entry("A-42"), "- [x] **A-42**: Listed\n\tAnd more.");
        assert_eq!(entry("A-4"), "- A-4 Short, after A-7");
        assert_eq!([entry("A-5"), entry("A-9"), entry("A-7")], ["| A-5 | Row |", "Own file", ""]);
    }
}
