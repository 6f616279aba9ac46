//! Finds where a consumer's code names a field of a proto message.

use super::facts::RepoFacts;
use super::map::{Evidence, Side};
use super::names::fold;
use crate::Source;
use crate::files::read_text;

/// The first line that names `field` in any language's spelling: in the file of `call` if it does,
/// else in the repository's other source.
pub fn mention(
    source: &Source,
    facts: &RepoFacts,
    call: &Evidence,
    field: &str,
) -> Option<Evidence> {
    let field = fold(field);
    let names_it = |word: &str| {
        let word = fold(word);
        let accessors = ["", "get", "set", "add", "addall", "has", "with"].iter();
        let mut rests =
            accessors.filter_map(|start| word.strip_prefix(start)?.strip_prefix(&field));
        rests.any(|rest| matches!(rest, "" | "list" | "count" | "map"))
    };
    let code =
        facts.files.iter().filter(|(path, facts)| facts.language.is_some() && *path != call.path);
    std::iter::once(&call.path).chain(code.map(|(path, _)| path)).find_map(|path| {
        let text = read_text(&source.dir.join(path))?;
        let is_code = |text: &str| !pattern!(r"^\s*(//|#|/?\*)").is_match(text.as_bytes());
        let lines = text.lines().zip(1..).filter(|(text, _)| is_code(text));
        let found = lines.filter(|(text, _)| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_').any(names_it)
        });
        let (_, line) =
            found.min_by_key(
                |&(_, line): &(_, u32)| {
                    if *path == call.path { line.abs_diff(call.line) } else { line }
                },
            )?;
        Some(Evidence { side: Side::Consumer, repo: call.repo.clone(), path: path.clone(), line })
    })
}
