//! The help: commands in groups, examples, and what is said of a command line that does not parse.

use std::fmt::Write;

use clap::builder::styling::Style;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches};

use super::layout::hanging;
use super::output::{Exit, plain, remark};
use super::{Cli, input};

const HEADING: Style = Style::new().bold().underline();
const LITERAL: Style = Style::new().bold();

const GROUPS: [(&str, &str); 8] = [
    ("Understand a problem", "triage deliberate ask"),
    ("Look something up, with no model", "route map impact"),
    ("Have work done", "fix deliver do tasks chain skills"),
    ("Take the changes", "diff apply pr"),
    ("Follow runs", "runs show logs resume cancel approve reject gc"),
    ("Write workflows", "run check compile eject sandbox schema"),
    ("Record what you know (optional)", "init edit sync status graph"),
    ("Set up and host", "setup doctor serve mcp worker completions"),
];

/// Each command on a line of its own, with its examples indented below it.
const EXAMPLES: &str = include_str!("examples.txt");

/// Flags that every run takes, and that these commands have no use for.
const IDLE_FLAGS: [(&str, &[&str]); 4] = [
    ("triage", &["allow_host", "auto"]),
    ("deliberate", &["allow_host", "auto"]),
    ("ask", &["allow_host", "auto"]),
    ("graph", &["allow_host", "auto", "markdown"]),
];

/// The command line, or how to exit after help or a complaint.
pub fn parse() -> Result<Cli, Exit> {
    // The help is put together only for a line that does not parse, or asks for it.
    if let Ok(cli) = <Cli as clap::Parser>::try_parse() {
        return Ok(cli);
    }
    let arguments = input::with_pasted_text_last();
    let matches = command().try_get_matches_from(&arguments);
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).map_err(|error| {
        // The complaint quotes the arguments, so it is made again from their harmless form.
        let words: Vec<_> = arguments.iter().map(|it| plain(&it.to_string_lossy())).collect();
        let error = command().try_get_matches_from(&words).err().unwrap_or(error);
        let _ = error.print();
        advice(&error, &words[1..].join(" ")).iter().for_each(|advice| remark(advice));
        if error.use_stderr() { Exit::Usage } else { Exit::Done }
    })
}

fn command() -> Command {
    let command = Cli::command().mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let idle = IDLE_FLAGS.iter().filter(|(own, _)| *own == name).flat_map(|(_, flags)| *flags);
        let command = idle.fold(command, |command, flag| command.mut_arg(flag, |it| it.hide(true)));
        with_examples(command, &name).mut_subcommands(|inner| {
            let path = format!("{name} {}", inner.get_name());
            with_examples(inner, &path)
        })
    });
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "{HEADING}{title}:{HEADING:#}");
        for listed in names.split(' ').filter_map(|name| command.find_subcommand(name)) {
            let about = listed.get_about().map(ToString::to_string).unwrap_or_default();
            let name = format!("  {LITERAL}{:<12}{LITERAL:#} ", listed.get_name());
            let _ = writeln!(template, "{}", hanging(&name, &about));
        }
        template.push('\n');
    }
    let _ = write!(
        template,
        "{HEADING}Options:{HEADING:#}
  {LITERAL}-C{LITERAL:#} DIR       Work in DIR instead of the current folder
  {LITERAL}--json{LITERAL:#}       Print the result as JSON
  {LITERAL}--version{LITERAL:#}    Print the version

Start in the folder that holds your repositories. These need no setup:
  kapell map
  kapell triage \"Users get 401 after the auth refactor\"

`kapell COMMAND --help` has each command's flags and examples."
    );
    command.help_template(template)
}

fn with_examples(command: Command, path: &str) -> Command {
    match examples(path) {
        Some(examples) => command.after_help(format!("{HEADING}Examples:{HEADING:#}{examples}")),
        None => command,
    }
}

/// The indented lines under `path` in the file of examples.
fn examples(path: &str) -> Option<String> {
    let after = EXAMPLES.lines().skip_while(|line| *line != path).skip(1);
    let lines = after.take_while(|line| line.starts_with(' '));
    Some(lines.flat_map(|line| ["\n", line]).collect::<String>()).filter(|text| !text.is_empty())
}

fn advice(error: &clap::Error, typed: &str) -> Option<String> {
    match (error.kind(), error.get(ContextKind::InvalidSubcommand)) {
        (ErrorKind::MissingRequiredArgument, _) => {
            let is_typed = |path: &&str| format!(" {typed} ").contains(&format!(" {path} "));
            let paths = EXAMPLES.lines().filter(|line| !line.starts_with(' ')).filter(is_typed);
            Some(format!("\nExamples:{}", examples(paths.max_by_key(|path| path.len())?)?))
        }
        (ErrorKind::InvalidSubcommand, Some(ContextValue::String(word))) => match &**word {
            "version" => Some("\n`kapell --version` prints the version.".to_owned()),
            "list" | "ls" | "ps" => Some("\n`kapell runs` lists the runs.".to_owned()),
            "stop" | "kill" => Some("\n`kapell cancel` ends a run.".to_owned()),
            "login" | "config" => Some("\n`kapell doctor` says how to set up an agent.".to_owned()),
            _ if word.contains(' ') => Some(
                "\nA ticket goes after `kapell triage`, and a question after `kapell ask`."
                    .to_owned(),
            ),
            _ => None,
        },
        _ => None,
    }
}
