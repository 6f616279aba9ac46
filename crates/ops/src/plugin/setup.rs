//! `setup`: what is there, what is missing, and the changes that kapell can make. Looking changes nothing.

use kapell_workspace::Workspace;
use serde::Serialize;
use serde_json::Value;

use super::install;
use super::settings::SettingsFile;
use crate::doctor::doctor;
use crate::project::Project;
use crate::{Env, Error, knowledge};

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    pub checks: Vec<Row>,
    pub changes: Vec<Offer>,
    /// A run would find a back end that is ready.
    #[serde(skip)]
    pub has_agent: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub state: State,
    /// What was found, or the remedy.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    /// Absent, and kapell works without it.
    Optional,
    Missing,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub change: Change,
    pub what: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    ClaudePlugin,
    ClaudeTools,
    OpencodePlugin,
}

impl Change {
    pub const ALL: [Self; 3] = [Self::ClaudePlugin, Self::ClaudeTools, Self::OpencodePlugin];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudePlugin => "claude-plugin",
            Self::ClaudeTools => "claude-tools",
            Self::OpencodePlugin => "opencode-plugin",
        }
    }
}

impl Serialize for Change {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

impl Survey {
    pub fn is_ok(&self) -> bool {
        self.checks.iter().all(|row| row.state != State::Missing)
    }

    /// A row that is `otherwise` unless the thing was found.
    fn add(&mut self, name: &str, found: Result<String, String>, otherwise: State) {
        let state = if found.is_ok() { State::Ok } else { otherwise };
        let detail = found.unwrap_or_else(|remedy| remedy);
        self.checks.push(Row { name: name.to_owned(), state, detail });
    }

    fn offer(&mut self, change: Change, is_made: bool, what: String) {
        let found = if is_made { Ok("in place".into()) } else { Err("can be added".into()) };
        self.add(change.name(), found, State::Optional);
        self.changes.extend((!is_made).then_some(Offer { change, what }));
    }
}

/// `tools` are the MCP tools that only read.
pub fn survey(env: &Env, tools: &[&str]) -> Result<Survey, Error> {
    let diagnosis = doctor(env)?;
    let mut survey = Survey { has_agent: diagnosis.backend.is_some(), ..Survey::default() };
    for check in diagnosis.checks {
        let is_backend = kapell_agents::NAMES.contains(&&*check.name);
        let found = if check.ok { Ok(check.detail) } else { Err(check.detail) };
        survey.add(&check.name, found, if is_backend { State::Optional } else { State::Missing });
    }
    let workspace = Workspace::discover(&env.dir);
    let found = workspace.as_ref().map_err(|error| format!("{error}; {}", error.hint()));
    let found = found.map(|found| match found.repos.len() {
        1 => format!("1 repository in {}", found.root.display()),
        count => format!("{count} repositories in {}", found.root.display()),
    });
    survey.add("workspace", found, State::Missing);
    if let Ok(workspace) = &workspace {
        let found = workspace.is_registered().then(|| "registered".to_owned());
        let remedy = "`kapell init` adds context files and specialists";
        survey.add("knowledge", found.ok_or(remedy.into()), State::Optional);
    }

    let (claude, opencode) = (install::client(env, "claude")?, install::client(env, "opencode")?);
    let found =
        Project::open(env)?.machine.host.which("kapell").map(|file| file.display().to_string());
    let folder = env.program.parent().unwrap_or(&env.program).display();
    let remedy = format!("the plugins run `kapell`; add {folder} to PATH");
    let need =
        if claude.is_some() || opencode.is_some() { State::Missing } else { State::Optional };
    survey.add("kapell", found.ok_or(remedy), need);
    let project = workspace.map_or(env.dir.clone(), |workspace| workspace.root);
    let own =
        ["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name));
    // Claude Code passes over a file that does not parse, with the rules that it holds.
    for file in own.iter().filter(|file| **file != install::claude_settings(env)) {
        if let Err(error) = SettingsFile::read(file) {
            survey.add("settings", Err(error.message), State::Missing);
        }
    }
    if claude.is_some()
        && let Err(error) = survey_claude(env, tools, &mut survey)
    {
        survey.add("settings", Err(error.message), State::Missing);
    }
    if opencode.is_some() {
        let what =
            format!("Add the commands to opencode, in {}", install::opencode_file(env).display());
        survey.offer(Change::OpencodePlugin, install::is_in_opencode(env), what);
    }
    Ok(survey)
}

fn survey_claude(env: &Env, tools: &[&str], survey: &mut Survey) -> Result<(), Error> {
    let file = install::claude_settings(env);
    let mut settings = SettingsFile::read(&file)?;
    let is_allowed = !allow(&mut settings, tools)?;
    let what = "Install or update the Claude Code plugin, for your user".to_owned();
    survey.offer(Change::ClaudePlugin, install::is_in_claude(env, &settings), what);
    let what = format!("Allow kapell's read-only MCP tools, in {}", file.display());
    survey.offer(Change::ClaudeTools, is_allowed, what);
    Ok(())
}

/// Adds a rule for each tool, and says whether any was new.
fn allow(settings: &mut SettingsFile, tools: &[&str]) -> Result<bool, Error> {
    let allowed = settings.list("permissions", "allow")?;
    let rules = tools.iter().map(|tool| Value::from(format!("mcp__plugin_kapell_kapell__{tool}")));
    let new: Vec<_> = rules.filter(|rule| !allowed.contains(rule)).collect();
    allowed.extend_from_slice(&new);
    Ok(!new.is_empty())
}

pub fn make(env: &Env, change: Change, tools: &[&str]) -> Result<(), Error> {
    match change {
        Change::ClaudePlugin => install::add_to_claude(env),
        Change::OpencodePlugin => install::add_to_opencode(env),
        Change::ClaudeTools => {
            let mut settings = SettingsFile::read(&install::claude_settings(env))?;
            if allow(&mut settings, tools)? { settings.save() } else { Ok(()) }
        }
    }
}

/// Whether `init` has left a registry, and each registered repository its context and specialist.
pub fn verify(env: &Env) -> Survey {
    let mut survey = Survey::default();
    let status = knowledge::status(env).map_err(|error| {
        error.hint.iter().fold(error.message.clone(), |text, hint| format!("{text}; {hint}"))
    });
    let status = status.and_then(|status| {
        status.initialised.then_some(status.repos).ok_or("there is none; run `kapell init`".into())
    });
    let repos = status.clone().unwrap_or_default();
    survey.add("registry", status.map(|_| "it parses".into()), State::Missing);
    for repo in repos {
        let parts = [
            ("entry", repo.last_indexed.is_some()),
            ("context file", repo.context),
            ("specialist", repo.specialist),
        ];
        let found = match parts.iter().find(|(_, is_there)| !is_there) {
            Some((part, _)) => Err(format!("it has no {part}; run `kapell sync`")),
            None => Ok("entry, context file and specialist".into()),
        };
        survey.add(&repo.name, found, State::Missing);
    }
    survey
}
