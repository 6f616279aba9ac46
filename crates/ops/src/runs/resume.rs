//! `resume`.

use kapell_runtime::inspect::{Conclusion, Inspection, StepView};
use kapell_runtime::journal::RunStatus;
use kapell_runtime::{Resume, Run};

use super::{Wanted, find, project_of};
use crate::{Env, Error};

pub enum Resumed {
    Run(Box<Run>),
    /// Nothing was left to do.
    Done(Box<Conclusion>),
}

pub fn resume(env: &Env, run: Option<&str>, resume: Resume) -> Result<Resumed, Error> {
    let folder = find(env, run, Wanted::Resumable)?;
    if resume.options.allow_host || resume.options.auto {
        super::answer::refuse_steps(env)?;
    }
    crate::cluster::refuse_driven(env, &folder)?;
    let mut run = Run::open(project_of(env, &folder)?.machine, folder.clone())?;
    if run.ending() == Some(RunStatus::Done) && !resume.reload && resume.from.is_none() {
        run.hand_over()?;
        let driven =
            super::errand::make_up(env, &folder, Inspection::open(&folder)?.conclusion()?)?;
        let done = Resumed::Done(Box::new(driven.conclusion));
        return Ok(driven.next.map_or(done, |next| Resumed::Run(Box::new(next))));
    }
    run.amend(resume)?;
    Ok(Resumed::Run(Box::new(run)))
}

/// The steps as they would stand at the start of this resume. Nothing is changed.
pub fn preview(env: &Env, run: Option<&str>, resume: Resume) -> Result<Vec<StepView>, Error> {
    let folder = find(env, run, Wanted::Resumable)?;
    let mut run = Run::open(project_of(env, &folder)?.machine, folder)?;
    run.amend(resume)?;
    Ok(run.steps()?)
}
