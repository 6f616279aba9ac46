//! The commands that an assistant may run only after the person has said yes.
//!
//! The hook reads a shell command and asks. No reading finds kapell behind a variable or in a
//! script, so the session's shell also carries a mark, under which kapell itself refuses these
//! commands. Only a command that was put to the person runs without the mark.

use super::shell;
use crate::{Env, Error};

pub const MARK: &str = "KAPELL_ASK_FIRST";
/// The options that may come before the command's name, and take the next word.
const WITH_VALUES: [&str; 3] = ["-C", "--temporal", "--store"];

/// Answers a chain's gates, as `--auto-approve` does.
const AUTO_APPROVE: &str = "SKILL_ORCHESTRATOR_AUTO_APPROVE";
/// The inputs through which the built-in workflows take a person's yes.
const CONSENTING_INPUTS: [&str; 2] = ["allow_network=", "ask_above="];

/// Refuses these arguments of kapell if they need a yes that nobody was asked for.
pub fn require_consent(env: &mut Env, args: &[String]) -> Result<(), Error> {
    if env.var(MARK).is_none() {
        return Ok(());
    }
    keep_questions(env);
    effect(args).map_or(Ok(()), |effect| {
        Err(Error::usage(format!("this {effect}, and the person was not asked")).hint(
            "have the assistant run it as a plain `kapell …` command, or run it in your own terminal",
        ))
    })
}

/// Takes out the variable that would answer a run's questions beforehand.
pub fn keep_questions(env: &mut Env) {
    env.vars.remove(AUTO_APPROVE);
}

/// What a shell command would do that needs a yes.
pub fn effect_of_script(script: &str) -> Option<&'static str> {
    let effects = shell::commands(script).into_iter().find_map(|words| {
        let is_kapell = |word: &String| word.rsplit('/').next() == Some("kapell");
        (0..words.len()).filter(|at| is_kapell(&words[*at])).find_map(|at| effect(&words[at + 1..]))
    });
    let sets = |name: &str| script.contains(&format!("{name}="));
    effects.or((script.contains(MARK) || sets(AUTO_APPROVE))
        .then_some("may let kapell act without asking you"))
}

fn effect(args: &[String]) -> Option<&'static str> {
    let own = || args.iter().map(String::as_str).take_while(|arg| *arg != "--");
    let has = |flag: &str| own().any(|arg| arg == flag);
    let after = std::iter::once("").chain(own()).zip(own());
    let mut names =
        after.filter(|(before, arg)| !WITH_VALUES.contains(before) && !arg.starts_with('-'));
    Some(match names.next()?.1 {
        _ if has("--no-sandbox") => "runs steps outside the sandbox (--no-sandbox)",
        _ if has("--allow-no-sandbox") => "lets a worker run steps outside the sandbox",
        _ if has("--allow-host") => "lets a run's host commands act unconfined (--allow-host)",
        "approve" => "approves a step of a run",
        "reject" => "rejects a step of a run",
        "serve" => "starts the web page, whose token can approve",
        "deliberate" if has("--yes") || has("-y") => "approves consulting every repository (--yes)",
        _ if has("--auto") => "skips a run's questions before each agent (--auto)",
        _ if has("--auto-approve") => "approves a chain's gates beforehand (--auto-approve)",
        _ if has("--allow-network") => {
            "lets tasks reach the hosts that they name (--allow-network)"
        }
        "run" if own().any(|arg| CONSENTING_INPUTS.iter().any(|input| arg.contains(input))) => {
            "answers a run's question through its inputs"
        }
        "setup" if has("--yes") || has("-y") || own().any(|arg| arg.ends_with("claude-tools")) => {
            "adds to Claude Code's permissions"
        }
        _ => return None,
    })
}
