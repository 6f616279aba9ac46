//! Holding a drafted chain to the format, and to the rules of drafting.

use kapell_engine::{Found, unknown};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Chain, Phase, Risk};

#[derive(Deserialize, JsonSchema)]
pub struct Validate {
    name: String,
    description: String,
    phases: Vec<serde_json::Map<String, Value>>,
    /// The skills that phases may use.
    skills: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Validated {
    problems: Vec<String>,
    /// The text of `chain_definition.json`.
    definition: String,
    phases: Vec<Phase>,
}

pub fn validate(Validate { name, description, mut phases, skills }: Validate) -> Validated {
    phases.iter_mut().for_each(|it| it.retain(|key, value| key == "skill" || !value.is_null()));
    let chain = json!({ "chain_name": name, "description": description, "phases": phases });
    let definition = format!("{chain:#}\n");
    let file = Found { path: "chain_definition.json".into(), text: definition.as_str().into() };
    let (problems, phases) = match Chain::parse(&file, &name) {
        Ok((chain, _)) => {
            (chain.phases.iter().flat_map(|it| faults(it, &skills)).collect(), chain.phases)
        }
        Err(problems) => (problems.0.into_iter().map(|it| it.message).collect(), Vec::new()),
    };
    Validated { problems, definition, phases }
}

fn faults(phase: &Phase, skills: &[String]) -> Vec<String> {
    let Phase { id, skill, intent, .. } = phase;
    let about = format!("{id} {skill:?} {intent:?}").to_lowercase();
    let is_security = ["security", "appsec", "vulnerab"].iter().any(|word| about.contains(word));
    let faults = [
        skill.as_ref().filter(|it| !skills.contains(it)).map(|it| unknown("skill", it, skills)),
        (is_security && phase.risk != Risk::High).then(|| "a security phase has high risk".into()),
        (!phase.mandatory && phase.constraint.is_empty())
            .then(|| "an optional phase needs a `query_suffix` that says when it applies".into()),
        (skill.is_none() && phase.constraint.is_empty())
            .then(|| "a phase with no skill needs a `query_suffix` that says what to do".into()),
    ];
    faults.into_iter().flatten().map(|fault| format!("phase `{id}`: {fault}")).collect()
}
