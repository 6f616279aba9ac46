//! Fits tables and sentences to the window. What goes to a pipe or a file keeps its long lines.

use console::{Alignment, Term, measure_text_width, pad_str, style};
use jiff::Timestamp;
pub use kapell_base::text::count;

/// Prose is not folded into a column narrower than this.
const NARROWEST: usize = 24;
const GAP: &str = "  ";
/// Before the cells that have moved under their row.
const UNDER: &str = "    ";

pub fn age(time: Timestamp) -> String {
    let age = Timestamp::now().duration_since(time);
    match (age.as_mins(), age.as_hours()) {
        (..=0, _) => "just now".into(),
        (minutes, 0) => format!("{minutes} min ago"),
        (_, hours @ ..48) => format!("{hours} h ago"),
        (_, hours @ ..=720) => format!("{} days ago", hours / 24),
        _ => time.strftime("%F").to_string(),
    }
}

/// The width of the terminal, or `COLUMNS` for a reader such as `watch` that has none.
pub fn window(term: &Term) -> Option<usize> {
    let columns = term.size_checked().map(|(_, columns)| columns.into());
    columns.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()).filter(|width| *width > 0)
}

/// Folds the lines of a result. An indented line goes on a little deeper.
pub fn prose(text: &str) -> String {
    let folded = text.split('\n').map(|line| {
        let (margin, words) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        let deeper = if margin.is_empty() { "" } else { GAP };
        fold(margin, words, &format!("{margin}{deeper}"), window(&Term::stdout()))
    });
    folded.collect::<Vec<_>>().join("\n")
}

/// `text` after `label`, with its further lines lined up.
pub fn hanging(label: &str, text: &str) -> String {
    fold(label, text, &" ".repeat(measure_text_width(label)), window(&Term::stdout()))
}

/// Folds the sentences of a remark. What is indented or quotes source is shown as it is.
pub fn sentences(text: &str) -> String {
    let Some(width) = window(&Term::stderr()) else { return text.to_owned() };
    let folded = text.split('\n').map(|line| match line.starts_with(' ') || line.contains(" | ") {
        true => line.to_owned(),
        false => fold("", line, GAP, Some(width)),
    });
    folded.collect::<Vec<_>>().join("\n")
}

fn fold(first: &str, text: &str, next: &str, width: Option<usize>) -> String {
    let mut folded = first.to_owned();
    let Some(width) = width else { return folded + text };
    let mut used = measure_text_width(first);
    for (index, word) in words(text).enumerate() {
        if index > 0 && used + measure_text_width(word.trim_end()) > width {
            folded.truncate(folded.trim_end().len());
            folded.extend(["\n", next]);
            used = measure_text_width(next);
        }
        folded += word;
        used += measure_text_width(word);
    }
    folded
}

/// Each with the spaces after it. A command in backticks is one word, so that it can be copied.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let command = text.strip_prefix("`kapell ").and_then(|rest| rest.find('`'));
        let from = command.map_or(0, |end| end + "`kapell ".len());
        let space = text[from..].find(' ').map_or(text.len(), |at| from + at);
        let word;
        (word, text) = text.split_at(text.len() - text[space..].trim_start_matches(' ').len());
        Some(word).filter(|word| !word.is_empty())
    })
}

/// A [`table`] whose last column may be cut short, so that each row keeps to its line.
pub fn cut_table(header: &[&str], rows: &[Vec<String>]) -> String {
    let widths = widths(header, rows);
    let start: usize = widths.iter().rev().skip(1).map(|width| width + GAP.len()).sum();
    let room = window(&Term::stdout()).map_or(usize::MAX, |window| window.saturating_sub(start));
    let mut rows = rows.to_vec();
    for cell in rows.iter_mut().filter_map(|row| row.last_mut()) {
        *cell = console::truncate_str(cell, room.max(NARROWEST / 2), "…").into_owned();
    }
    table(header, &rows)
}

fn widths(header: &[&str], rows: &[Vec<String>]) -> Vec<usize> {
    let widest = |(index, title): (usize, &&str)| {
        let cells = rows.iter().filter_map(|row| row.get(index));
        cells.map(|cell| measure_text_width(cell)).fold(title.len(), usize::max)
    };
    header.iter().enumerate().map(widest).collect()
}

/// Lines up rows in columns under a bold header. Cells may be styled already.
///
/// In a narrow window the last column is folded, or moves under its row if it holds paths.
pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let widths = widths(header, rows);
    let header: Vec<String> = header.iter().map(|title| style(title).bold().to_string()).collect();
    let lines = || std::iter::once(&header).chain(rows);
    let column = |index: usize| lines().filter_map(move |row| row.get(index));
    let start = |index: usize| widths[..index].iter().map(|width| width + GAP.len()).sum::<usize>();

    let (window, last) = (window(&Term::stdout()), header.len().saturating_sub(1));
    let fits = |index: usize, width| window.is_none_or(|window| start(index) + width <= window);
    let word = || column(last).flat_map(|cell| words(cell)).map(measure_text_width).max();
    let kept = match fits(last, widths[last]) || fits(last, word().unwrap_or(0).max(NARROWEST)) {
        true => header.len(),
        false => (1..last).take_while(|&index| fits(index, widths[index])).count() + 1,
    };
    let mut text = String::new();
    for row in lines() {
        let (beside, under) = row.split_at(kept.min(row.len()));
        let Some((end, before)) = beside.split_last() else { continue };
        let padded = before.iter().zip(&widths);
        let before: String = padded
            .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None).into_owned() + GAP)
            .collect();
        text += hanging(&before, end).trim_end();
        let under = under.join(GAP);
        if measure_text_width(under.trim()) > 0 {
            text += &format!("\n{}", hanging(UNDER, under.trim()));
        }
        text.push('\n');
    }
    text
}
