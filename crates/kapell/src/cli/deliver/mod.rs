//! `fix`, `deliver` and `pr`.

mod pr;

use kapell_ops::deliver::{self, Deliver, Tests};
use kapell_ops::fix::{self, Fix};
use kapell_ops::{Env, Error};

use super::input;
use super::output::{Exit, Output};
use super::runs::{RunArgs, conclude, launch, launch_quietly};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find a problem's root cause, fix it, and prove the fix
    Fix {
        /// The problem, or - for standard input
        #[arg(required_unless_present_any = ["ticket", "pick"])]
        text: Vec<String>,
        /// Take the problem from this GitHub issue
        #[arg(long, value_name = "N|URL")]
        ticket: Option<String>,
        /// A command that must fail before the fix, and pass after it
        #[arg(long, value_name = "CMD")]
        repro: Option<String>,
        /// Run --repro up to N times: one failure shows the problem, and N passes show the fix
        #[arg(long, value_name = "N", requires = "repro", value_parser = clap::value_parser!(u32).range(1..=1000))]
        repeat: Option<u32>,
        /// How many attempts to make [default: 3]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10))]
        cycles: Option<u32>,
        /// Make option N of a run that stopped without a fix
        #[arg(long, value_name = "N", conflicts_with_all = ["text", "ticket", "repro", "cycles", "test", "repo"])]
        pick: Option<usize>,
        /// The run to pick from [default: the latest]
        #[arg(long, value_name = "RUN", requires = "pick")]
        from: Option<String>,
        #[command(flatten)]
        tests: TestArgs,
        #[command(flatten)]
        args: RunArgs,
    },
    /// Specify, plan, build and verify a change, with your approval
    Deliver {
        /// A backlog key such as PROJ-42, a file or a sentence; - reads standard input
        #[arg(required_unless_present_any = ["ticket", "from"])]
        item: Vec<String>,
        /// Take the work from this GitHub issue
        #[arg(long, value_name = "N|URL")]
        ticket: Option<String>,
        /// Build the plan of this run of triage or deliberate
        #[arg(long, value_name = "RUN", conflicts_with = "item")]
        from: Option<String>,
        /// How often the audit's findings go back for rework [default: 2]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=5))]
        audit_rounds: Option<u32>,
        #[command(flatten)]
        tests: TestArgs,
        #[command(flatten)]
        args: RunArgs,
    },
    /// Push a run's changes, and open draft pull requests
    Pr(pr::Args),
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// The test command, or REPO=CMD for one repository, or REPO= for none; can be repeated [default: detected]
    #[arg(long, value_name = "CMD")]
    test: Vec<String>,
    /// Test and change only this repository or service; can be repeated
    #[arg(long, value_name = "NAME")]
    repo: Vec<String>,
}

impl From<TestArgs> for Tests {
    fn from(TestArgs { test, repo }: TestArgs) -> Self {
        Self { commands: test, repos: repo }
    }
}

impl Command {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        match self {
            Self::Fix { pick: Some(number), from, args, .. } => {
                repair(env, output, &args, fix::pick(env, from.as_deref(), number)?)
            }
            Self::Fix { text, ticket, repro, repeat, cycles, tests, args, .. } => {
                let (issue, tests) = (input::text(&text)?, tests.into());
                let start = fix::fix(env, Fix { issue, ticket, tests, repro, repeat, cycles })?;
                repair(env, output, &args, start)
            }
            Self::Deliver { item, ticket, from, audit_rounds, tests, args } => {
                let (item, tests) = (input::text(&item)?, tests.into());
                let start =
                    deliver::deliver(env, Deliver { item, ticket, from, tests, audit_rounds })?;
                launch(env, output, &args, start)
            }
            Self::Pr(args) => args.run(env, output),
        }
    }
}

/// Runs `fix`, and again with an option for as long as the person picks one.
fn repair(
    env: &Env,
    output: &Output,
    args: &RunArgs,
    start: kapell_ops::runs::Start,
) -> Result<Exit, Error> {
    let Some(conclusion) = launch_quietly(env, output, args, start)? else { return Ok(Exit::Done) };
    let (exit, run) = (conclude(output, args, &conclusion)?, &conclusion.run);
    let count = fix::options(&conclusion).filter(|_| !output.json);
    let answer = count.and_then(|count| input::ask(&format!("Pick 1 to {count}, or press Enter:")));
    match answer.and_then(|answer| answer.parse().ok()) {
        Some(number) => repair(env, output, args, fix::pick(env, Some(run), number)?),
        None => Ok(exit),
    }
}

/// `check`, for a SNAP envelope.
pub fn check_envelope(
    env: &Env,
    output: &Output,
    file: &str,
    to: Option<&str>,
) -> Result<Exit, Error> {
    let checked = deliver::check_envelope(env, file, to)?;
    if let (Some(code), Some(reason), false) = (checked.code, &checked.reason, output.json) {
        output.note(&format!("{code}: {reason}"));
    }
    let role = to.map(|role| format!(" for {role}")).unwrap_or_default();
    let valid = |version| format!("It is a valid SNAP v{version} envelope{role}.");
    output.show(&checked, |checked| checked.version.map(valid).unwrap_or_default())?;
    Ok(if checked.ok { Exit::Done } else { Exit::Usage })
}
