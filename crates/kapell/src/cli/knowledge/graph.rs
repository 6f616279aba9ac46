use kapell_ops::knowledge::{self, GraphPlan, Graphed};
use kapell_ops::runs::{self, Conclusion, RunStatus};
use kapell_ops::{Env, Error};
use serde_json::json;

use crate::cli::output::{Exit, Output, plain};
use crate::cli::runs::{RunArgs, conclude, launch_quietly};

#[derive(clap::Args)]
pub struct Graph {
    /// Only this repository
    repo: Option<String>,
    /// Write summaries again even where the code has not changed
    #[arg(long)]
    rebuild: bool,
    /// Save the summaries of a run that was detached or resumed, and call no model
    #[arg(long, value_name = "RUN", conflicts_with_all = ["repo", "rebuild", "dry_run", "detach"])]
    from: Option<String>,
    #[command(flatten)]
    run: RunArgs,
}

impl Graph {
    pub fn run(self, env: &Env, output: &Output) -> Result<Exit, Error> {
        if let Some(run) = &self.from {
            return self.save(env, output, runs::conclusion(env, Some(run))?, Vec::new());
        }
        let GraphPlan { start, skipped } =
            knowledge::graph(env, &self.run.options(), self.repo.as_deref(), self.rebuild)?;
        let Some(start) = start else {
            let graphed = Graphed { skipped, ..Graphed::default() };
            let ending = json!({ "run": null, "status": RunStatus::Done, "result": graphed, "usage": runs::Usage::default() });
            output.show(&ending, |_| render(&graphed))?;
            return Ok(Exit::Done);
        };
        let conclusion = launch_quietly(env, output, &self.run, start)?;
        let exit = match conclusion {
            Some(conclusion) if conclusion.status == RunStatus::Done => {
                return self.save(env, output, conclusion, skipped);
            }
            Some(conclusion) => conclude(output, &self.run, &conclusion)?,
            None => Exit::Done,
        };
        if !self.run.dry_run {
            output.note("once the run is done, `kapell graph --from RUN` saves its summaries");
        }
        Ok(exit)
    }

    fn save(
        &self,
        env: &Env,
        output: &Output,
        conclusion: Conclusion,
        skipped: Vec<String>,
    ) -> Result<Exit, Error> {
        let graphed = Graphed { skipped, ..knowledge::save_summaries(env, &conclusion)? };
        let result = if output.json { json!(graphed) } else { render(&graphed).into() };
        conclude(output, &self.run, &Conclusion { result, ..conclusion })?;
        Ok(if graphed.failed.is_empty() { Exit::Done } else { Exit::Failed })
    }
}

fn render(graphed: &Graphed) -> String {
    let written = graphed.written.iter().map(|repo| format!("{repo}: summary written\n"));
    let skipped = graphed.skipped.iter().map(|repo| format!("{repo}: unchanged, skipped\n"));
    let failed = graphed
        .failed
        .iter()
        .map(|failure| format!("{}: failed: {}\n", failure.repo, failure.error));
    plain(&written.chain(skipped).chain(failed).collect::<String>())
}
