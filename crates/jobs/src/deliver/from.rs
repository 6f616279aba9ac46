//! A triage plan as tasks: one for each repository, after those of its providers.

use std::fmt::Write;

use kapell_runtime::trees::Layout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::Task;
use super::snap::FILES;
use crate::Refusal;
use crate::suites::folder_of;
use crate::triage::{Step, Work};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Triaged {
    pub run: String,
    pub tasks: Vec<Task>,
    /// Repositories, providers first.
    pub order: Vec<String>,
    /// What the triage left in doubt.
    pub cautions: Vec<String>,
}

impl Triaged {
    pub fn of(run: &str, work: &Work, layout: &Layout) -> Result<Self, Refusal> {
        let again = "run `kapell triage` again, or give the work to `kapell deliver ITEM`";
        let mut tasks: Vec<Task> = Vec::new();
        let mut cautions = Vec::new();
        for step in &work.steps {
            let refuse = |code, what: &str| {
                Err(Refusal::new(code, format!("step {} of run {run} {what}", step.number), again))
            };
            let Some(repo) = layout.repos.iter().find(|repo| repo.name == step.repo) else {
                return refuse(
                    "ORCH_RUN_INVALID",
                    &format!("is for {}, which is not here", step.repo),
                );
            };
            let folder = folder_of(layout, repo);
            let whole =
                |path: &String| format!("{folder}/{path}").trim_start_matches('/').to_owned();
            if let Some(gone) = step.files.iter().find(|path| !repo.dir.join(path).exists()) {
                return refuse(
                    "ORCH_RUN_INVALID",
                    &format!("changes {}, which is gone", whole(gone)),
                );
            }
            let files: Vec<String> = step.paths().map(whole).collect();
            if files.is_empty() {
                return refuse("ORCH_EMPTY_SCOPE", "names no file");
            } else if !FILES.holds(&files) {
                return refuse("ORCH_SCOPE_OVER_CAP", &format!("names over {} files", FILES.0));
            }
            let has_room = |task: &Task| {
                task.repo.as_ref() == Some(&step.repo)
                    && FILES.holds(&[&task.files[..], &files].concat())
            };
            if !tasks.last().is_some_and(has_room) {
                tasks.push(task_for(step, work, &tasks));
            }
            let Some(task) = tasks.last_mut() else { continue };
            for (path, file) in step.paths().zip(files) {
                if !task.files.contains(&file) {
                    task.write.push(path.clone());
                    task.scope.push(format!("={path}"));
                    task.files.push(file);
                }
            }
            let _ = writeln!(task.text, "- {} Why: {}", step.change, step.why);
            for at in step.evidence.iter().filter(|at| at.problem.is_none()) {
                let _ = writeln!(
                    task.text,
                    "  See {}:{} in {}: {}",
                    at.path, at.line, at.repo, at.quote
                );
            }
            let tags = step.tags.iter().map(|tag| format!("{}: {}", step.repo, tag.text));
            cautions.extend(tags);
        }
        if tasks.is_empty() {
            return Err(Refusal::new(
                "ORCH_EMPTY_SCOPE",
                format!("run {run} proposes no change"),
                again,
            ));
        }
        let tagged = work.risks.iter().filter(|risk| risk.tag.is_some());
        cautions.extend(tagged.map(|risk| format!("{}: {}", risk.repo, risk.text)));
        Ok(Self {
            run: run.to_owned(),
            tasks,
            order: work.order.repos().cloned().collect(),
            cautions,
        })
    }
}

fn task_for(step: &Step, work: &Work, earlier: &[Task]) -> Task {
    let goes_first = |task: &&Task| {
        let mut first = work.order.providers(&step.repo).chain([&*step.repo]);
        first.any(|repo| task.repo.as_deref() == Some(repo))
    };
    let concerns = |changed: &&crate::triage::Changed| {
        changed.repo == step.repo || changed.consumers.iter().any(|user| user.repo == step.repo)
    };
    let contracts = work.contract_changes.iter().filter(concerns);
    let contracts =
        contracts.map(|it| format!("{} changes {}: {}\n", it.repo, it.contract, it.change));
    Task {
        number: earlier.len() as u32 + 1,
        title: step.change.clone(),
        text: contracts.collect(),
        repo: Some(step.repo.clone()),
        files: Vec::new(),
        write: Vec::new(),
        scope: Vec::new(),
        after: earlier.iter().filter(goes_first).map(|task| task.number).collect(),
    }
}
