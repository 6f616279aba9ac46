//! `check`.

use kapell_engine::{AgentCalls, Problem};
use serde::Serialize;

use crate::project::Project;
use crate::{Env, Error};

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub ok: bool,
    pub workflow: Option<String>,
    pub steps: usize,
    /// The most that a run can make, not counting the turns that mend an answer.
    pub agent_calls: Option<AgentCalls>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

pub fn check(env: &Env, workflow: &str) -> Result<Checked, Error> {
    match Project::open(env)?.finder().load(workflow) {
        Ok(loaded) => Ok(Checked {
            ok: true,
            workflow: Some(loaded.program.name.clone()),
            steps: loaded.program.nodes().filter(|(_, node)| !node.id.is_empty()).count(),
            agent_calls: Some(loaded.program.agent_calls.clone()),
            problems: Vec::new(),
            warnings: loaded.program.warnings.clone(),
        }),
        Err(kapell_runtime::Error::Workflow(problems)) => {
            Ok(Checked { problems: problems.0, ..Checked::default() })
        }
        Err(error) => Err(error.into()),
    }
}
