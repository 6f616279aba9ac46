//! What `check` reports: a message at a line and column.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use kapell_base::text::shorten;
use serde::Serialize;

/// Checking stops here: nobody reads on, and each suggestion costs a search.
pub(crate) const MOST_PROBLEMS: usize = 100;

/// A minified file is one line, and each problem would keep a copy of it.
const LONGEST_EXCERPT: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
    #[serde(skip)]
    excerpt: Option<String>,
    #[serde(skip)]
    marked: (usize, usize),
}

impl Problem {
    /// A problem at `span` of `text`. An empty span marks the word that starts there.
    pub fn new(file: &str, text: &str, span: Range<usize>, message: String) -> Self {
        let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let excerpt = text[start..].split('\n').next().unwrap_or_default();
        let from = span.start - start;
        let length = match span.len() {
            0 => excerpt[from..].find([' ', ',', ':', ']', '}']).unwrap_or(excerpt.len() - from),
            length => length.min(excerpt.len() - from),
        };
        Self {
            file: file.to_owned(),
            line: text[..start].matches('\n').count() + 1,
            column: excerpt[..from].chars().count() + 1,
            message,
            excerpt: (excerpt.len() <= LONGEST_EXCERPT).then(|| excerpt.to_owned()),
            marked: (from, from + length),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, .. } = self;
        let Some(excerpt) = &self.excerpt else {
            return write!(f, "{message}\n --> {file}:{line}:{column}");
        };
        let snippet = Snippet::source(excerpt)
            .line_start(self.line)
            .path(&self.file)
            .annotation(AnnotationKind::Primary.span(self.marked.0..self.marked.1));
        let report = Level::ERROR.no_name().primary_title(&self.message).element(snippet);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Problem {}

/// Everything that is wrong with a workflow, in file order.
#[derive(Debug, Clone, Serialize)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<String> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("\n\n"))
    }
}

impl std::error::Error for Problems {}

/// Takes no more than anyone reads, since each costs a search of its file.
impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        let mut problems: Vec<_> = problems.into_iter().take(MOST_PROBLEMS).collect();
        problems.sort();
        problems.dedup();
        Self(problems)
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// "unknown WHAT `name`", with the nearest of `known`, or with all of them when they are few.
pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST_LISTED: usize = 12;
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    // Comparing two words takes the product of their lengths.
    let name = &*shorten(name, 100);
    let nearest = known
        .iter()
        .filter(|known| known.len().abs_diff(name.len()) <= name.len().div_ceil(3))
        .map(|known| {
            (strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()), known)
        })
        .filter(|(distance, _)| *distance <= name.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((_, nearest)) => format!("unknown {what} `{name}`; did you mean `{nearest}`?"),
        None if (1..=MOST_LISTED).contains(&known.len()) => {
            format!("unknown {what} `{name}`; choose from: {}", known.join(", "))
        }
        None => format!("unknown {what} `{name}`"),
    }
}
