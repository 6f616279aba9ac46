//! A workspace's test commands: finding them, choosing those that a change concerns, and reading their results.

mod detect;
mod script;
mod shell;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kapell_runtime::library::{CallError, Context, Library};
use kapell_runtime::trees::{Layout, Repo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Refusal;
pub use verdict::{Outcome, Ran, Verdict, owners};

const UNRESOLVED: &str = "ORCH_TEST_COMMAND_UNRESOLVED";
const UNSAFE: &str = "ORCH_TEST_COMMAND_UNSAFE";
const GIVE_ONE: &str = "give one with --test CMD or --test REPO=CMD, or as `test` in kapell.toml";

/// What the user has said about tests.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wishes {
    /// Each `CMD` or `REPO=CMD`.
    pub test: Vec<String>,
    /// The repositories to work on. None means all.
    pub repos: Vec<String>,
    /// Where the user stood, from the workspace's root.
    pub folder: String,
    /// Having no test command is no error.
    pub optional: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suite {
    pub name: String,
    /// None for the whole workspace.
    pub repo: Option<String>,
    /// Where the command runs, inside `repo`.
    pub dir: String,
    /// The folder that it tests, from the workspace's root. Empty for the root.
    pub covers: String,
    pub command: String,
    /// None until the baseline has run.
    pub was_green: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Find {
    /// What the command found before the run, where it could also see ignored files such as `.venv`.
    found: Option<Found>,
    #[serde(flatten)]
    wishes: Wishes,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub suites: Vec<Suite>,
    /// Repositories that have no test command.
    pub untested: Vec<String>,
    /// The folders of the repositories to work on, as globs for `write`.
    pub write: Vec<String>,
}

/// `test` in kapell.toml. A blank command in the table turns a repository's tests off.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a command, or a table of commands by repository")]
enum Setting {
    Whole(String),
    Each(BTreeMap<String, String>),
}

pub(crate) fn register(library: &mut Library) {
    library.add_function("tests.find", |context, Find { found, wishes }| match found {
        Some(found) => Ok(found),
        None => find(&snapshot(context)?, &wishes).map_err(Refusal::failure),
    });
    library.add_type::<Found>("tests.Found", |_, _| Ok(Default::default()));
    library.add_type::<Suite>("tests.Suite", |_, _| Ok(Default::default()));
    verdict::register(library);
}

/// The workspace as the run's snapshot has it. A step may run where the user's own files are not.
pub(crate) fn snapshot(context: &dyn Context) -> Result<Layout, CallError> {
    let (layout, root) = (context.layout(), context.original_tree(None)?);
    let moved = |repo: &Repo| {
        let dir = root.join(folder_of(&layout, repo)).canonicalize().ok()?;
        let git_root = (repo.git_root.as_ref() == Some(&repo.dir)).then(|| dir.clone());
        Some(Repo { name: repo.name.clone(), dir, git_root })
    };
    Ok(Layout { repos: layout.repos.iter().filter_map(moved).collect(), root })
}

/// The way from the workspace's root to `repo`, with no `/` at its end.
pub fn folder_of(layout: &Layout, repo: &Repo) -> String {
    let up = layout.root.ancestors().enumerate();
    let mut ways = up.filter_map(|(ups, above)| Some((ups, repo.dir.strip_prefix(above).ok()?)));
    let (ups, down) = ways.next().unwrap_or((0, Path::new("")));
    format!("{}{}", "../".repeat(ups), down.display()).trim_end_matches('/').to_owned()
}

pub fn find(layout: &Layout, wishes: &Wishes) -> Result<Found, Refusal> {
    let named = |name: &str| {
        layout.repos.iter().find(|repo| repo.name == name).ok_or_else(|| {
            let known = layout.repos.iter().map(|repo| &repo.name);
            Refusal::new(UNRESOLVED, kapell_engine::unknown("repository", name, known), GIVE_ONE)
        })
    };
    let mut chosen: Vec<&Repo> = layout.repos.iter().collect();
    wishes.repos.iter().try_for_each(|name| named(name).map(drop))?;
    chosen.retain(|repo| wishes.repos.is_empty() || wishes.repos.contains(&repo.name));

    let (mut whole, mut each) = (None, BTreeMap::new());
    match setting(&layout.root)? {
        Some(Setting::Whole(command)) => whole = Some((checked(&command, "kapell.toml")?, "")),
        Some(Setting::Each(commands)) => {
            for (name, command) in commands {
                let is_off = command.trim().is_empty();
                let command = (!is_off).then(|| checked(&command, "kapell.toml")).transpose()?;
                each.insert(&*named(&name)?.name, command);
            }
        }
        None => {}
    }
    // `CI=1 make test` is a command, and `api=make test` is one for a repository.
    let is_variable = |name: &str| name.contains(' ') || !name.chars().any(char::is_lowercase);
    let (for_one, for_all): (Vec<_>, Vec<_>) = (wishes.test.iter())
        .map(|text| match text.split_once('=') {
            Some((name, rest)) if named(name).is_ok() || !is_variable(name) => (Some(name), rest),
            _ => (None, &**text),
        })
        .partition(|(name, _)| name.is_some());
    match for_all[..] {
        [] => {}
        [(_, command)] if wishes.repos.is_empty() => {
            (whole, each) = (Some((checked(command, "--test")?, &*wishes.folder)), BTreeMap::new());
        }
        [(_, command)] => {
            let command = Some(checked(command, "--test")?);
            (whole, each) = (None, chosen.iter().map(|it| (&*it.name, command.clone())).collect());
        }
        _ => {
            let hint = "name the repository of each, as in --test REPO=CMD";
            return Err(Refusal::new(UNRESOLVED, "--test gives several commands for all", hint));
        }
    }
    for (name, command) in for_one {
        let command = (!command.trim().is_empty()).then(|| checked(command, "--test"));
        each.insert(&*named(name.unwrap_or_default())?.name, command.transpose()?);
    }

    let detects = whole.is_none();
    if layout.repos.is_empty() && detects {
        whole = detect::command(&layout.root, &layout.root).map(|command| (command, ""));
    }
    let (mut suites, mut untested) = (Vec::new(), Vec::new());
    for repo in &chosen {
        let detected = || detects.then(|| detect::command(&repo.dir, &layout.root)).flatten();
        match each.get(&*repo.name).cloned().unwrap_or_else(detected) {
            Some(command) => suites.push(Suite::of(layout, repo, command)),
            None if detects && repo.dir != layout.root => untested.push(*repo),
            None => {}
        }
    }
    // Services that have no command of their own may be tested from above.
    let is_covered = |suites: &[Suite]| suites.iter().any(|suite| suite.covers.is_empty());
    let top = layout.repos.iter().find(|repo| repo.dir == layout.root);
    if let Some(top) = top.filter(|_| !untested.is_empty() && !is_covered(&suites)) {
        let command = each.get(&*top.name).cloned();
        let command = command.unwrap_or_else(|| detect::command(&top.dir, &top.dir));
        suites.extend(command.map(|command| Suite::of(layout, top, command)));
    }
    suites.extend(whole.map(|(command, dir)| Suite {
        name: "the workspace".to_owned(),
        repo: None,
        dir: dir.to_owned(),
        covers: String::new(),
        command,
        was_green: None,
    }));
    if let Some(reason) = suites.iter().find_map(|suite| suite.masking(&layout.root)) {
        let hint =
            "mend that script, or name the test runner itself with --test CMD or --test REPO=CMD";
        return Err(Refusal::new(UNSAFE, reason, hint));
    }
    untested.retain(|_| !is_covered(&suites));
    let untested: Vec<String> = untested.iter().map(|repo| repo.name.clone()).collect();
    if suites.is_empty() && wishes.optional != Some(true) {
        let place = if untested.is_empty() { "this project".into() } else { untested.join(", ") };
        let reason = format!("no test command was found for {place}");
        return Err(Refusal::new(UNRESOLVED, reason, GIVE_ONE));
    }
    let folders = chosen.iter().map(|repo| folder_of(layout, repo));
    let folders = folders.filter(|folder| !wishes.repos.is_empty() || folder.starts_with(".."));
    let write = folders.chain(wishes.repos.is_empty().then(String::new));
    let write = write.map(|folder| if folder.is_empty() { "**".to_owned() } else { folder });
    Ok(Found { suites, untested, write: write.collect() })
}

impl Suite {
    fn of(layout: &Layout, repo: &Repo, command: String) -> Self {
        let (name, covers) = (repo.name.clone(), folder_of(layout, repo));
        Self {
            repo: Some(name.clone()),
            name,
            dir: String::new(),
            covers,
            command,
            was_green: None,
        }
    }

    fn folder(&self, root: &Path) -> PathBuf {
        root.join(&self.covers).join(&self.dir)
    }

    /// Why it tests nothing in the workspace at `after`, though it did in the one at `before`.
    fn emptied(&self, before: &Path, after: &Path) -> Option<String> {
        let Self { name, command, .. } = self;
        let gone = script::dropped(&self.folder(before), &self.folder(after), command)?;
        Some(format!("in {name}, `{command}` no longer runs the tests that {gone:?} ran"))
    }

    /// Why its exit status would not be that of its tests, in the workspace at `root`.
    fn masking(&self, root: &Path) -> Option<String> {
        let Self { name, command, .. } = self;
        let (script, text) = script::masking(&self.folder(root), root, command)?;
        Some(format!(
            "in {name}, `{command}` can pass when tests fail, because {script} is {text:?}"
        ))
    }
}

fn setting(root: &Path) -> Result<Option<Setting>, Refusal> {
    #[derive(Deserialize)]
    struct File {
        test: Option<Setting>,
    }
    let text = crate::files::small_text(&root.join("kapell.toml")).unwrap_or_default();
    toml::from_str::<File>(&text).map(|file| file.test).map_err(|error| {
        Refusal::new(UNRESOLVED, format!("`test` in kapell.toml: {}", error.message()), GIVE_ONE)
    })
}

/// The exit status is the verdict, and in a chain it may be that of another command.
fn checked(command: &str, source: &str) -> Result<String, Refusal> {
    let command = command.trim();
    if command.is_empty() || command.starts_with('#') {
        let reason = format!("the test command from {source} is blank");
        return Err(Refusal::new(UNRESOLVED, reason, GIVE_ONE));
    }
    let marks = [";", "&", "|", "`", "$(", "<", ">", "\n", "\r"];
    match marks.iter().find(|mark| command.contains(**mark)) {
        None => Ok(command.to_owned()),
        Some(mark) => Err(Refusal::new(
            UNSAFE,
            format!("the test command from {source}, {command:?}, holds {mark:?}"),
            "it must be one command, whose exit status is the verdict; put the rest in a script, and name that",
        )),
    }
}
