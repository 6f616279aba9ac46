//! What goes back to a specialist before its answer is accepted.

use kapell_runtime::library::Review;

use super::access::Refusal;
use super::citations::Checker;
use super::report::{Change, Message, Report, YesNo};

pub fn message(checker: &Checker, author: &str, message: &Message) -> Review {
    let mut review = Review { errors: Vec::new(), doubts: checker.doubts(author, message) };
    if message.report.is_none() && message.answers.as_ref().is_none_or(Vec::is_empty) {
        review.errors.push("Give `report`, or `answers` if you were sent questions.".to_owned());
    }
    review.doubts.extend(message.report.iter().flat_map(|given| report(checker, author, given)));
    let asked = message.questions.iter().flatten().map(|question| &question.to);
    review.doubts.extend(unknown_repos(checker, asked));
    for answer in message.answers.iter().flatten() {
        if answer.answer != YesNo::Unknown && answer.evidence.is_empty() {
            review.doubts.push(format!("Answer {} needs a citation, even for a no.", answer.id));
        }
    }
    review
}

/// What a report lacks, other than true citations.
pub fn report(checker: &Checker, author: &str, report: &Report) -> Vec<String> {
    let mut doubts = Vec::new();
    if report.evidence.is_empty() {
        doubts.push("The verdict needs a citation, even if it is NOT_RESPONSIBLE.".to_owned());
    }
    if !report.changes.is_empty() && report.rollout.is_none() {
        doubts.push("A report with changes needs `rollout`.".to_owned());
    }
    for (change, number) in report.changes.iter().zip(1..) {
        if change.evidence.is_empty() {
            doubts.push(format!("Change {number} needs a citation of the code that calls for it."));
        }
        let problems = Files::of(checker, author, change).problems;
        doubts.extend(problems.iter().map(|problem| format!("Change {number}: {problem}.")));
    }
    doubts.extend(unknown_repos(checker, report.after.iter().chain(&report.suspects)));
    doubts
}

fn unknown_repos<'a>(checker: &Checker, names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let known = checker.repos.join(", ");
    let unknown = names.filter(|name| !checker.repos.contains(name));
    unknown.map(|name| format!("No repository is named {name:?}. There are: {known}.")).collect()
}

/// The files of a change. Only sound paths are kept, since `deliver` lets an agent write them.
#[derive(Default)]
pub struct Files {
    pub repo: String,
    pub existing: Vec<String>,
    pub new: Vec<String>,
    pub problems: Vec<String>,
}

impl Files {
    pub fn of(checker: &Checker, author: &str, change: &Change) -> Self {
        let repo = change.repo.as_deref().filter(|repo| !repo.is_empty()).unwrap_or(author);
        if !checker.repos.iter().any(|known| known == repo) {
            let problems = vec![format!("no repository is named {repo:?}")];
            return Self { repo: author.to_owned(), problems, ..Self::default() };
        }
        let mut files = Self { repo: repo.to_owned(), ..Self::default() };
        let existing = change.files.iter().map(|path| (path, false));
        for (path, is_new) in existing.chain(change.new_files.iter().map(|path| (path, true))) {
            match checker.file(repo, path) {
                Ok(file) if file.is_file() => files.existing.push(file.path),
                Ok(file) if is_new && !file.exists() => files.new.push(file.path),
                Ok(_) => files.problems.push(format!("{path}: {}", Refusal::Missing)),
                Err(refusal) => files.problems.push(format!("{path}: {refusal}")),
            }
        }
        files
    }
}
