//! `chain_definition.json`.

use std::sync::LazyLock;

use kapell_engine::{Found, Problem, Problems, unknown};
use kapell_runtime::catalog::is_name;
use kapell_runtime::json::Document;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each phase's prompt names all those before it.
const MOST_PHASES: usize = 200;
/// A slip in one of these would silently change what runs.
const TELLING_KEYS: [&str; 5] =
    ["skill", "pass_context_forward", "query_suffix", "on_phase_complete", "mandatory"];

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[schemars(!try_from)]
pub enum Risk {
    #[default]
    Low,
    Medium,
    High,
}

impl std::str::FromStr for Risk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "low" => Ok(Self::Low),
            "medium" => Ok(Self::Medium),
            "high" => Ok(Self::High),
            _ => Err(unknown("risk", text, ["low", "medium", "high"])),
        }
    }
}

impl TryFrom<String> for Risk {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl std::fmt::Display for Risk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chain {
    pub name: String,
    pub description: String,
    pub phases: Vec<Phase>,
}

/// A phase, with every default filled in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    /// From 1.
    pub number: usize,
    pub id: String,
    pub name: String,
    /// Without one, a plain agent does the work.
    pub skill: Option<String>,
    pub intent: Option<String>,
    pub reason: Option<String>,
    pub risk: Risk,
    pub forwards: bool,
    /// The `query_suffix`.
    pub constraint: String,
    /// Why a person is asked afterwards, if one is. It may be empty.
    pub gate: Option<String>,
    pub mandatory: bool,
    /// "Not applicable" is a fair answer.
    pub may_pass: bool,
    /// It fails without a diff.
    pub must_change: bool,
    /// The model that its skill prefers.
    pub model: Option<String>,
    /// It is optional, and its skill is not installed.
    pub skipped: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a phase, such as {\"id\": \"review\", \"skill\": \"code-review\"}")]
struct Written {
    id: Option<String>,
    name: Option<String>,
    skill: Option<String>,
    intent: Option<String>,
    reason: Option<String>,
    risk: Option<Risk>,
    pass_context_forward: Option<bool>,
    query_suffix: Option<String>,
    on_phase_complete: Option<String>,
    #[serde(rename = "_hitl_note")]
    hitl_note: Option<serde_json::Value>,
    mandatory: Option<bool>,
    must_change: Option<bool>,
}

impl Chain {
    /// `name` is the skill's, and stands in for a missing `chain_name`. It also gives warnings.
    pub fn parse(file: &Found, name: &str) -> Result<(Self, Vec<Problem>), Problems> {
        let document = Document::parse(file)?;
        document.read::<serde_json::Map<_, _>>("")?;
        let written: Vec<Written> = document.read_list("/phases", MOST_PHASES)?;
        let mut faults = Vec::new();
        if written.is_empty() {
            faults
                .push(("/phases".to_owned(), "a chain needs at least one of `phases`".to_owned()));
        }
        let mut phases: Vec<Phase> = Vec::new();
        for (index, written) in written.into_iter().enumerate() {
            let mut fault = |key, message| faults.push((format!("/phases/{index}/{key}"), message));
            if let Some(word) = given(&written.on_phase_complete).filter(|it| !is_gate(it)) {
                fault("on_phase_complete", unknown("action", &word, ["hitl"]));
            }
            let phase = written.complete(index + 1);
            if phases.iter().any(|earlier| earlier.id == phase.id) {
                fault("id", format!("two phases have the id `{}`; rename one", phase.id));
            }
            if let Some(skill) = phase.skill.as_ref().filter(|skill| !is_name(skill)) {
                fault("skill", format!("`{skill}` cannot name a skill: a name is never a path"));
            }
            phases.push(phase);
        }
        document.verdict(faults)?;
        let chain = Self {
            name: given(&document.read("/chain_name")?).unwrap_or_else(|| name.to_owned()),
            description: given(&document.read("/description")?).unwrap_or_default(),
            phases,
        };
        Ok((chain, slips(&document)))
    }

    /// A skill that is no chain runs as one phase.
    pub fn of_skill(name: &str) -> Self {
        let phase = Phase {
            number: 1,
            id: "specialist".to_owned(),
            name: name.to_owned(),
            skill: Some(name.to_owned()),
            mandatory: true,
            ..Phase::default()
        };
        Self { name: name.to_owned(), description: String::new(), phases: vec![phase] }
    }
}

impl Written {
    fn complete(self, number: usize) -> Phase {
        static GATES_ITSELF: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?i)not[ _-]applicable|\bn/a\b|\bskip (this|it|if|unless)\b|\bonly (run|do|implement|apply|proceed)\b[^.]*\b(if|when)\b|\b(run|apply|proceed) only (if|when)\b";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let id = given(&self.id).unwrap_or_else(|| format!("phase_{number}"));
        let (skill, intent) = (given(&self.skill), given(&self.intent));
        let constraint = given(&self.query_suffix).unwrap_or_default();
        let verb = intent.as_ref().unwrap_or(&id).split('_').next().unwrap_or_default();
        let builds = skill.is_none() && ["implement", "implementation", "fix"].contains(&verb);
        let is_conditional = !builds && self.reason.as_ref().is_some_and(|it| it.contains(" if "));
        let note = self.hitl_note.map(kapell_engine::template::text_of);
        Phase {
            number,
            name: given(&self.name).unwrap_or_else(|| id.clone()),
            reason: given(&self.reason),
            risk: self.risk.unwrap_or_default(),
            forwards: self.pass_context_forward.unwrap_or(true),
            gate: given(&self.on_phase_complete).map(|_| note.unwrap_or_default()),
            mandatory: self.mandatory.unwrap_or(true),
            // Published chains gate phases by their suffix or reason, and never say `mandatory`.
            may_pass: self
                .mandatory
                .map_or_else(|| GATES_ITSELF.is_match(&constraint) || is_conditional, |it| !it),
            must_change: self.must_change.unwrap_or(builds),
            model: None,
            skipped: false,
            id,
            skill,
            intent,
            constraint,
        }
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn is_gate(word: &str) -> bool {
    word.eq_ignore_ascii_case("hitl")
}

/// Unknown keys are allowed, but one that is nearly a known one is worth a word.
fn slips(document: &Document) -> Vec<Problem> {
    let phases = document.value["phases"].as_array().into_iter().flatten().enumerate();
    let keys = phases.flat_map(|(index, phase)| {
        phase.as_object().into_iter().flatten().map(move |(key, _)| (index, key))
    });
    keys.filter(|(_, key)| !key.starts_with('_') && !TELLING_KEYS.contains(&key.as_str()))
        .map(|(index, key)| (format!("/phases/{index}/{key}"), unknown("key", key, TELLING_KEYS)))
        .filter(|(_, message)| message.ends_with('?'))
        .map(|(at, message)| document.problem(&at, message))
        .collect()
}
