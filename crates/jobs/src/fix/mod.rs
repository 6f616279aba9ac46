//! `fix`: the gate that a solution must pass, and the verdict on an attempt. No model decides either.

mod answers;
mod repro;

use std::sync::LazyLock;

use kapell_runtime::library::{CallError, Context, Library, Review};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::patch;
use crate::suites::Outcome;
use crate::triage::{Checker, Evidence};
use answers::{Analysis, Solution, Solutions};

/// An analysis, its options, and those of them that are to be made.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub analysis: Analysis<Evidence>,
    pub options: Vec<Scored>,
    pub recommendation: String,
    pub chosen: Vec<Scored>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Scored {
    /// From 1.
    pub number: usize,
    #[serde(flatten)]
    pub solution: Solution,
    /// What keeps it from qualifying.
    pub shortfalls: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Gate {
    /// A person's choice, which needs no analysis and passes no gate.
    picked: Option<Diagnosis>,
    analysis: Option<Analysis>,
    solutions: Option<Solutions>,
    confidence: u8,
    soundness: u8,
}

/// One cycle, as the next analyst and the report get it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub diagnosis: Diagnosis,
    /// The fixer's own account.
    pub account: String,
    pub patch: String,
    pub resolved: bool,
    /// Why it is resolved or not, in a sentence or the verifier's words.
    pub reason: String,
    pub tests: Vec<Outcome>,
    /// What the reproduction printed, if it still failed.
    pub repro: Option<String>,
    /// An earlier attempt made the very same change.
    pub repeated: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Tried {
    diagnosis: Diagnosis,
    account: String,
    patch: String,
    tests: Option<Vec<Outcome>>,
    /// Its output, if it failed.
    repro: Option<String>,
    /// The verifier's verdict. There is none when a command had already shown the attempt to fail.
    resolved: Option<bool>,
    reason: Option<String>,
    earlier: Vec<Attempt>,
}

#[derive(Deserialize, JsonSchema)]
struct Patch {
    patch: String,
}

#[derive(Serialize, JsonSchema)]
struct Altered {
    files: Vec<String>,
}

pub(crate) fn register(library: &mut Library) {
    library.add_type("fix.Analysis", |context, it| Ok(answers::review_analysis(context, it)));
    library.add_type("fix.Solutions", |_, it| Ok(answers::review_solutions(it)));
    library
        .add_type("fix.Verification", |context, it| Ok(answers::review_verification(context, it)));
    library.add_type::<Diagnosis>("fix.Diagnosis", |_, _| Ok(Review::default()));
    library.add_type::<Attempt>("fix.Attempt", |_, _| Ok(Review::default()));
    library.add_function("fix.qualify", qualify);
    library.add_function("fix.reproduced", |context, tried| Ok(repro::read(context, tried)));
    library.add_function("fix.judge", |context, tried| Ok(judge(context, tried)));
    library.add_function("tests.altered", |_, Patch { patch }| Ok(altered_tests(&patch)));
}

fn qualify(context: &dyn Context, gate: Gate) -> Result<Diagnosis, CallError> {
    let (given, solutions) = match (gate.picked, gate.analysis.zip(gate.solutions)) {
        (Some(picked), _) => return Ok(picked),
        (None, Some(both)) => both,
        (None, None) => return Err(CallError::new("give `picked`, or `analysis` and `solutions`")),
    };
    let checker = Checker::of(context);
    let Analysis { problem, whys, root_cause, category, evidence, immediate_fix, systemic_fix } =
        checker.tagged("", &given);
    let evidence = checker.evidence("", &evidence);
    let score = |(index, solution): (usize, Solution)| {
        let under = |name, score, least| (score < least).then(|| format!("{name} under {least}"));
        let shortfalls = [
            (!solution.recommended).then(|| "not recommended".to_owned()),
            under("confidence", solution.confidence, gate.confidence),
            under("soundness", solution.soundness, gate.soundness),
        ];
        Scored {
            number: index + 1,
            solution,
            shortfalls: shortfalls.into_iter().flatten().collect(),
        }
    };
    let options: Vec<Scored> = solutions.options.into_iter().enumerate().map(score).collect();
    Ok(Diagnosis {
        analysis: Analysis {
            problem,
            whys,
            root_cause,
            category,
            evidence,
            immediate_fix,
            systemic_fix,
        },
        chosen: options.iter().filter(|option| option.shortfalls.is_empty()).cloned().collect(),
        recommendation: solutions.recommendation,
        options,
    })
}

fn judge(context: &dyn Context, tried: Tried) -> Attempt {
    let Tried { diagnosis, account, patch, tests, repro, resolved, reason, earlier } = tried;
    let tests = tests.unwrap_or_default();
    let red = tests.iter().filter(|suite| suite.required && !suite.passed);
    let red: Vec<&str> = red.map(|suite| &*suite.name).collect();
    let failure = match () {
        () if patch.is_empty() => Some("No file was changed.".to_owned()),
        () if repro.is_some() => Some("The reproduction still fails.".to_owned()),
        () if !red.is_empty() => Some(format!("The tests of {} fail.", red.join(" and "))),
        () => None,
    };
    let resolved = failure.is_none() && resolved == Some(true);
    let reason = failure.or(reason).unwrap_or_default();
    if !resolved {
        context.notice(format!("the attempt is reverted. {reason}"));
    }
    Attempt {
        resolved,
        reason,
        repeated: earlier.iter().any(|attempt| attempt.patch == patch),
        diagnosis,
        account,
        patch,
        tests,
        repro,
    }
}

/// The files in which a patch rewrites or removes a test, or changes how they are run.
/// Green tests prove less after that, so the one who checks the change is told.
fn altered_tests(patch: &str) -> Altered {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|[/_.-])((?i)tests?|specs?|conftest|repro\w*)[/_.-]|[a-z]Tests?\.")
            .expect("a valid pattern")
    });
    // In these, an added line is enough to turn tests off.
    static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|/)(\.(npm|yarn|mocha)rc|\.cargo/config|\.mvn/|bunfig\.|pytest\.ini|conftest\.py|(jest|vitest)\.config\.)")
            .expect("a valid pattern")
    });
    let alters = |file: &patch::FilePatch| {
        let is_test = TEST.is_match(&file.path) && !file.path.ends_with(".md");
        let is_command =
            |line: &str| line.trim().starts_with("\"test\"") || line.starts_with("test:");
        SETTINGS.is_match(&file.path)
            || file.removed_lines().any(|line| is_test || is_command(line))
    };
    Altered { files: patch::files(patch).into_iter().filter(alters).map(|it| it.path).collect() }
}
