//! `check`, `eject` and `schema`, and the outline that `--dry-run` prints.

use std::fmt::Write;
use std::path::PathBuf;

use clap::Subcommand;
use console::style;
use kapell_ops::workflows::{self, Checked, Outline};
use kapell_ops::{Env, Error};

use super::output::{Exit, Output, plain, print};

#[derive(Subcommand)]
pub enum Command {
    /// Find everything that is wrong with a workflow, without running it
    Check {
        #[arg(value_name = "FILE|NAME")]
        workflow: String,
        /// FILE is a SNAP envelope, and must be fit to send to this role
        #[arg(long, value_name = "ROLE")]
        to: Option<String>,
    },
    /// Copy a built-in workflow out, with its prompts, to edit it
    Eject {
        name: String,
        /// Where to put it [default: .kapell/workflows]
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
        /// Replace files that differ
        #[arg(long)]
        force: bool,
    },
    /// Print the JSON Schema of workflow files, for editors
    Schema,
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Check { workflow, to }
                if to.is_some() || kapell_ops::deliver::is_envelope(env, &workflow) =>
            {
                return super::deliver::check_envelope(env, output, &workflow, to.as_deref());
            }
            Self::Check { workflow, .. } => {
                return check(output, &workflows::check(env, &workflow)?);
            }
            Self::Eject { name, to, force } => {
                output.show(&workflows::eject(env, &name, to.as_deref(), force)?, |ejected| {
                    let files: String = ejected
                        .files
                        .iter()
                        .map(|file| format!("wrote {}\n", file.display()))
                        .collect();
                    plain(&format!(
                        "{files}\nRun your copy with `kapell run {}`.",
                        ejected.workflow.display()
                    ))
                })?
            }
            Self::Schema => print(&format!("{:#}", workflows::schema()))?,
        }
        Ok(Exit::Done)
    }
}

fn check(output: &Output, checked: &Checked) -> Result<Exit, Error> {
    for (level, problems) in [("error", &checked.problems), ("warning", &checked.warnings)] {
        problems
            .iter()
            .filter(|_| !output.json)
            .for_each(|problem| output.note(&format!("{level}: {problem}\n")));
    }
    output.show(checked, |checked| match (&checked.workflow, &checked.agent_calls) {
        (Some(name), Some(calls)) => plain(&format!(
            "{name} is sound. Steps: {}. Agent calls: at most {calls}.",
            checked.steps
        )),
        _ => String::new(),
    })?;
    Ok(if checked.ok { Exit::Done } else { Exit::Usage })
}

pub fn outline(outline: &Outline) -> String {
    let mut text = format!(
        "{} would run these steps. Agent calls: at most {}.\n",
        plain(&outline.workflow),
        plain(&outline.agent_calls.to_string())
    );
    for step in &outline.steps {
        let indent = "  ".repeat(step.depth);
        let does = plain(&step.does.split_whitespace().collect::<Vec<_>>().join(" "));
        let skipped = if step.skipped { "  (skipped with these inputs)" } else { "" };
        let _ = write!(
            text,
            "\n{indent}{}  {}: {}{skipped}",
            style(&step.step).bold(),
            step.kind,
            console::truncate_str(&does, 70, "…")
        );
        let waits = (!step.waits_for.is_empty())
            .then(|| format!("waits for {}", step.waits_for.join(", ")));
        let keys = step
            .keys
            .iter()
            .map(|(key, value)| format!("{key}: {}", value.as_str().unwrap_or_default()));
        let notes: Vec<String> = waits.into_iter().chain(keys).collect();
        if !notes.is_empty() {
            let _ = write!(text, "\n{indent}    {}", style(plain(&notes.join(" · "))).dim());
        }
    }
    text
}
