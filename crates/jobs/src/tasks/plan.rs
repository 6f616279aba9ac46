//! What the planner writes, and how it becomes the session's tasks.

use kapell_runtime::library::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::task::{Status, Task, faults, graph, upstream};

const MOST_PLANNED: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Plan {
    tasks: Vec<Planned>,
}

#[derive(Deserialize, JsonSchema)]
struct Planned {
    /// A short slug, such as `fetch-data`.
    id: String,
    /// The whole brief, for an agent that knows nothing else of the plan.
    description: String,
    /// One word for the kind of work, such as `research`, `code` or `review`.
    #[serde(default)]
    agent_type: String,
    /// The ids of the tasks whose results or files it needs.
    #[serde(default)]
    dependencies: Vec<String>,
    /// The files, folders or globs that it may create, change or delete. Empty if it only reads.
    #[serde(default)]
    files: Vec<String>,
    /// False if it can be done with no change to `files`, as in "fix any failing test".
    must_change: Option<bool>,
    /// Whether it needs to search the web.
    #[serde(default)]
    search: bool,
    /// The hosts that its commands must reach, or `*` for any. The user is asked. A search needs none.
    #[serde(default)]
    network: Vec<String>,
    /// Only when the user tells you to mark a task.
    status: Option<Status>,
}

impl Planned {
    fn task(&self) -> Task {
        Task {
            id: self.id.clone(),
            description: self.description.clone(),
            agent_type: self.agent_type.clone(),
            dependencies: self.dependencies.clone(),
            inputs: json!({}),
            outputs: json!({}),
            files: Some(self.files.clone()),
            must_change: self.must_change,
            search: Some(self.search),
            network: self.network.clone(),
            ..Task::default()
        }
    }
}

pub fn review(plan: &Plan) -> Review {
    if !(1..=MOST_PLANNED).contains(&plan.tasks.len()) {
        let error = format!("a plan has 1 to {MOST_PLANNED} tasks, not {}", plan.tasks.len());
        return Review { errors: vec![error], doubts: Vec::new() };
    }
    let tasks: Vec<Task> = plan.tasks.iter().map(Planned::task).collect();
    let errors = faults(&tasks).into_iter().map(|(_, message)| message).collect();
    let graph = graph(&tasks);
    let waits: Vec<_> = (0..tasks.len()).map(|task| upstream(&graph, task)).collect();
    let pairs = (0..tasks.len()).flat_map(|a| (0..a).map(move |b| (b, a)));
    let doubts = pairs.filter(|&(a, b)| !waits[a][b] && !waits[b][a]).filter_map(|(a, b)| {
        let (a, b) = (&plan.tasks[a], &plan.tasks[b]);
        let shared = a.files.iter().find(|file| b.files.contains(file))?;
        Some(format!(
            "`{}` and `{}` run side by side and may both change `{shared}`; make one depend on the other, or divide the files",
            a.id, b.id
        ))
    });
    Review { errors, doubts: doubts.collect() }
}

#[derive(Deserialize, JsonSchema)]
pub struct Adopt {
    plan: Plan,
    /// The plan that this one amends.
    earlier: Vec<Task>,
}

#[derive(Serialize, JsonSchema)]
pub struct Adopted {
    tasks: Vec<Task>,
}

/// A task keeps its outcome for as long as its brief stays the same.
pub fn adopt(Adopt { plan, earlier }: Adopt) -> Adopted {
    let adopt = |planned: &Planned| {
        let mut task = planned.task();
        let old = earlier.iter().find(|old| old.id == task.id);
        if let Some(old) = old {
            (task.inputs, task.outputs) = (old.inputs.clone(), old.outputs.clone());
        }
        if let Some(old) = old.filter(|old| old.description == task.description) {
            (task.status, task.result, task.error) =
                (old.status, old.result.clone(), old.error.clone());
        }
        // Only the user marks tasks, and a status that merely repeats the old one is no mark.
        if let Some(status) = planned.status.filter(|it| old.is_some_and(|old| old.status != *it)) {
            (task.status, task.error) = (status, None);
        }
        task
    };
    Adopted { tasks: plan.tasks.iter().map(adopt).collect() }
}
