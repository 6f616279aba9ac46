//! `show`.

use jiff::Timestamp;
use kapell_engine::{Hash, unknown};
use kapell_runtime::inspect::{Conclusion, Inspection, StepView};
use kapell_runtime::journal::Driving;
use serde::Serialize;
use serde_json::Value;

use super::{Wanted, find};
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub conclusion: Conclusion,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub inputs: Value,
    /// The latest driver's options, sandbox and back ends.
    #[serde(flatten)]
    pub driving: Option<Driving>,
    pub steps: Vec<StepView>,
}

impl Shown {
    pub(super) fn of(run: &Inspection, steps: Vec<StepView>) -> Result<Self, Error> {
        Ok(Self {
            conclusion: run.conclusion()?,
            started: run.history.began.as_ref().map(|(at, _)| *at).unwrap_or_default(),
            ended: run.history.end.as_ref().map(|end| end.at),
            inputs: run.manifest()?.inputs.clone(),
            driving: run.history.driving.clone(),
            steps,
        })
    }
}

pub fn show(env: &Env, run: Option<&str>) -> Result<Shown, Error> {
    let run = inspect(env, run)?;
    Shown::of(&run, run.steps(&crate::triage::library(env))?)
}

#[derive(Debug, Serialize)]
pub struct ReviewText {
    pub path: String,
    /// Absent if the file is not UTF-8.
    pub text: Option<String>,
}

/// The files of an open question, exactly as `sha256` covers them.
pub fn review_texts(
    env: &Env,
    run: &str,
    step: &str,
    sha256: &str,
) -> Result<Vec<ReviewText>, Error> {
    let (_, question) = super::question(env, Some(run), Some(step), Some(sha256))?;
    let texts = question.files.into_iter().map(|file| {
        let bytes = std::fs::read(&file.copy).ok().filter(|bytes| Hash::of(bytes) == file.sha256);
        let bytes = bytes.ok_or_else(|| {
            Error::failed(format!("{} changed while it was read", file.path)).hint("read it again")
        })?;
        Ok(ReviewText { path: file.path, text: String::from_utf8(bytes).ok() })
    });
    texts.collect()
}

/// A run's status, result and report.
pub fn conclusion(env: &Env, run: Option<&str>) -> Result<Conclusion, Error> {
    Ok(inspect(env, run)?.conclusion()?)
}

/// What one step gave.
pub fn step_value(env: &Env, run: Option<&str>, step: &str) -> Result<Value, Error> {
    let run = inspect(env, run)?;
    let steps = run.steps(&crate::triage::library(env))?;
    let found = steps
        .iter()
        .find(|view| *view.step == *step)
        .ok_or_else(|| Error::usage(unknown("step", step, steps.iter().map(|view| &view.step))))?;
    let value = found.value.ok_or_else(|| {
        Error::failed(format!("`{step}` is {}, so it has no result yet", found.status))
            .hint("`kapell logs` shows what has happened so far")
    })?;
    run.reader.value(value).map_err(Error::failed)
}

fn inspect(env: &Env, run: Option<&str>) -> Result<Inspection, Error> {
    Ok(Inspection::open(&find(env, run, Wanted::Latest)?)?)
}
