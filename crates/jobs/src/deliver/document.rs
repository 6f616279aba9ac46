//! The spec and the plan: what can be checked with no model, and how their review stands.

use kapell_runtime::library::{CallError, Context};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::Work;
use super::markdown;
use super::plan::{self, Ground, Parsed, Task};

const SECTIONS: [&str; 10] = [
    "Problem",
    "Solution",
    "Behavior",
    "Main path",
    "Alternative paths",
    "Error cases",
    "Acceptance Criteria",
    "Out of Scope",
    "System Impact",
    "Complexity Estimate",
];

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Spec,
    Plan,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wanted {
    kind: Kind,
    work: Work,
    /// The folders that a plan may change.
    folders: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Document {
    path: String,
    text: String,
    sha256: String,
    /// Where it departs from its format.
    gaps: Vec<String>,
    /// Those of the gaps that keep it from being built.
    faults: Vec<String>,
    tasks: Vec<Task>,
}

pub fn read(context: &dyn Context, wanted: Wanted) -> Result<Document, CallError> {
    let Wanted { kind, work: Work { spec, plan, .. }, folders } = &wanted;
    let path = match kind {
        Kind::Spec => spec,
        Kind::Plan => plan,
    };
    let (text, sha256) = crate::files::read(context, path)?;
    // Pasted from a web page, a heading may have one, and Markdown would take it for prose.
    let text = text.replace('\u{a0}', " ");
    let Parsed { tasks, faults, doubts } = match kind {
        Kind::Spec if text.trim().is_empty() => {
            Parsed { faults: vec!["The spec is empty.".to_owned()], ..Parsed::default() }
        }
        Kind::Spec => Parsed { doubts: missing_sections(&text), ..Parsed::default() },
        Kind::Plan => {
            let tree = &context.tree(None)?;
            plan::parse(&text, &Ground { tree, folders, documents: [spec, plan] })
        }
    };
    let (sha256, gaps) = (sha256.to_string(), [&faults[..], &doubts].concat());
    Ok(Document { path: path.clone(), text, sha256, gaps, faults, tasks })
}

fn missing_sections(text: &str) -> Vec<String> {
    let bare = |title: &str| {
        let title = title.to_lowercase().replace("behaviour", "behavior");
        title.trim_start_matches(|it: char| !it.is_alphabetic()).to_owned()
    };
    let headings = markdown::sections(text).into_iter().map(|section| bare(&section.title));
    let bold = markdown::prose(text).into_iter().filter(|line| line.starts_with("**")).map(bare);
    let titles: Vec<String> = headings.chain(bold).collect();
    let lacks = |name: &&str| !titles.iter().any(|title| title.starts_with(&bare(name)));
    SECTIONS.into_iter().filter(lacks).map(|name| format!("There is no section {name}.")).collect()
}

// The reviewer's answer. Doc comments here reach the model.
#[derive(Deserialize, JsonSchema)]
pub struct Critique {
    /// Your verdict, in two sentences at most.
    summary: String,
    /// One line: what the owner should look at first.
    observation: String,
    /// What the author must mend. Empty if the document is sound.
    gaps: Vec<Gap>,
    /// Remarks that need no revision.
    #[serde(default)]
    notes: Vec<String>,
}

impl Critique {
    pub fn review(&self) -> kapell_runtime::library::Review {
        super::dispatch::review_words(&self.summary, &self.observation)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Gap {
    kind: Check,
    text: String,
    /// Such as `12-15`. Leave it out for what is absent.
    lines: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Check {
    Ac,
    Cr,
}

#[derive(Deserialize, JsonSchema)]
pub struct Pass {
    number: u32,
    most: u32,
    document: Document,
    /// None when the author left the document as it was.
    critique: Option<Critique>,
    previous: Option<Standing>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    outcome: Outcome,
    passes: u32,
    open: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    // It goes back to its author.
    Open,
    Clean,
    Cap,
    Unchanged,
}

pub fn stand(
    Pass { number, most, document, critique, previous }: Pass,
) -> Result<Standing, CallError> {
    let Some(Critique { gaps, notes, .. }) = critique else {
        let previous = previous.ok_or_else(|| CallError::new("the document was never reviewed"))?;
        return Ok(Standing { outcome: Outcome::Unchanged, ..previous });
    };
    let row = |Gap { kind, text, lines }: Gap| {
        let place = lines.map_or("absent".to_owned(), |lines| format!("lines {lines}"));
        format!("[{}] {text} ({place})", format!("{kind:?}").to_uppercase())
    };
    let format = document.gaps.iter().map(|gap| format!("[FMT] {gap}"));
    let open: Vec<String> = format.chain(gaps.into_iter().map(row)).collect();
    let outcome = match open.len() {
        0 => Outcome::Clean,
        _ if number >= most => Outcome::Cap,
        _ => Outcome::Open,
    };
    Ok(Standing { outcome, passes: number, open, notes })
}
