//! Markdown protocols: finding one, having it compiled once, and running what was approved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kapell_engine::{Found, Problem, Problems, Resource, unknown};
use kapell_jobs::protocols::{Protocol, join_words};
use kapell_runtime::Run;
use kapell_runtime::catalog::{BUILT_IN, Finder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::project::Project;
use crate::runs::{Conclusion, Errand, Options, Start, prepare};
use crate::{Env, Error, files};

/// What is done with the workflow once a person has approved it.
#[derive(Serialize, Deserialize)]
pub struct Compilation {
    cache: PathBuf,
    save: Option<PathBuf>,
    then: Option<Launch>,
}

/// The run that was asked for.
#[derive(Serialize, Deserialize)]
struct Launch {
    dir: PathBuf,
    text: Option<String>,
    typed: Vec<(String, String)>,
    options: Options,
}

pub enum Compiled {
    /// The workflow that was approved earlier.
    Approved(String),
    /// The run that compiles it.
    Start(Box<Start>),
}

pub(crate) struct Source {
    pub protocol: Protocol,
    pub warnings: Vec<Problem>,
    /// Exists only once a person has approved it.
    pub cache: PathBuf,
}

/// The protocol that `target` means, by name and file. A workflow of that name comes first.
pub(crate) fn locate(finder: &Finder, target: &str) -> Result<Option<(String, Found)>, Error> {
    let path = finder.folders.dir.join(target);
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md") || it == "markdown") {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // Its text goes to a model, so in a workspace it must not be a link to something else.
        let is_own = !path.starts_with(&finder.folders.project) || !path.is_symlink();
        return Ok(Some((name, finder.read(target, is_own).map_err(Error::usage)?)));
    }
    if path.is_file() || target.starts_with(BUILT_IN) || finder.is_built_in(target) {
        return Ok(None);
    }
    let is_workflow = finder.names(Resource::Workflow, "").iter().any(|name| name == target);
    if is_workflow { Ok(None) } else { by_name(finder, target) }
}

/// Takes `/team/review` and `team:review` too, as the clients write them.
fn by_name(finder: &Finder, target: &str) -> Result<Option<(String, Found)>, Error> {
    let name = target.trim_start_matches('/').replace(':', "/");
    let file = match commands(finder).remove(&name) {
        Some((path, trusted)) => finder.read(&path, trusted).map(Some),
        None => finder.configured("command", &name),
    };
    Ok(file.map_err(Error::usage)?.map(|file| (name, file)))
}

/// The path of each command, and whether it is the user's own.
fn commands(finder: &Finder) -> BTreeMap<String, (String, bool)> {
    let mut commands = BTreeMap::new();
    for shelf in finder.folders_named(
        &[".opencode/commands", ".opencode/command", ".claude/commands"],
        &[".config/opencode/commands", ".config/opencode/command", ".claude/commands"],
    ) {
        for file in finder.files_on(&shelf) {
            if let Some(name) = file.strip_suffix(".md") {
                commands
                    .entry(name.to_owned())
                    .or_insert((format!("{}{file}", shelf.folder), shelf.trusted));
            }
        }
    }
    commands
}

impl Source {
    pub(crate) fn read(
        env: &Env,
        finder: &Finder,
        name: &str,
        file: &Found,
    ) -> Result<Self, Problems> {
        let (protocol, warnings) = Protocol::read(name, file, finder)?;
        let cache = env.home.join(format!("protocols/{:.32}.yaml", protocol.hash()));
        Ok(Self { protocol, warnings, cache })
    }

    fn compile(self, finder: &Finder, save: Option<PathBuf>, then: Option<Launch>) -> Start {
        let skills = self.protocol.skills.iter().filter_map(|name| {
            let file = finder.find(Resource::Skill, name, &self.cache.to_string_lossy()).ok()?;
            Some(json!({ "name": name, "text": file.text }))
        });
        let inputs = [
            ("name", json!(self.protocol.name)),
            ("protocol", json!(self.protocol)),
            ("skills", skills.collect()),
        ];
        Start {
            warnings: self.warnings.iter().map(ToString::to_string).collect(),
            errand: Some(Errand::Protocol(Box::new(Compilation { cache: self.cache, save, then }))),
            ..Start::of("compile-protocol", inputs)
        }
    }
}

/// For a protocol, gives the run of its approved workflow, or else the run that compiles it first.
pub(crate) fn resolve(env: &Env, finder: &Finder, mut start: Start) -> Result<Start, Error> {
    let Some((name, file)) = locate(finder, &start.workflow)? else { return Ok(start) };
    let source = Source::read(env, finder, &name, &file).map_err(Error::usage)?;
    if source.protocol.words > 0 && start.words.len() > 1 {
        start.text = Some(join_words(&start.words));
    }
    let options = Options {
        model: start.options.model.clone().or(source.protocol.model.clone()),
        ..start.options.clone()
    };
    if source.cache.is_file() {
        return Ok(Start { workflow: source.cache.display().to_string(), options, ..start });
    }
    if start.stubs.is_some() {
        return Err(Error::usage(format!("`{name}` has no approved workflow to stub yet"))
            .hint(format!("make one with `kapell compile {}`", start.workflow)));
    }
    if let Some((input, _)) = start.typed.iter().find(|(input, _)| input != "arguments") {
        return Err(Error::usage(unknown("input", input, ["arguments"])));
    }
    let text =
        start.text.or(start.inputs.get("arguments").and_then(|it| it.as_str()).map(str::to_owned));
    let launch = Launch { dir: env.dir.clone(), text, typed: start.typed, options };
    Ok(Start { options: start.options, ..source.compile(finder, None, Some(launch)) })
}

/// `compile`. With `again`, an approved workflow is made anew.
pub fn compile(
    env: &Env,
    target: &str,
    save: Option<&Path>,
    again: bool,
) -> Result<Compiled, Error> {
    let project = Project::open(env)?;
    let finder = project.finder();
    let found =
        locate(&finder, target)?.map_or_else(|| by_name(&finder, target), |it| Ok(Some(it)))?;
    let (name, file) = found.ok_or_else(|| {
        let names = commands(&finder).into_keys().chain(finder.configured_names("command"));
        Error::usage(unknown("protocol", target, names))
            .hint("give a Markdown file, or the name of a command")
    })?;
    let source = Source::read(env, &finder, &name, &file).map_err(Error::usage)?;
    let approved = kapell_base::text::read(&source.cache).ok().filter(|_| !again);
    let save = save.map(|path| env.dir.join(path));
    if let Some(path) = save
        .as_ref()
        .filter(|it| it.symlink_metadata().is_ok() && kapell_base::text::read(it).ok() != approved)
    {
        return Err(Error::usage(format!("{} exists, and may hold your edits", path.display()))
            .hint("remove it, or name another file"));
    }
    match approved {
        Some(text) => save
            .map_or(Ok(()), |path| files::replace(&path, &text))
            .map(|()| Compiled::Approved(text)),
        None => Ok(Compiled::Start(Box::new(source.compile(&finder, save, None)))),
    }
}

impl Compilation {
    pub(crate) fn finish(
        &self,
        env: &Env,
        run: &Conclusion,
        tell: &mut dyn FnMut(&str),
    ) -> Result<Option<Run>, Error> {
        let workflow = run.result["workflow"].as_str().unwrap_or_default();
        if let Some(path) = &self.save {
            files::replace(path, workflow)?;
            tell(&format!("wrote {}", path.display()));
        }
        // A stub stands in for no person.
        if !run.result["sha256"].is_string() {
            return Ok(None);
        }
        files::replace(&self.cache, workflow)?;
        let Some(Launch { dir, text, typed, options }) = &self.then else { return Ok(None) };
        let start = Start {
            workflow: self.cache.display().to_string(),
            text: text.clone(),
            typed: typed.clone(),
            options: options.clone(),
            ..Start::default()
        };
        prepare(&Env { dir: dir.clone(), ..env.clone() }, start)?.begin().map(Some)
    }
}
