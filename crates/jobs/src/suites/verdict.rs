//! Which suites judge a change, and what their runs come to.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use kapell_engine::Hash;
use kapell_runtime::library::{Context, Library};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Suite;
use crate::patch;

/// Of a failing run's output, in a prompt. An agent that needs more can run the command.
const MOST_OUTPUT_BYTES: usize = 40_000;

/// Times, addresses, line numbers and temporary names: what differs between two runs of one failure.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d+\.\d+|\d+ ?m?s\b|0x[0-9a-f]+|(:|line )\d+|/tmp/\S+").expect("a valid pattern")
});

static CLUTTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\x1b\[[0-9;]*m|(file://)?/[^\s'"(]*/runs/[0-9a-f]+/trees/\d+/w/[^\s'"/]+/"#)
        .expect("a valid pattern")
});
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\W*(ERROR|FAIL|FAILED|not ok|[Ee]rror|\w+Error|Exception)\b.*\w|^\s*[✖✕●×] ")
        .expect("a valid pattern")
});

#[derive(Deserialize, JsonSchema)]
struct Change {
    suites: Vec<Suite>,
    patch: String,
    /// Also run the suites that the patch does not concern.
    all: bool,
}

#[derive(Serialize, JsonSchema)]
struct Chosen {
    runs: Vec<Run>,
    untested: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Run {
    suite: Suite,
    /// It must pass. One that was red before, and that the change does not touch, is only reported.
    required: bool,
    /// The change touches a file that may hold the script behind its command.
    rescripted: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Files {
    suites: Vec<Suite>,
    files: Vec<String>,
}

/// What a `run` step gives.
#[derive(Deserialize, JsonSchema)]
pub struct Ran {
    pub ok: bool,
    error: Option<String>,
    pub code: Option<i64>,
    stdout: Option<String>,
    stderr: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Runs {
    runs: Vec<Run>,
    ran: Vec<Ran>,
    untested: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub name: String,
    pub command: String,
    pub passed: bool,
    pub code: Option<i64>,
    pub required: bool,
    pub was_green: Option<bool>,
    /// Empty when it passed.
    pub output: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// Every required suite passed.
    pub green: bool,
    pub results: Vec<Outcome>,
    /// The same for two runs that fail in the same way.
    pub fingerprint: String,
    /// Those that ran, each knowing how it did at the baseline.
    pub suites: Vec<Suite>,
    /// The changed files that no suite covers. Green says nothing of them.
    pub untested: Vec<String>,
}

pub fn register(library: &mut Library) {
    library.add_function("tests.choose", |_, change| Ok(choose(change)));
    library.add_function("tests.verdict", |context, runs| Ok(judge(context, runs)));
    library.add_function("tests.uncovered", |_, Files { suites, files }| {
        Ok(uncovered(&suites, files))
    });
}

/// The suites nearest above `path`.
pub fn owners<'a>(suites: &'a [Suite], path: &'a str) -> impl Iterator<Item = &'a Suite> {
    let around = move || suites.iter().filter(move |it| Path::new(path).starts_with(&it.covers));
    let nearest = around().map(|suite| suite.covers.len()).max();
    around().filter(move |suite| Some(suite.covers.len()) == nearest)
}

/// Those of `files` that lie in no suite's folder, but for prose and pictures.
fn uncovered(suites: &[Suite], mut files: Vec<String>) -> Vec<String> {
    const INERT: [&str; 8] = ["md", "rst", "adoc", "png", "jpg", "jpeg", "gif", "svg"];
    let is_inert = |path: &str| path.rsplit_once('.').is_some_and(|(_, end)| INERT.contains(&end));
    files.retain(|path| !is_inert(path) && owners(suites, path).next().is_none());
    files.sort();
    files.dedup();
    files
}

fn choose(Change { suites, patch, all }: Change) -> Chosen {
    let (mut touched, mut all) = (BTreeSet::new(), all);
    let files: Vec<String> = patch::files(&patch).into_iter().map(|file| file.path).collect();
    let rescripted = files.iter().map(Path::new).any(|file| {
        file.extension().is_none_or(|it| it == "sh")
            || file.ends_with("package.json")
            || super::script::MANAGER_SETTINGS.iter().any(|name| file.ends_with(name))
    });
    for path in &files {
        let names: Vec<String> = owners(&suites, path).map(|it| it.name.clone()).collect();
        // Anything may rely on a file that lies outside every suite.
        all |= names.is_empty();
        touched.extend(names);
    }
    let untested = uncovered(&suites, files);
    let run = |suite: Suite| {
        let is_touched = touched.contains(&suite.name);
        let required = is_touched || suite.was_green != Some(false);
        (all || is_touched || touched.is_empty()).then_some(Run { suite, required, rescripted })
    };
    let mut runs: Vec<Run> = suites.into_iter().filter_map(run).collect();
    // Green must mean that something passed.
    if !runs.iter().any(|run| run.required) {
        runs.iter_mut().for_each(|run| run.required = true);
    }
    Chosen { runs, untested }
}

fn judge(context: &dyn Context, Runs { runs, ran, untested }: Runs) -> Verdict {
    let mut ran: Vec<Ran> = ran.into_iter().map(Ran::tidied).collect();
    for (run, ran) in runs.iter().zip(&mut ran).filter(|(run, ran)| run.rescripted && ran.ok) {
        let Ok(root) = context.tree(None) else { continue };
        let emptied = || run.suite.emptied(&context.original_tree(None).ok()?, &root);
        if let Some(reason) = run.suite.masking(&root).or_else(emptied) {
            (ran.ok, ran.error) = (false, Some(format!("{}: {reason}", super::UNSAFE)));
        }
    }
    let outcome = |(Run { suite, required, .. }, ran): (&Run, &Ran)| Outcome {
        name: suite.name.clone(),
        command: suite.command.clone(),
        passed: ran.ok,
        code: ran.code,
        required: *required,
        was_green: suite.was_green,
        output: if ran.ok { String::new() } else { ran.output() },
    };
    let results: Vec<Outcome> = runs.iter().zip(&ran).map(outcome).collect();
    let red = || results.iter().filter(|it| it.required && !it.passed);
    let at_baseline = red().filter(|it| it.was_green.is_none());
    let named: Vec<_> = at_baseline.map(|it| format!("{} (`{}`)", it.name, it.command)).collect();
    if !named.is_empty() {
        let causes = runs.iter().zip(&ran).filter_map(|(run, ran)| {
            let cause = ran.outside_cause().or_else(|| ran.first_complaint()).filter(|_| !ran.ok);
            Some(format!("\n{}: {:.300}", run.suite.name, cause?))
        });
        let (named, causes) = (named.join(", "), String::from_iter(causes));
        context.notice(format!("the tests are already red, before any change: {named}{causes}"));
    }
    let lines = red().flat_map(|it| it.output.lines()).map(|line| NOISE.replace_all(line, ""));
    let noted = |(run, ran): (Run, &Ran)| Suite {
        was_green: run.suite.was_green.or(Some(ran.ok)),
        ..run.suite
    };
    Verdict {
        green: results.len() == runs.len() && red().next().is_none(),
        fingerprint: Hash::of(String::from_iter(lines.collect::<BTreeSet<_>>())).to_string(),
        suites: runs.into_iter().zip(&ran).map(noted).collect(),
        results,
        untested,
    }
}

impl Ran {
    pub fn said(&self) -> String {
        [&self.stdout, &self.stderr].map(|it| it.as_deref().unwrap_or_default()).concat()
    }

    /// The line that most likely says why it failed.
    fn first_complaint(&self) -> Option<&str> {
        let mut lines =
            [&self.stdout, &self.stderr].into_iter().flatten().flat_map(|it| it.lines());
        let complaint = lines.clone().find(|line| COMPLAINT.is_match(line));
        complaint.or_else(|| lines.rfind(|line| !line.trim().is_empty())).map(str::trim)
    }

    /// Without colours, which some tools use even in a pipe, and without the way to the worktree, which
    /// means nothing to a person or to an agent in another tree.
    pub fn tidied(mut self) -> Self {
        for text in [&mut self.stdout, &mut self.stderr, &mut self.error].into_iter().flatten() {
            *text = CLUTTER.replace_all(text, "").into_owned();
        }
        self
    }

    /// How it ended, then what the sandbox denied. The rest of the error repeats its last lines.
    fn remarks(&self) -> Vec<&str> {
        let (said, mut lines) = (self.said(), self.error.iter().flat_map(|error| error.lines()));
        lines.next().into_iter().chain(lines.filter(|line| !said.contains(line))).collect()
    }

    pub fn output(&self) -> String {
        format!("{}\n{}", clipped(&self.said()).trim_end(), self.remarks().join("\n")).trim().into()
    }

    /// Why it failed, if that is the sandbox or a missing program, which no change to the code would mend.
    pub fn outside_cause(&self) -> Option<&str> {
        let not_started = self.stderr.as_deref().filter(|_| matches!(self.code, Some(126 | 127)));
        self.remarks().get(1).copied().or_else(|| not_started?.trim().lines().last())
    }
}

/// The start and the end of a long text, and a line that says how much is between them.
fn clipped(text: &str) -> String {
    if text.len() <= MOST_OUTPUT_BYTES {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(MOST_OUTPUT_BYTES / 4);
    let tail = text.ceil_char_boundary(text.len() - MOST_OUTPUT_BYTES * 3 / 4);
    let gap = format!("[{} bytes are left out here; run the command to see them]", tail - head);
    format!("{}\n{gap}\n{}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suites that run for a change to `path`, with `!` after those that must pass.
    fn chosen(baseline: &[(&str, bool)], path: &str, all: bool) -> String {
        let suite = |&(name, green): &(&str, bool)| Suite {
            name: name.into(),
            repo: None,
            dir: String::new(),
            covers: name.into(),
            command: String::new(),
            was_green: Some(green),
        };
        let (suites, patch) =
            (baseline.iter().map(suite).collect(), format!("diff --git a/{path} b/{path}\n"));
        let runs = choose(Change { suites, patch, all }).runs.into_iter();
        let names = runs.map(|run| run.suite.name + if run.required { "!" } else { "" });
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_a_red_suite_that_the_change_leaves_alone_may_stay_red() {
        let baseline = [("api", false), ("api2", false), ("web", true)];
        assert_eq!(chosen(&baseline, "api/a.js", false), "api!");
        assert_eq!(chosen(&baseline, "api/a.js", true), "api! api2 web!");
        assert_eq!(chosen(&baseline, "lib/a.js", false), "api api2 web!");
        assert_eq!(chosen(&baseline[..2], "lib/a.js", false), "api! api2!");
    }

    #[test]
    fn long_output_says_what_it_leaves_out() {
        let clipped = clipped(&format!("first{}last", "é".repeat(MOST_OUTPUT_BYTES)));
        assert!(clipped.starts_with("first") && clipped.ends_with("last"));
        assert!(clipped.contains("bytes are left out"));
    }
}
