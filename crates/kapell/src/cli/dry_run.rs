//! What `--dry-run` prints.

use std::fmt::Write;

use console::style;
use kapell_ops::workflows::{AgentCalls, Outline};

use super::layout::prose;
use super::output::plain;

/// A built-in job, in the words of its steps' descriptions.
pub fn plan(outline: &Outline) -> String {
    let steps = || outline.steps.iter().filter(|step| !step.skipped);
    let has = |kind| steps().any(|step| step.kind == kind);
    let name = plain(&outline.workflow);
    if !has("agent") && !has("run") {
        return format!("{name} would run from the index alone, with no agent.");
    }
    let mut text = format!("{name} would run these steps:\n\n");
    for (number, description) in (1..).zip(steps().filter_map(|step| step.description.as_ref())) {
        let _ = writeln!(text, "  {number}. {}", plain(description.trim()));
    }
    text += match steps().any(|step| step.keys.contains_key("write")) {
        true => "\nIt may change files, in a copy of yours.",
        false => "\nIt changes no code.",
    };
    if has("approve") {
        text += " It may stop to ask you.";
    }
    if let Some(most) = outline.agent_calls.number() {
        let _ = write!(text, " Agent calls: at most {most}.");
    }
    prose(&(text + " --budget limits what it spends, and --json lists every step."))
}

pub fn calls(bound: &AgentCalls) -> String {
    match bound.number() {
        Some(0) => "It calls no agent.".to_owned(),
        Some(most) => format!("Agent calls: at most {most}."),
        None => format!("Agent calls depend on lists that the run makes: at most {bound}."),
    }
}

/// Every step with its keys, for the author of a workflow.
pub fn in_detail(outline: &Outline) -> String {
    let mut text = format!("{} would run these steps.\n", plain(&outline.workflow));
    for step in &outline.steps {
        let indent = "  ".repeat(step.depth);
        let _ = write!(text, "\n{indent}{}  ", style(&step.step).bold());
        let does = plain(&step.does.split_whitespace().collect::<Vec<_>>().join(" "));
        let does = format!("{}: {}", step.kind, console::truncate_str(&does, 60, "…"));
        let (headline, does) = match &step.description {
            Some(description) => (plain(description.trim()), Some(does)),
            None => (does, None),
        };
        text += &headline;
        if step.skipped {
            text += "  (skipped with these inputs)";
        }
        let waits = (!step.waits_for.is_empty())
            .then(|| format!("waits for {}", step.waits_for.join(", ")));
        let keys = step
            .keys
            .iter()
            .map(|(key, value)| format!("{key}: {}", value.as_str().unwrap_or_default()));
        let notes: Vec<String> = does.into_iter().chain(waits).chain(keys).collect();
        if !notes.is_empty() {
            let _ = write!(text, "\n{indent}    {}", style(plain(&notes.join(" · "))).dim());
        }
    }
    prose(&format!("{text}\n\n{}", plain(&calls(&outline.agent_calls))))
}
