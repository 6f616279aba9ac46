//! The file given to `--webhooks`. It is never looked for, so no repository can turn webhooks on.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use kapell_engine::parse_duration;
use serde::Deserialize;

use super::service::Service;
use super::{github, jira, plain};
use crate::runs::Options;
use crate::{Env, Error};

const VERSION: u32 = 1;
const MOST_JOBS: usize = 32;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: u32,
    listen: SocketAddr,
    jobs: usize,
    agents: bool,
    backend: Option<String>,
    model: Option<String>,
    budget: Option<String>,
    timeout: String,
    #[serde(rename = "ref")]
    git_ref: Option<String>,
    github: Option<github::Settings>,
    jira: Option<jira::Settings>,
    plain: Option<plain::Settings>,
}

impl Default for File {
    fn default() -> Self {
        Self {
            version: VERSION,
            listen: (Ipv4Addr::LOCALHOST, 7421).into(),
            jobs: 2,
            agents: true,
            backend: None,
            model: None,
            budget: None,
            timeout: "30m".to_owned(),
            git_ref: None,
            github: None,
            jira: None,
            plain: None,
        }
    }
}

pub struct Config {
    pub listen: SocketAddr,
    pub jobs: usize,
    pub agents: bool,
    pub options: Options,
    pub services: BTreeMap<&'static str, Box<dyn Service>>,
}

impl Config {
    pub fn read(env: &Env, path: &Path) -> Result<Self, Error> {
        let text = crate::settings::read_text(&env.dir.join(path)).map_err(Error::usage);
        text.and_then(|text| Self::parse(env, &text)).map_err(|error| Error {
            message: format!("cannot use {}: {}", path.display(), error.message.trim_end()),
            ..error
        })
    }

    fn parse(env: &Env, text: &str) -> Result<Self, Error> {
        let file: File = toml::from_str(text).map_err(Error::usage)?;
        if file.version != VERSION {
            return Err(Error::usage(format!("version {} needs a newer kapell", file.version)));
        }
        if !(1..=MOST_JOBS).contains(&file.jobs) {
            return Err(Error::usage(format!("`jobs` must be from 1 to {MOST_JOBS}")));
        }
        let options = Options {
            backend: file.backend,
            model: file.model,
            budget: file.budget.map(|budget| budget.parse()).transpose().map_err(Error::usage)?,
            timeout_seconds: Some(
                parse_duration(&file.timeout).map_err(Error::usage)?.as_secs_f64(),
            ),
            git_ref: file.git_ref,
            full_sandbox: true,
            ..Options::default()
        };
        let mut services = BTreeMap::<_, Box<dyn Service>>::new();
        if let Some(settings) = file.github {
            services.insert("github", Box::new(github::GitHub::new(env, settings)?));
        }
        if let Some(settings) = file.jira {
            services.insert("jira", Box::new(jira::Jira::new(env, settings)?));
        }
        if let Some(settings) = file.plain {
            services.insert("plain", Box::new(plain::Plain::new(env, settings)?));
        }
        if services.is_empty() {
            return Err(Error::usage("it sets up no webhook")
                .hint("add a [github], [jira] or [plain] table"));
        }
        Ok(Self { listen: file.listen, jobs: file.jobs, agents: file.agents, options, services })
    }
}

/// There is no way to let everyone start a run.
pub fn require_triggers(table: &str, authors: &[String], labels: &[String]) -> Result<(), Error> {
    if authors.is_empty() && labels.is_empty() {
        return Err(Error::usage(format!("[{table}] has neither `authors` nor `labels`"))
            .hint("list the people whose tickets are triaged, or the labels that ask for it"));
    }
    Ok(())
}
