//! `check`, `compile`, `eject` and `schema`.

use std::path::PathBuf;

use clap::Subcommand;
use kapell_ops::protocols::{self, Compiled};
use kapell_ops::runs::Start;
use kapell_ops::workflows::{self, Checked};
use kapell_ops::{Env, Error};
use serde_json::json;

use super::dry_run::calls;
use super::layout::prose;
use super::output::{Exit, Output, plain, print};
use super::runs::{RunArgs, launch};

#[derive(Subcommand)]
pub enum Command {
    /// Check a workflow, protocol, chain, session, skill or agent file
    Check {
        /// The file, or the name of a workflow, protocol or chain
        #[arg(value_name = "FILE|NAME")]
        workflow: String,
        /// FILE is a SNAP envelope, and must be fit to send to this role
        #[arg(long, value_name = "ROLE")]
        to: Option<String>,
    },
    /// Turn a Markdown protocol into a workflow, without running it
    Compile {
        /// A Markdown file, or the name of a Claude Code or opencode command
        #[arg(value_name = "FILE|NAME")]
        protocol: String,
        /// Write the approved workflow to this YAML file
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
        /// Compile it anew, although a workflow has been approved
        #[arg(long)]
        again: bool,
        /// Take step results from FILE, and call no model
        #[arg(long, value_name = "FILE")]
        stubs: Option<String>,
        #[command(flatten)]
        args: Box<RunArgs>,
    },
    /// Copy a built-in workflow out, with its prompts, to edit it
    Eject {
        /// Such as triage, deliberate, ask, fix, deliver or do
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
            Self::Compile { protocol, save, again, stubs, args } => {
                match protocols::compile(
                    env,
                    &protocol,
                    save.as_deref().filter(|_| !args.dry_run),
                    again,
                )? {
                    Compiled::Start(start) => {
                        return launch(env, output, &args, Start { stubs, ..*start });
                    }
                    Compiled::Approved(text) => {
                        output.show(&json!({ "workflow": text }), |_| plain(&text))?
                    }
                }
            }
            Self::Eject { name, to, force } => {
                output.show(&workflows::eject(env, &name, to.as_deref(), force)?, |ejected| {
                    let files: String = ejected
                        .files
                        .iter()
                        .map(|file| format!("wrote {}\n", file.display()))
                        .collect();
                    prose(&plain(&format!(
                        "{files}\nRun your copy by its path: `kapell run {} TEXT`. \
                         The name {name} still means the built-in one.",
                        ejected.workflow.display()
                    )))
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
    let parts = match checked.kind {
        "workflow" | "protocol" => Some("Steps"),
        "chain" => Some("Phases"),
        "session" => Some("Tasks"),
        "allowlist" => Some("Skills"),
        _ => None,
    };
    let parts = parts.map(|parts| format!(" {parts}: {}.", checked.steps)).unwrap_or_default();
    let calls = checked.agent_calls.as_ref().map(|bound| format!(" {}", calls(bound)));
    let sound = |name: &String| {
        prose(&plain(&format!("{name} is sound.{parts}{}", calls.unwrap_or_default())))
    };
    output.show(checked, |checked| checked.workflow.as_ref().map(sound).unwrap_or_default())?;
    Ok(if checked.ok { Exit::Done } else { Exit::Usage })
}
