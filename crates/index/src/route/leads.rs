//! The files to open in a repository, and the line in each.

use kapell_base::text::shorten;

use super::Lead;
use super::model::{Evidence, damping};
use crate::files::{self, Role};
use crate::terms::{self, Term};

const MAX_LEADS: usize = 5;
const MAX_CLUE_LEADS: usize = 3;
const LINE_CHARS: usize = 200;

/// A conditional logit over a repository's files, fitted like the weights in `model`.
const BODY: f64 = 0.88;
const PATH: f64 = 1.12;
const CHURN: f64 = 0.5;
const PAST_COMMITS: f64 = 0.27;
/// The fault is rarely in a manifest, a test or a changelog, however well it describes it.
const NOT_SOURCE: f64 = 5.73;
/// Clues weaker than this add to a file's score, and stronger ones put it first.
const STRONG_CLUE: f64 = 2.5;
/// A file this far behind the best is not worth a look.
const FAR_BEHIND: f64 = 9.0;

const SECRET_NAMES: [&str; 7] = ["passw", "pwd", "secret", "token", "key", "credential", "dsn"];

pub(super) fn find(evidence: &Evidence, source: usize) -> Vec<Lead> {
    let files = evidence.index.shards[source].files();
    let (hits, past) = (&evidence.search.hits[source], &evidence.past.files[source]);
    let text_scale = evidence.text_scale();
    let past_scale = damping(evidence.past.files.iter().flatten().map(|file| file.likeness));
    let clues: Vec<_> =
        evidence.clues_of(source).filter_map(|clue| Some((clue.strength, clue.place?))).collect();
    let clue_in = |file: usize| clues.iter().find(|(_, place)| place.0 == file);

    let is_source = |file: usize| files[file].role == Role::Source;
    let mut ranked: Vec<(usize, f64)> = (0..files.len())
        .filter(|&file| hits[file].body + hits[file].path + past[file].likeness > 0.0)
        .map(|file| {
            let score = text_scale * (BODY * hits[file].body + PATH * hits[file].path)
                + CHURN * (0.1 + past[file].churn).ln()
                + PAST_COMMITS * past_scale * past[file].likeness
                + clue_in(file).map_or(0.0, |(strength, _)| *strength);
            (file, if is_source(file) { score } else { score - NOT_SOURCE })
        })
        .collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    // Settings, tests and documents are worth opening only where they beat all the source.
    let best_source = ranked.iter().position(|(file, _)| is_source(*file)).unwrap_or(usize::MAX);
    let floor = ranked.first().map_or(0.0, |(_, best)| best - FAR_BEHIND);
    let kept = ranked
        .into_iter()
        .enumerate()
        .filter(|&(at, (file, score))| score >= floor && (at < best_source || is_source(file)));
    let mut ranked: Vec<_> = kept.map(|(_, scored)| scored).take(MAX_LEADS).collect();
    ranked.sort_by_key(|(file, _)| matches!(files[*file].role, Role::Test | Role::Record));

    let strong = clues.iter().filter(|(strength, _)| *strength >= STRONG_CLUE);
    let mut order: Vec<usize> = Vec::new();
    for (file, limit) in (strong.map(|(_, place)| (place.0, MAX_CLUE_LEADS)))
        .chain(ranked.iter().map(|(file, _)| (*file, MAX_LEADS)))
    {
        if order.len() < limit && !order.contains(&file) && files[file].role != Role::Unread {
            order.push(file);
        }
    }
    let lead = |file: usize| {
        let path = files[file].path.clone();
        let text = files::read_text(&evidence.index.sources[source].dir.join(&path))?;
        let given = clue_in(file).and_then(|(_, place)| place.1);
        // A trace from an older build may name a line that is gone.
        let given =
            given.and_then(|line| Some((line, text.lines().nth(line.checked_sub(1)? as usize)?)));
        let (line, text) = given.or_else(|| best_line(evidence, &text))?;
        let text = masked(text.trim(), files[file].role);
        Some(Lead { path, line, text: shorten(&text, LINE_CHARS) })
    };
    order.into_iter().filter_map(lead).collect()
}

/// The line with the most telling words of the ticket, code before comments and imports.
fn best_line<'a>(evidence: &Evidence, text: &'a str) -> Option<(u32, &'a str)> {
    let mut keys: Vec<usize> = Vec::new();
    let mut lines: Vec<(&str, f64)> = Vec::new();
    for line in text.lines().map(str::trim) {
        keys.clear();
        let (mut previous, mut words) = (None::<Term>, 0.0);
        terms::scan(line, |_, term| {
            let (before, key) = (previous.take(), evidence.ticket.position(term));
            if key.is_some() {
                keys.extend(key);
                keys.extend(before.and_then(|before| evidence.ticket.position(before.then(term))));
                previous = Some(term);
            }
            words += 1.0;
        });
        if keys.is_empty() {
            lines.push((line, 0.0));
            continue;
        }
        keys.extend(
            terms::identifiers(line)
                .filter_map(|name| evidence.ticket.position(Term::exactly(name))),
        );
        keys.sort_unstable();
        let repeats = keys.chunk_by(|a, b| a == b);
        let worth: f64 = repeats
            .map(|same| evidence.search.worth[same[0]] * (same.len() as f64).powf(0.2))
            .sum();
        lines.push((line, worth * manner(line) / (1.0 + words / 40.0)));
    }
    // Neighbours count too: a comment above a line describes it.
    let score = |at: usize| {
        let (line, own) = lines[at];
        let near = &lines[at.saturating_sub(2)..lines.len().min(at + 3)];
        let near: f64 = near.iter().map(|(_, score)| score).sum();
        if own > 0.0 { own + 0.2 * near } else { f64::from(!line.is_empty()) * manner(line) * 1e-9 }
    };
    let best =
        (0..lines.len()).rev().map(|at| (at, score(at))).max_by(|a, b| a.1.total_cmp(&b.1))?.0;
    Some((best as u32 + 1, lines[best].0))
}

/// How likely a line of this sort is to be the place to start.
fn manner(line: &str) -> f64 {
    let first = line.split([' ', '(']).next().unwrap_or_default();
    match first {
        "import" | "from" | "using" | "use" | "package" | "namespace" | "require" | "#include" => {
            0.1
        }
        _ if line.contains("= require(") => 0.1,
        // One name of a list, such as an import that runs over several lines.
        _ if first == line && line.ends_with(',') => 0.1,
        _ if is_comment(line) => 0.5,
        "def" | "func" | "fn" | "fun" | "function" | "async" | "pub" | "public" | "export" => 1.3,
        _ => 1.0,
    }
}

pub(super) fn is_comment(line: &str) -> bool {
    ["//", "/*", "* ", "# ", "-- ", "<!--", "\"\"\"", "{#"]
        .iter()
        .any(|mark| line.starts_with(mark))
}

/// Hides a credential that is written into the line: leads are pasted into tickets.
fn masked(line: &str, role: Role) -> String {
    if let Some((scheme, rest)) = line.split_once("://")
        && let Some((login, host)) = rest.split_once('@')
        && login.contains(':')
        && !login.contains([' ', '/'])
    {
        return format!("{scheme}://…@{}", masked(host, role));
    }
    for (at, _) in line.match_indices([':', '=']) {
        let name = line[..at].trim_end_matches([' ', '"', '\'', ']', ':']).to_ascii_lowercase();
        let name =
            name.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        let value = line[at + 1..].trim_start();
        let is_literal = value.starts_with(['"', '\''])
            || role == Role::Config && value.starts_with(|c: char| !"$<{[|>".contains(c));
        if is_literal && SECRET_NAMES.iter().any(|secret| name.contains(secret)) {
            return format!("{}…", &line[..line.len() - value.len()]);
        }
    }
    line.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_credentials_are_hidden_and_code_is_not() {
        assert_eq!(masked("DB_PASSWORD: hunter2", Role::Config), "DB_PASSWORD: …");
        assert_eq!(masked("const apiKey = 'abc';", Role::Source), "const apiKey = …");
        assert_eq!(masked("url: amqp://app:pw@mq/x", Role::Config), "url: amqp://…@mq/x");
        for line in ["token = sign(user)", "if token == \"\" {", "log(\"bad token\", err)"] {
            assert_eq!(masked(line, Role::Source), line);
        }
    }
}
