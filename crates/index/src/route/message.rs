//! Clues from text that the ticket has word for word from the code, such as an error message.
//!
//! Postings for pairs of words find the files that may hold a run of the ticket's words.
//! Reading those files confirms it. A value filled into a message only splits it into two runs.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use kapell_base::text::shorten;

use super::Clue;
use super::leads::is_comment;
use super::ticket::Ticket;
use crate::files::{self, Role};
use crate::{Index, terms};

/// How many words in a row it takes. Two are enough inside quotation marks or after `Error:`.
const PLAIN_WORDS: usize = 4;
/// Fewer will do where they are all of a string in the code.
const WHOLE_STRING_WORDS: usize = 3;
const MAX_READS: usize = 12;

/// In log-odds.
const PER_QUOTED_WORD: f64 = 1.5;
const PER_PLAIN_WORD: f64 = 0.5;
const PER_WORD_OF_STRING: f64 = 1.0;
const MOST: f64 = 8.0;

struct Run {
    source: usize,
    file: usize,
    /// In the ticket's words.
    words: Range<usize>,
    strength: f64,
    /// It counts only if a string in the file says this and no more.
    needs_string: bool,
}

pub(super) fn clues(index: &Index, ticket: &Ticket) -> Vec<Clue> {
    let mut runs = runs(index, ticket);
    runs.sort_by_key(|run| {
        let is_config = index.shards[run.source].files()[run.file].role != Role::Source;
        (Reverse((run.strength * 100.0) as u32), is_config, run.source, run.file, run.words.start)
    });
    let overlaps = |a: &Run, b: &Run| a.words.start < b.words.end && b.words.start < a.words.end;
    let mut confirmed: Vec<(Run, u32)> = Vec::new();
    for run in runs.into_iter().take(MAX_READS) {
        let is_fragment =
            |(longer, _): &(Run, u32)| overlaps(longer, &run) && longer.strength > run.strength;
        if !confirmed.iter().any(is_fragment)
            && let Some(line) = confirm(index, ticket, &run)
        {
            confirmed.push((run, line));
        }
    }
    let mut clues = Vec::new();
    for (position, (run, line)) in confirmed.iter().enumerate() {
        let copies = || {
            confirmed
                .iter()
                .map(|(other, _)| other)
                .enumerate()
                .filter(|(_, other)| overlaps(other, run))
        };
        if copies().any(|(earlier, other)| earlier < position && other.source == run.source) {
            continue;
        }
        let mut holders: Vec<usize> = copies().map(|(_, other)| other.source).collect();
        holders.sort_unstable();
        holders.dedup();
        let path = &index.shards[run.source].files()[run.file].path;
        clues.push(Clue {
            source: run.source,
            strength: run.strength / holders.len() as f64,
            reason: format!(
                "\"{}\" is written at {path}:{line}",
                shorten(&ticket.text[span(ticket, &run.words)], 80)
            ),
            place: Some((run.file, Some(*line))),
        });
    }
    clues
}

fn span(ticket: &Ticket, words: &Range<usize>) -> Range<usize> {
    ticket.words[words.start].span.start..ticket.words[words.end - 1].span.end
}

/// The longest runs of the ticket's words whose pairs all occur in one file.
fn runs(index: &Index, ticket: &Ticket) -> Vec<Run> {
    let quotations: Vec<_> = quotations(&ticket.text).iter().map(|at| within(ticket, at)).collect();
    let mut runs = Vec::new();
    // For each file, where the run that reaches the current word began.
    let mut open = HashMap::<(usize, usize), usize>::default();
    for end in 1..=ticket.words.len() {
        let mut next = HashMap::default();
        let (last, word) = (&ticket.words[end - 1], ticket.words.get(end));
        if let Some(word) = word.filter(|word| word.line == last.line) {
            for (source, shard) in index.shards.iter().enumerate() {
                for posting in shard.postings().of(last.term.then(word.term)) {
                    let place = (source, posting.document as usize);
                    if shard.files()[place.1].role != Role::Test {
                        next.insert(place, open.remove(&place).unwrap_or(end - 1));
                    }
                }
            }
        }
        for ((source, file), start) in std::mem::replace(&mut open, next) {
            let Some((words, strength, needs_string)) = weigh(ticket, &quotations, start..end)
            else {
                continue;
            };
            let is_record = index.shards[source].files()[file].role == Role::Record;
            let strength = if is_record { strength / 3.0 } else { strength };
            runs.push(Run { source, file, words, strength, needs_string });
        }
    }
    runs
}

/// The part of a run that counts, its strength, and whether it must be a whole string.
fn weigh(
    ticket: &Ticket,
    quotations: &[Range<usize>],
    run: Range<usize>,
) -> Option<(Range<usize>, f64, bool)> {
    // The pairs round a quotation may be in the file by chance.
    let quoted = quotations.iter().filter_map(|quoted| {
        let both = run.start.max(quoted.start)..run.end.min(quoted.end);
        let is_enough = both.len() >= 2 && (both == *quoted || spaces(ticket, &both) >= 2);
        is_enough.then_some(both)
    });
    let (words, each, needs_string) = match quoted.max_by_key(ExactSizeIterator::len) {
        Some(quoted) => (quoted, PER_QUOTED_WORD, false),
        None if run.len() >= PLAIN_WORDS => (run, PER_PLAIN_WORD, false),
        None => {
            let pasted = (run.start..run.end - 1).find(|&word| looks_pasted(ticket, word));
            let start = pasted.or((run.len() >= WHOLE_STRING_WORDS).then_some(run.start))?;
            (start..run.end, PER_WORD_OF_STRING, true)
        }
    };
    let spaces = spaces(ticket, &words);
    // Words such as "for the" have no terms, and count half.
    let length = (words.len() + (spaces + 1).min(2 * words.len())) as f64 / 2.0;
    (spaces * 2 >= words.len()).then_some((words, (each * length).min(MOST), needs_string))
}

/// A capital in the middle of a sentence, as in `it fails with Card declined`.
fn looks_pasted(ticket: &Ticket, word: usize) -> bool {
    let (before, word) = ticket.text.split_at(ticket.words[word].span.start);
    let follows_word =
        before.strip_suffix(' ').is_some_and(|before| !before.ends_with(['.', '?', '!']));
    follows_word && word.starts_with(char::is_uppercase)
}

fn spaces(ticket: &Ticket, words: &Range<usize>) -> usize {
    ticket.text[span(ticket, words)].split_whitespace().count() - 1
}

/// The ticket's words that lie in `bytes`.
fn within(ticket: &Ticket, bytes: &Range<usize>) -> Range<usize> {
    let before = |offset| ticket.words.partition_point(|word| word.span.start < offset);
    before(bytes.start)..before(bytes.end)
}

/// What stands in quotation marks, and what follows `SomeError:` on its line.
fn quotations(text: &str) -> Vec<Range<usize>> {
    const MARKS: [(&str, &str); 10] = [
        ("\"", "\""),
        ("“", "”"),
        ("‘", "’"),
        (" '", "'"),
        ("`", "`"),
        ("rror: ", "\n"),
        ("ERROR", "\n"),
        ("xception: ", "\n"),
        ("panic: ", "\n"),
        ("desc = ", "\n"),
    ];
    let mut found = Vec::new();
    for (open, close) in MARKS {
        let mut rest = 0;
        while let Some(start) = text[rest..].find(open).map(|at| rest + at + open.len()) {
            let line = text[start..].split_inclusive('\n').next().unwrap_or_default();
            let length = line.find(close);
            found.extend(length.map(|length| start..start + length));
            rest = start + length.map_or(line.len(), |length| length + close.len());
        }
    }
    found.truncate(50);
    found
}

/// The line that holds the run as text for people: not in a comment, and not as an identifier.
fn confirm(index: &Index, ticket: &Ticket, run: &Run) -> Option<u32> {
    let path = &index.shards[run.source].files()[run.file].path;
    let text = files::read_text(&index.sources[run.source].dir.join(path))?;
    let wanted: Vec<_> = ticket.words[run.words.clone()].iter().map(|word| word.term).collect();
    let spaces = spaces(ticket, &run.words);
    let said = &ticket.text[span(ticket, &run.words)];
    let holds = |line: &str| {
        if run.needs_string {
            // A value may be filled in after it.
            return line.split_once(said).is_some_and(|(before, after)| {
                before.ends_with(['"', '\'', '`'])
                    && after
                        .trim_start()
                        .starts_with(['"', '\'', '`', ':', '.', '!', '{', '%', '$'])
            });
        }
        let mut words = Vec::new();
        terms::scan(line, |word, term| {
            words.push((term, word.as_ptr().addr() - line.as_ptr().addr()))
        });
        words.windows(wanted.len()).any(|window| {
            let between = &line[window[0].1..window[window.len() - 1].1];
            window.iter().map(|(term, _)| term).eq(&wanted)
                && between.split(' ').count().abs_diff(spaces + 1) <= wanted.len() / 3
        })
    };
    let mut lines = (1..).zip(text.lines());
    lines.find(|(_, line)| !is_comment(line.trim_start()) && holds(line)).map(|(number, _)| number)
}
