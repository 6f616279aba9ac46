//! `setup`, `mcp`, the hook and the GitHub Action: kapell inside other tools.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;
use kapell_ops::action::{self, Check};
use kapell_ops::plugin::{self, Change, State, Survey};
use kapell_ops::{Env, Error};

use super::input;
use super::output::{Exit, Output, plain, print, table};
use crate::mcp;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check this machine, and add kapell to Claude Code and opencode
    Setup(Setup),
    /// Serve kapell's tools to an MCP client, over stdio
    Mcp,
    /// The step behind action.yml
    #[command(hide = true)]
    GithubAction {
        #[arg(long)]
        base: String,
        #[arg(long, action = clap::ArgAction::Set)]
        fail: bool,
        #[arg(long, action = clap::ArgAction::Set)]
        comment: bool,
        #[arg(long)]
        author: String,
    },
}

#[derive(clap::Args)]
pub struct Setup {
    /// Make every change on offer, without asking
    #[arg(long, short)]
    yes: bool,
    /// Make this change, without asking; may be repeated
    #[arg(long, value_name = "CHANGE", conflicts_with = "yes", value_parser = change())]
    apply: Vec<Change>,
    /// Only check the files that `init` wrote, and exit 1 if any is missing
    #[arg(long, conflicts_with_all = ["yes", "apply"])]
    verify: bool,
}

fn change() -> impl TypedValueParser<Value = Change> {
    PossibleValuesParser::new(Change::ALL.map(Change::name)).map(|name| {
        Change::ALL.into_iter().find(|change| change.name() == name).expect("a listed name")
    })
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Setup(setup) => setup.run(env, output),
            Self::Mcp => mcp::serve(env).map(|()| Exit::Done),
            Self::GithubAction { base, fail, comment, author } => {
                let base = Some(&*base).filter(|base| !base.is_empty());
                let checked =
                    action::check(env, Check { base, author: comment.then_some(&author) })?;
                print(&plain(&checked.annotations.join("\n")))?;
                print(&format!("Breaking changes: {}", checked.breaking))?;
                Ok(if fail && checked.breaking > 0 { Exit::Failed } else { Exit::Done })
            }
        }
    }
}

impl Setup {
    fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        let tools = mcp::read_only_tools();
        let mut survey =
            if self.verify { plugin::verify(env) } else { plugin::survey(env, &tools)? };
        let offers = survey.changes.iter();
        let asks = !self.yes && self.apply.is_empty() && !output.json && input::at_terminal();
        let chosen: Vec<Change> = if asks {
            print(&checks(&survey))?;
            let agreed = offers.filter(|offer| input::confirm(&format!("{}?", plain(&offer.what))));
            agreed.map(|offer| offer.change).collect()
        } else {
            offers.filter(|_| self.yes).map(|offer| offer.change).chain(self.apply).collect()
        };
        let mut failures = 0;
        for &change in &chosen {
            // One change that fails does not hold the others back.
            if let Err(error) = plugin::make(env, change, &tools) {
                output.error(&error);
                failures += 1;
            }
        }
        if !chosen.is_empty() {
            survey = plugin::survey(env, &tools)?;
        }
        if !asks || !chosen.is_empty() {
            output.show(&survey, |survey| checks(survey) + &changes(survey))?;
        }
        if chosen.len() > failures {
            output.note("Sessions that are open see this once they are started again.");
        }
        if !self.verify && !output.json {
            output.note(&format!("\n{}", next(&survey)));
        }
        Ok(if survey.is_ok() && failures == 0 { Exit::Done } else { Exit::Failed })
    }
}

fn next(survey: &Survey) -> &'static str {
    match (survey.is_ok(), survey.has_agent) {
        (false, _) => "Mend what is missing, and run `kapell setup` again.",
        (true, false) => {
            "No agent is ready; any one of those above will do. Until then, try `kapell map` \
             or `kapell triage --no-model \"a ticket\"`."
        }
        (true, true) => "Ready. Try `kapell map`, or `kapell triage \"a ticket\"`.",
    }
}

fn checks(survey: &Survey) -> String {
    let rows = survey.checks.iter().map(|row| {
        let state = match row.state {
            State::Ok => style("✓ ok").green(),
            State::Optional => style("○ optional").dim(),
            State::Missing => style("✗ missing").red(),
        };
        vec![plain(&row.name), state.to_string(), plain(&row.detail)]
    });
    table(&["CHECK", "STATE", "DETAIL"], &rows.collect::<Vec<_>>())
}

fn changes(survey: &Survey) -> String {
    if survey.changes.is_empty() {
        return String::new();
    }
    let rows =
        survey.changes.iter().map(|offer| vec![offer.change.name().into(), plain(&offer.what)]);
    let rows = table(&["CHANGE", "WHAT IT DOES"], &rows.collect::<Vec<_>>());
    format!("\n{rows}\n`kapell setup --apply CHANGE` makes one, and `--yes` makes all.")
}

/// A failure exits 2, which makes Claude Code hold the tool call back.
pub fn hook() -> Result<Exit, Error> {
    let event = kapell_base::text::take(std::io::stdin(), kapell_base::text::LARGEST_FILE)
        .and_then(|bytes| kapell_base::text::decode(&bytes))
        .map_err(|error| Error::usage(format!("cannot read the hook's event: {error}")))?;
    let program = std::env::current_exe().map_err(Error::usage)?;
    if let Some(answer) = plugin::hook(&event, &program, &Env::vars_of_process())? {
        print(&super::output::json(&answer.to_string()))?;
    }
    Ok(Exit::Done)
}

pub fn require_consent(env: &mut Env) -> Result<(), Error> {
    let args = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned());
    plugin::require_consent(env, &args.collect::<Vec<_>>())
}
