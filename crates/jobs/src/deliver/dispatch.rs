//! The envelope that a role is sent off with, and the hand-back that is made of its answer.
//!
//! A role gives only its words. Its name, its gate and the files that it touched are filled in here,
//! from what really happened, so it cannot claim them.

use kapell_runtime::library::{CallError, Review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::item::Work;
use super::snap::{self, CONSTRAINTS, DECISIONS, FILES, NEXT, Role};
use crate::{Refusal, patch};

#[derive(Deserialize, JsonSchema)]
pub struct Dispatch {
    work: Work,
    role: Role,
    /// What it is sent to do, in a few words.
    job: String,
    /// What it may change. With nothing here, an author's post is read-only: that is its reviewer.
    scope: Option<Vec<String>>,
    /// Earlier hand-backs, whose decisions and constraints travel on.
    after: Option<Vec<Handback>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    role: Role,
    job: String,
    snap: String,
}

// What every role hands back. Doc comments here reach the model.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// What you did, in three sentences at most.
    pub summary: String,
    /// One line: what the owner should know and would not see in your work.
    pub observation: String,
    /// Choices that you made, which later roles must keep to. Up to 10 short lines.
    #[serde(default)]
    pub decisions: Vec<String>,
    /// Limits that you found, which later roles must keep to. Up to 5 short lines.
    #[serde(default)]
    pub constraints: Vec<String>,
    /// Only if you cannot finish: what stands in the way.
    pub blocked: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Returned {
    envelope: Envelope,
    report: Report,
    patch: Option<String>,
    /// What this turn was for, if not the envelope's job.
    job: Option<String>,
    /// False when the tests are red. It then hands back the gate that it received.
    earned: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Handback {
    role: Role,
    job: String,
    gate: String,
    at: String,
    #[serde(flatten)]
    report: Report,
    /// Each `PATH:C`, `PATH:M` or `PATH:D`, from the diff.
    files: Vec<String>,
    envelope: String,
    snap: String,
}

pub fn envelope(
    Dispatch { work, role, job, scope, after }: Dispatch,
) -> Result<Envelope, CallError> {
    let (post, scope, after) = (role.post(), scope.unwrap_or_default(), after.unwrap_or_default());
    let reviews = scope.is_empty() && matches!(role, Role::Spec | Role::Plan);
    let reports = || after.iter().map(|handback| &handback.report);
    let mut snap = json!({
        "v": 3,
        "sys": {"ph": post.phase, "c": work.commit, "s": work.slug, "role": role,
            "tk": if reviews { "R" } else { post.toolkit }},
        "ops": {"n": NEXT.fit([&job]), "f": [], "gate": post.receives},
        "mem": {"d": DECISIONS.fit(reports().flat_map(|it| &it.decisions)),
            "x": CONSTRAINTS.fit(reports().flat_map(|it| &it.constraints))},
    });
    if !scope.is_empty() {
        snap["ops"]["scope"] = json!(scope);
    }
    if let Some(ticket) = work.ticket.filter(|_| role == Role::Spec) {
        snap["mem"]["p"] = json!({ "ticket": ticket });
    }
    let snap = snap.to_string();
    snap::validate(&snap, Some(role)).map_err(Refusal::failure)?;
    Ok(Envelope { role, job, snap })
}

pub fn handback(returned: Returned) -> Result<Handback, CallError> {
    let Returned { envelope: Envelope { role, job, snap: envelope }, mut report, .. } = returned;
    let job = returned.job.unwrap_or(job);
    report.blocked.take_if(|reason| reason.trim().is_empty());
    let gate = match returned.earned {
        Some(false) => role.post().receives,
        _ => role.post().hands_back,
    };
    let patch = returned.patch.unwrap_or_default();
    let files = patch::files(&patch).into_iter().map(|it| format!("{}:{}", it.path, it.mark));
    let files: Vec<String> = files.collect();
    let mut snap: Value = serde_json::from_str(&envelope).map_err(CallError::new)?;
    snap["ops"]["gate"] = gate.into();
    snap["ops"]["n"] = json!(NEXT.fit(&report.blocked));
    // Shortening an entry would cost it its mark. `files` has them all.
    let fits = |file: &&String| FILES.holds(&[file.to_string()]) && !file.contains('\\');
    snap["ops"]["f"] = json!(FILES.fit(files.iter().filter(fits)));
    snap["mem"]["d"] = json!(DECISIONS.fit(&report.decisions));
    snap["mem"]["x"] = json!(CONSTRAINTS.fit(&report.constraints));
    snap["pr"] = report.summary.replace('\u{fffd}', "?").into();
    let snap = snap.to_string();
    snap::validate(&snap, None).map_err(Refusal::failure)?;
    let at = jiff::Timestamp::now().strftime("%FT%T%.3fZ").to_string();
    Ok(Handback { role, job, gate: gate.to_owned(), at, report, files, envelope, snap })
}

/// Every hand-back needs both.
pub fn review_words(summary: &str, observation: &str) -> Review {
    let blank = [("summary", summary), ("observation", observation)].into_iter();
    let blank = blank.filter(|(_, text)| text.trim().is_empty());
    Review {
        errors: blank.map(|(name, _)| format!("`{name}` is blank.")).collect(),
        doubts: Vec::new(),
    }
}

impl Report {
    pub fn review(&self) -> Review {
        let mut review = review_words(&self.summary, &self.observation);
        let lists = [
            ("decisions", &self.decisions, DECISIONS),
            ("constraints", &self.constraints, CONSTRAINTS),
        ];
        for (name, _, cap) in lists.iter().filter(|(_, list, cap)| !cap.holds(list)) {
            let doubt = format!("`{name}` takes at most {} lines of {} characters.", cap.0, cap.1);
            review.doubts.push(doubt);
        }
        review
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::triage::testing::seeded() })]

        #[test]
        fn whatever_a_role_says_makes_a_valid_hand_back_and_a_valid_next_envelope(
            words in vec("(?s)(.|\"|\u{fffd}| ){0,320}", 1..14),
            earned: bool,
        ) {
            let dispatch = |after: Value| {
                let work = json!({"title": "", "slug": "a", "commit": "0000000", "spec": "", "plan": ""});
                let given = json!({"work": work, "role": "code", "job": words[0], "scope": ["a"], "after": after});
                envelope(serde_json::from_value(given).unwrap()).unwrap()
            };
            let report = json!({"summary": words[0], "observation": "", "decisions": words,
                "constraints": words, "blocked": words[0]});
            let returned = json!({"envelope": dispatch(Value::Null), "report": report, "earned": earned});
            let handback = handback(serde_json::from_value(returned).unwrap()).unwrap();
            prop_assert_eq!(snap::validate(&handback.snap, Some(Role::Audit)).is_ok(), earned);
            dispatch(json!([handback]));
        }
    }
}
