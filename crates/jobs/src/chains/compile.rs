//! The workflow of a chain. It holds the chain's shape; all of its words travel as inputs, so that
//! none is ever read as a template.

use serde_json::{Value, json};

use super::outcome::{MARKER, TRIMMINGS};
use super::{Chain, Phase};
use crate::writing::{literal, yaml};

const PHASE: &str = include_str!("../../workflows/chains/phase.md");
const GATE: &str = include_str!("../../workflows/chains/gate.md");
const RISK: &str = include_str!("../../workflows/chains/risk.md");
const REPORT: &str = include_str!("../../workflows/chains/report.md");

/// The phase's step. The number keeps it apart from any other name.
pub fn step(phase: &Phase) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
    format!("p{}_{}", phase.number, phase.id.chars().take(60).map(plain).collect::<String>())
}

pub fn gate(phase: &Phase) -> String {
    format!("gate_{}", phase.number)
}

pub fn workflow(chain: &Chain) -> String {
    let mut steps = vec![json!({
        "id": "high_risk",
        "if": "inputs.risks and not inputs.auto_approve",
        "approve": RISK,
    })];
    let mut since_gate = 0;
    for (index, phase) in chain.phases.iter().enumerate() {
        steps.push(agent(phase, &chain.phases[..index]));
        if phase.gate.is_some() {
            let shown = seen(&chain.phases[since_gate..=index], |_| true);
            steps.push(json!({
                "id": gate(phase),
                "if": "not inputs.auto_approve",
                "approve": format!("{}{{% set shown = {shown} %}}\n{GATE}", own(phase)),
            }));
            since_gate = index + 1;
        }
    }
    let ran: Vec<_> = chain.phases.iter().map(|it| format!("{{{{ {} }}}}", step(it))).collect();
    steps.push(json!({
        "id": "outcome",
        "always": true,
        "call": "chains.collect",
        "with": { "phases": "{{ inputs.phases }}", "steps": ran },
    }));
    // Only optional phases get this far with a failure.
    steps.push(
        json!({ "id": "nothing_done", "if": "outcome.all_failed", "stop": "every phase failed" }),
    );
    yaml(&json!({
        "name": format!("chain {}", chain.name),
        "inputs": {
            "query": "string",
            "chain_id": "string",
            "chain_name": "string",
            "phases": ["any"],
            "phase0": "any?",
            "context": "string",
            "risks": ["string"],
            "auto_approve": "bool",
            "timeout": "number?",
        },
        "steps": steps,
        "result": {
            "chain_id": "{{ inputs.chain_id }}",
            "chain_name": "{{ inputs.chain_name }}",
            "phase0": "{{ inputs.phase0 }}",
            "phases": "{{ outcome.phases }}",
        },
        "report": REPORT,
    }))
}

fn agent(phase: &Phase, before: &[Phase]) -> Value {
    let gates: Vec<_> = before.iter().filter(|it| it.gate.is_some()).map(gate).collect();
    let prompt = format!(
        "{}{{% set forwarded = {} %}}\n{{% set gates = [{}] %}}\n{PHASE}",
        own(phase),
        seen(before, |earlier| earlier.forwards),
        gates.join(", ")
    );
    let last = format!(r"this.text | trim | split('\n') | last | trim('{TRIMMINGS}') | lower");
    let passed = format!("(this.outcome == 'not_applicable' or {last} == '{MARKER}')");
    let done = if phase.must_change {
        "this.outcome == 'done' and this.diff"
    } else {
        "this.outcome == 'done'"
    };
    let expect = format!("{done} {} {passed}", if phase.may_pass { "or" } else { "and not" });
    let unmet = format!(
        "{{{{ 'the agent could not do it' if this.outcome == 'failed' \
         else 'it is mandatory, and the agent found it not applicable' if {passed} \
         else 'it was reported as done, but no file changed' }}}}"
    );
    let mut step = json!({ "id": step(phase), "description": phase.name });
    let optional = [
        ("if", phase.skipped.then(|| "false".into())),
        ("skill", phase.skill.as_deref().filter(|_| !phase.skipped).map(|it| literal(it).into())),
        ("model", phase.model.as_deref().map(|model| literal(model).into())),
        ("may_fail", (!phase.mandatory).then_some(Value::Bool(true))),
    ];
    let always = [
        ("agent", prompt.into()),
        // The format declares no scope. What a phase changes stays in the run until `apply`.
        ("write", json!(["**"])),
        ("timeout", "{{ inputs.timeout }}".into()),
        ("output", "chains.Handback".into()),
        ("expect", expect.into()),
        ("unmet", unmet.into()),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, it)| Some((key, it?))).chain(always)
    {
        step[key] = value;
    }
    step
}

fn own(phase: &Phase) -> String {
    format!("{{% set phase = inputs.phases[{}] %}}\n", phase.number - 1)
}

/// An expression that lists some phases, each with what its step gave.
fn seen(phases: &[Phase], wanted: impl Fn(&Phase) -> bool) -> String {
    let pair =
        |it: &Phase| format!("{{'phase': inputs.phases[{}], 'ran': {} }}", it.number - 1, step(it));
    format!("[{}]", phases.iter().filter(|it| wanted(it)).map(pair).collect::<Vec<_>>().join(", "))
}
