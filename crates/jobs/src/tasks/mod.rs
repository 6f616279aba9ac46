//! `do` and its three stages: a request becomes a task graph, and the tasks' results an answer.

mod dispatch;
mod plan;
mod session;
mod task;

use std::sync::LazyLock;

use kapell_runtime::library::{Library, Review};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

pub use dispatch::{Attempt, Permission};
pub use session::{Session, Stage};
pub(crate) use task::is_inside;
pub use task::{Status, Task};

/// What the agent of one task hands back.
#[derive(Deserialize, JsonSchema)]
struct Outcome {
    /// True only if all of the task is done.
    done: bool,
    /// What you found or made, in full. If it is not done: how far you got, and what stopped you.
    result: String,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    /// False if the results hold nothing that answers the request.
    answered: bool,
    /// For the user, in Markdown.
    answer: String,
}

pub fn register(library: &mut Library) {
    library.add_type("tasks.Task", |_, _: &Task| Ok(Review::default()));
    library.add_type("tasks.Plan", |_, plan| Ok(plan::review(plan)));
    library.add_type("tasks.Outcome", |_, it: &Outcome| Ok(claim("done", it.done, &it.result)));
    library
        .add_type("tasks.Answer", |_, it: &Answer| Ok(claim("answered", it.answered, &it.answer)));
    library.add_function("tasks.adopt", |_, arguments| Ok(plan::adopt(arguments)));
    library.add_function("tasks.assign", |_, arguments| dispatch::assign(arguments));
    library.add_function("tasks.collect", |_, arguments| Ok(dispatch::collect(arguments)));
}

/// Holds a claim of success against the words that come with it.
pub(crate) fn claim(field: &str, succeeded: bool, text: &str) -> Review {
    static GIVES_UP: LazyLock<Regex> = LazyLock::new(|| {
        let cannot = r"(could ?n.t|can ?n?.t|(am |was |are |were )?(unable|not able)|was ?n.t able|failed to)";
        Regex::new(&format!(
            r"(?i)^\W*((i.m |i am )?sorry|(unfortunately\W+)?((i|we)(.m)? {cannot}|unable to))\b"
        ))
        .expect("the pattern is valid")
    });
    let error = if text.trim().is_empty() {
        Some("the text is empty; say what came of the work".to_owned())
    } else if succeeded && GIVES_UP.is_match(text) {
        Some(format!(
            "`{field}` claims success, but the text says that you could not do it. Correct `{field}`, or begin with what you did or found"
        ))
    } else {
        None
    };
    Review { errors: error.into_iter().collect(), doubts: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::claim;

    #[test]
    fn giving_up_is_no_success() {
        let stands = |done, text| claim("done", done, text).errors.is_empty();
        let refusals = [
            "I could not reach it.",
            "I couldn’t.",
            "**I can't** do that",
            "I cannot",
            "Sorry, no.",
            "I'm unable to",
            "Unfortunately, I was not able to",
            "Unable to build",
        ];
        for text in refusals {
            assert!(!stands(true, text) && stands(false, text), "{text}");
        }
        assert!(!stands(false, " \n"));
        assert!(stands(true, "I canted the roof. I could not find other faults."));
    }
}
