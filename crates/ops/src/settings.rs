//! Settings: the user's `config.toml`, then the project's `kapell.toml`, then the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kapell_agents::{Choices, NAMES, Price, Tuning};
use kapell_engine::{parse_duration, unknown};
use kapell_runtime::options::Options;
use kapell_sandbox::Confinement;
use serde::Deserialize;

use crate::{Env, Error};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    backend: Option<String>,
    model: Option<String>,
    jobs: Option<u32>,
    budget: Option<toml::Value>,
    timeout: Option<toml::Value>,
    copy: Vec<String>,
    setup: Option<String>,
    /// The jobs read it from the project's file.
    test: Option<toml::Value>,
    sandbox: Option<String>,
    allow: Vec<String>,
    read: Vec<PathBuf>,
    backends: BTreeMap<String, Tuning>,
    prices: BTreeMap<String, Price>,
    silence: Option<toml::Value>,
    mcp: Vec<String>,
    workers: Option<Workers>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workers {
    pub temporal: Option<String>,
    pub namespace: Option<String>,
    pub store: Option<String>,
}

#[derive(Default)]
pub struct Settings {
    pub options: Options,
    pub sandbox: Option<Confinement>,
    pub agents: Choices,
    pub allow: Vec<String>,
    pub read: Vec<PathBuf>,
    pub copy: Vec<String>,
    pub setup: Option<String>,
    /// What was ignored, and why.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn read(env: &Env, project: &Path) -> Result<Self, Error> {
        let mut settings = Self::default();
        let (users, projects) = (env.config.join("config.toml"), project.join("kapell.toml"));
        let own = read(&users)?;
        if own.test.is_some() {
            return Err(Error::usage(format!("{} sets `test`", users.display()))
                .hint("it belongs in a project's kapell.toml"));
        }
        settings.add(own, &users.display().to_string())?;
        let mut file = read(&projects)?;
        // A cloned repository must not widen the sandbox, or choose what is run outside it.
        let widening = [
            ("sandbox", file.sandbox.take().is_some()),
            ("workers", file.workers.take().is_some()),
            ("allow", !std::mem::take(&mut file.allow).is_empty()),
            ("read", !std::mem::take(&mut file.read).is_empty()),
            ("backends", !std::mem::take(&mut file.backends).is_empty()),
            ("prices", !std::mem::take(&mut file.prices).is_empty()),
            ("mcp", !std::mem::take(&mut file.mcp).is_empty()),
        ];
        for (key, _) in widening.iter().filter(|(_, is_set)| *is_set) {
            settings.warnings.push(format!(
                "`{key}` in {} is ignored; only {} may set it",
                projects.display(),
                users.display()
            ));
        }
        settings.add(file, &projects.display().to_string())?;
        settings.add(from_environment(env)?, "the environment")?;
        for name in NAMES {
            if let Some(program) = env.var(&format!("{}_BIN", name.to_uppercase())) {
                settings.agents.backends.entry(name.to_string()).or_default().program =
                    Some(program.into());
            }
        }
        for path in &mut settings.read {
            if let Ok(rest) = path.strip_prefix("~") {
                *path = env.user_home.join(rest);
            } else if path.is_relative() {
                let (path, users) = (path.display(), users.display());
                return Err(Error::usage(format!(
                    "in {users}: `read` has the relative path {path}"
                ))
                .hint("start it with / or ~/"));
            }
        }
        Ok(settings)
    }

    fn add(&mut self, file: File, source: &str) -> Result<(), Error> {
        let wrong = |error: String| Error::usage(format!("in {source}: {error}"));
        let text =
            |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if file.jobs.is_some_and(|jobs| !(1..=crate::runs::MOST_JOBS).contains(&jobs)) {
            return Err(wrong(format!("`jobs` must be from 1 to {}", crate::runs::MOST_JOBS)));
        }
        let options = Options {
            backend: file.backend,
            model: file.model,
            jobs: file.jobs,
            budget: file.budget.map(|budget| text(budget).parse()).transpose().map_err(wrong)?,
            timeout_seconds: file
                .timeout
                .map(|timeout| parse_duration(&text(timeout)))
                .transpose()
                .map_err(wrong)?
                .map(|limit| limit.as_secs_f64()),
            ..Options::default()
        };
        self.options = options.over(std::mem::take(&mut self.options));
        match file
            .sandbox
            .map(|name| name.parse::<Confinement>())
            .transpose()
            .map_err(|error| wrong(error.to_string()))?
        {
            Some(Confinement::None) => {
                return Err(wrong(
                    "no setting turns the sandbox off; pass --no-sandbox to the run".to_owned(),
                ));
            }
            chosen => self.sandbox = chosen.or(self.sandbox),
        }
        let silence = file.silence.map(|silence| parse_duration(&text(silence)));
        self.agents.silence = silence.transpose().map_err(wrong)?.or(self.agents.silence);
        check_agents(&file.backends, &file.prices).map_err(wrong)?;
        self.agents.backends.extend(file.backends);
        self.agents.prices.extend(file.prices);
        self.agents.mcp.extend(file.mcp);
        self.allow.extend(file.allow);
        self.read.extend(file.read);
        self.copy.extend(file.copy);
        self.setup = file.setup.or(self.setup.take());
        Ok(())
    }
}

pub fn workers(env: &Env) -> Result<Workers, Error> {
    Ok(read(&env.config.join("config.toml"))?.workers.unwrap_or_default())
}

fn check_agents(
    backends: &BTreeMap<String, Tuning>,
    prices: &BTreeMap<String, Price>,
) -> Result<(), String> {
    for (name, tuning) in backends {
        if !NAMES.contains(&name.as_str()) {
            return Err(unknown("back end", name, NAMES));
        }
        if let Some(key) = tuning.stray_key(name) {
            return Err(format!("the back end `{name}` takes no `{key}`"));
        }
    }
    match prices.iter().find(|(_, price)| !price.is_sound()) {
        Some((model, _)) => Err(format!("each price of `{model}` must be a number from 0 up")),
        None => Ok(()),
    }
}

fn read(path: &Path) -> Result<File, Error> {
    let wrong = |error: &dyn std::fmt::Display| {
        Error::usage(format!("cannot read {}: {error}", path.display()))
    };
    match read_text(path) {
        Ok(text) => toml::from_str(&text).map_err(|error| {
            wrong(&format!(
                "{}{}",
                error.to_string().trim_end(),
                kapell_base::text::pasting_fault(&text)
            ))
        }),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(File::default()),
        Err(error) => Err(wrong(&error)),
    }
}

/// The text of a TOML file, which takes forty times its size to parse.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    kapell_base::text::decode(&kapell_base::text::bytes(path, 1 << 20)?)
}

fn from_environment(env: &Env) -> Result<File, Error> {
    let var = |name: &str| env.var(name).map(str::to_owned);
    let jobs = var("KAPELL_JOBS")
        .map(|jobs| jobs.parse())
        .transpose()
        .map_err(|_| Error::usage("KAPELL_JOBS must be a whole number"))?;
    Ok(File {
        backend: var("KAPELL_BACKEND"),
        model: var("KAPELL_MODEL"),
        jobs,
        budget: var("KAPELL_BUDGET").map(Into::into),
        timeout: var("KAPELL_TIMEOUT").map(Into::into),
        sandbox: var("KAPELL_SANDBOX"),
        silence: var("KAPELL_SILENCE").map(Into::into),
        ..File::default()
    })
}
