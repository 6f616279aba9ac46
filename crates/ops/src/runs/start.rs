//! `run`, and the start of every other job.

use kapell_engine::Program;
use kapell_engine::evaluate::reachable;
use kapell_engine::program::{Input, Inputs};
use kapell_engine::shape::Shape;
use kapell_runtime::catalog::Loaded;
use kapell_runtime::library::Library;
use kapell_runtime::options::Options;
use kapell_runtime::stubs::Stubs;
use kapell_runtime::trees::Layout;
use kapell_runtime::{Begin, Run};
use serde_json::{Map, Value};

use super::{Errand, Wanted, find};
use crate::project::{Project, repo_names};
use crate::workflows::Outline;
use crate::{Env, Error, cluster};

#[derive(Default)]
pub struct Start {
    /// A file, or the name of a workflow or a protocol.
    pub workflow: String,
    /// Goes to the first text input that has no value.
    pub text: Option<String>,
    /// The arguments that `text` was joined from, for a protocol's `$1` and `$2`.
    pub words: Vec<String>,
    pub inputs: Map<String, Value>,
    /// Inputs as a person typed them, to be read by their declared types.
    pub typed: Vec<(String, String)>,
    pub options: Options,
    /// A file of step results to use instead of a model.
    pub stubs: Option<String>,
    /// An earlier run, whose conversations and snapshots this one takes over.
    pub continues: Option<String>,
    /// It also starts from the changes of that run.
    pub builds_on: bool,
    pub errand: Option<Errand>,
    pub warnings: Vec<String>,
    /// For a job that has already opened what its functions need.
    pub library: Option<Library>,
}

impl Start {
    pub(crate) fn of(
        workflow: &str,
        inputs: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Self {
        let inputs = inputs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { workflow: workflow.to_owned(), inputs, ..Self::default() }
    }
}

/// A checked run that has not begun.
pub struct Prepared {
    project: Project,
    begin: Begin,
    builds_on: bool,
    errand: Option<Errand>,
    pub warnings: Vec<String>,
}

pub fn prepare(env: &Env, mut start: Start) -> Result<Prepared, Error> {
    let project = match start.library.take() {
        Some(library) => Project::with_library(env, library)?,
        None => Project::open(env)?,
    };
    let mut project = project.sending_to(cluster::configured(env)?);
    let finder = project.finder();
    let start = crate::protocols::resolve(env, &finder, start)?;
    let workflow = finder.load(&start.workflow)?;
    let inputs = gather(&workflow, start.inputs, start.typed, start.text)?;
    let stubs =
        start.stubs.map(|path| finder.read(&path, true).map_err(Error::usage)).transpose()?;
    let stubs = stubs.map(|file| Stubs::parse(&file, &workflow.program)).transpose()?;
    let options = Options { stubs, ..start.options }.over(project.options.clone());
    let continues = start.continues.map(|run| find(env, Some(&run), Wanted::Latest)).transpose()?;
    continues.iter().try_for_each(|earlier| cluster::fetch_whole(env, earlier))?;
    let mut warnings = std::mem::take(&mut project.warnings);
    warnings.extend(start.warnings);
    warnings.extend(workflow.program.warnings.iter().map(ToString::to_string));
    if project.layout.repos.is_empty() && env.user_home.canonicalize().is_ok_and(|it| it == env.dir)
    {
        let warning = "this is your home folder, whose files no step is given; to work on some, run kapell in their folder";
        warnings.push(warning.to_owned());
    }
    let layout = crate::at_ref::layout(env, &project, &options)?;
    verify_repos(&workflow.program, &inputs, &layout)?;
    let begin =
        Begin { workflow, inputs, folders: project.folders.clone(), layout, options, continues };
    Ok(Prepared { project, begin, builds_on: start.builds_on, errand: start.errand, warnings })
}

impl Prepared {
    /// What the run would do.
    pub fn outline(&self) -> Outline {
        Outline::of(&self.begin.workflow.program, &self.begin.inputs.clone().into())
    }

    pub fn begin(self) -> Result<Run, Error> {
        let earlier = self.begin.continues.clone().filter(|_| self.builds_on);
        let run = Run::begin(self.project.machine, self.begin)?;
        self.errand.iter().try_for_each(|errand| errand.leave(&run.folder))?;
        earlier.iter().try_for_each(|earlier| run.build_on(earlier))?;
        Ok(run)
    }
}

/// Whether agents can run: a back end was asked for or is installed, or workers will see to it.
pub fn has_backend(env: &Env, options: &Options) -> Result<bool, Error> {
    let project = Project::open(env)?;
    Ok(options.backend.is_some()
        || project.options.backend.is_some()
        || cluster::configured(env)?.is_some()
        || project.machine.installed_backend().is_some())
}

/// A misspelt `repo` would otherwise fail only when its step is reached.
fn verify_repos(
    program: &Program,
    inputs: &Map<String, Value>,
    layout: &Layout,
) -> Result<(), Error> {
    let misspelt: Vec<_> = program.unknown_repos(&repo_names(layout)).collect();
    // Few workflows have one, so most are spared the walk.
    if misspelt.is_empty() {
        return Ok(());
    }
    let reached = reachable(program, &inputs.clone().into());
    let first = misspelt.into_iter().find(|(node, _)| reached.contains(node));
    first.map_or(Ok(()), |(_, problem)| Err(Error::usage(problem)))
}

fn gather(
    workflow: &Loaded,
    mut inputs: Map<String, Value>,
    typed: Vec<(String, String)>,
    text: Option<String>,
) -> Result<Map<String, Value>, Error> {
    let declared = workflow.program.inputs();
    for (name, value) in typed {
        let value = read_as(declared.get(&name).map_err(Error::usage)?, value)?;
        if inputs.insert(name.clone(), value).is_some() {
            return Err(Error::usage(format!("the input `{name}` is given twice")));
        }
    }
    if let Some(text) = text {
        let input = text_input(declared, &inputs).ok_or_else(|| {
            Error::usage(format!("`{}` has no text input left for TEXT", workflow.program.name))
                .hint("set inputs with --input NAME=VALUE")
        })?;
        if input.is_required() && text.trim().is_empty() {
            return Err(Error::usage(format!("the text for `{}` is blank", input.name))
                .hint("give it as an argument, or as `-` and on standard input"));
        }
        inputs.insert(input.name.clone(), text.into());
    }
    match declared
        .complete(inputs)
        .map_err(|faults| Error::usage(faults).hint("set inputs with --input NAME=VALUE"))?
    {
        Value::Object(inputs) => Ok(inputs),
        _ => Ok(Map::new()),
    }
}

fn text_input<'a>(declared: &'a Inputs, given: &Map<String, Value>) -> Option<&'a Input> {
    let open = declared
        .0
        .iter()
        .filter(|input| *input.shape.bare() == Shape::String && !given.contains_key(&input.name));
    open.min_by_key(|input| !input.is_required())
}

fn read_as(input: &Input, text: String) -> Result<Value, Error> {
    if matches!(input.shape.bare(), Shape::String | Shape::Choice(_)) {
        return Ok(text.into());
    }
    kapell_engine::yaml::parse(&input.name, &text).map_err(|problem| {
        Error::usage(format!(
            "the input `{}` must be {}, as JSON or YAML: {}",
            input.name, input.shape, problem.message
        ))
    })
}
