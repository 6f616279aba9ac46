//! Which tasks a dispatch runs, with what limits, and what came of each.

use kapell_runtime::library::CallError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task::{Status, Task, faults, graph, upstream};

/// The most that tasks may do. Each level lies within the sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Read,
    Edit,
    Run,
}

#[derive(Deserialize, JsonSchema)]
pub struct Assign {
    tasks: Vec<Task>,
    permission: Permission,
    /// The session file, from the working folder. Empty if none lies in it.
    session: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Assigned {
    tasks: Vec<Assignment>,
}

#[derive(Serialize, JsonSchema)]
struct Assignment {
    task: Task,
    /// The dependencies that run in this dispatch.
    after: Vec<String>,
    /// Those that an earlier dispatch completed.
    known: Vec<Task>,
    write: Vec<String>,
    /// `write`, less the session file.
    scope: Vec<String>,
    must_change: bool,
    tools: Vec<&'static str>,
    /// As the `network` key takes it.
    network: Vec<String>,
}

pub fn assign(Assign { tasks, permission, session }: Assign) -> Result<Assigned, CallError> {
    if let Some((_, fault)) = faults(&tasks).into_iter().next() {
        return Err(CallError::new(fault));
    }
    let graph = graph(&tasks);
    // A completed task needs nothing more, so what it waited for holds nobody back.
    let unmet = |(task, waits): (&Task, &Vec<usize>)| match task.status {
        Status::Completed => Vec::new(),
        _ => waits.clone(),
    };
    let unmet: Vec<_> = tasks.iter().zip(&graph).map(unmet).collect();
    let is_set_aside = |task: &Task| task.status == Status::Skipped && !task.is_open();
    let can_run = |index: &usize| {
        let mut waits = tasks.iter().zip(upstream(&unmet, *index));
        tasks[*index].is_open() && !waits.any(|(other, waits)| waits && is_set_aside(other))
    };
    let assignment = |index: usize| {
        let task = &tasks[index];
        let (after, known): (Vec<&Task>, Vec<&Task>) =
            graph[index].iter().map(|&other| &tasks[other]).partition(|other| other.is_open());
        let files = task.files.clone().unwrap_or_else(|| vec!["**".to_owned()]);
        let runs = permission == Permission::Run;
        let extras =
            [("shell", runs), ("webfetch", runs), ("websearch", task.search != Some(false))];
        let extras = extras.into_iter().filter_map(|(tool, granted)| granted.then_some(tool));
        let must_change = !files.is_empty() && task.must_change.unwrap_or(task.files.is_some());
        let write = if permission == Permission::Read { Vec::new() } else { files };
        // kapell writes the session during the run, so a task's change would conflict at `apply`.
        let spared = (!write.is_empty() && !session.is_empty()).then(|| format!("!={session}"));
        Assignment {
            after: after.iter().map(|other| other.id.clone()).collect(),
            known: known.into_iter().cloned().collect(),
            must_change,
            scope: write.iter().cloned().chain(spared).collect(),
            write,
            tools: ["read", "search", "edit"].into_iter().chain(extras).collect(),
            network: match &task.network {
                _ if !runs => Vec::new(),
                hosts if hosts.iter().any(|host| host == "*") => vec!["true".to_owned()],
                hosts => hosts.clone(),
            },
            task: task.clone(),
        }
    };
    let tasks: Vec<_> = (0..tasks.len()).filter(can_run).map(assignment).collect();
    match tasks.iter().find(|it| it.must_change && permission == Permission::Read) {
        Some(Assignment { task, .. }) => Err(CallError::new(format!(
            "task `{}` must change files, but DISPATCH_PERMISSION allows no edits; set it to acceptEdits, or mark the task `skipped`",
            task.id
        ))),
        None => Ok(Assigned { tasks }),
    }
}

/// The agent step of one task.
#[derive(Deserialize, JsonSchema)]
pub struct Attempt {
    key: Option<String>,
    status: String,
    error: Option<String>,
    result: Option<String>,
}

impl Attempt {
    pub fn settle(&self, task: &mut Task) {
        (task.status, task.error) = match &*self.status {
            "done" => (Status::Completed, None),
            "failed" => (Status::Failed, self.error.clone()),
            _ => (Status::Pending, None),
        };
        task.result = self.result.clone().unwrap_or_default();
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Collect {
    tasks: Vec<Task>,
    attempts: Vec<Attempt>,
}

#[derive(Serialize, JsonSchema)]
pub struct Collected {
    tasks: Vec<Task>,
    /// No task is left for another dispatch.
    complete: bool,
}

pub fn collect(Collect { mut tasks, attempts }: Collect) -> Collected {
    for task in tasks.iter_mut().filter(|task| task.is_open()) {
        match attempts.iter().find(|attempt| attempt.key.as_ref() == Some(&task.id)) {
            Some(attempt) => attempt.settle(task),
            None => (task.status, task.error) = (Status::Pending, None),
        }
    }
    let (graph, settled) = (graph(&tasks), tasks.clone());
    for (index, task) in tasks.iter_mut().enumerate().filter(|(_, it)| it.status == Status::Pending)
    {
        let waits = settled.iter().zip(upstream(&graph, index)).filter(|(_, waits)| *waits);
        let cause = waits.into_iter().find_map(|(other, _)| match other.status {
            Status::Failed => Some(format!("it waits for `{}`, which failed", other.id)),
            Status::Skipped => Some(format!("it waits for `{}`, which is skipped", other.id)),
            _ => None,
        });
        if cause.is_some() {
            (task.status, task.error) = (Status::Skipped, cause);
        }
    }
    Collected { complete: !tasks.iter().any(Task::is_open), tasks }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Each task depends on some of those before it, and stands in any state.
    fn sessions() -> impl Strategy<Value = Vec<(Task, bool)>> {
        let states = [
            Status::Pending,
            Status::InProgress,
            Status::Completed,
            Status::Failed,
            Status::Skipped,
        ];
        let one =
            (any::<u8>(), prop::sample::select(states.to_vec()), any::<bool>(), any::<bool>());
        prop::collection::vec(one, 1..8).prop_map(|tasks| {
            let task = |(index, (waits, status, erred, succeeds)): (usize, (u8, _, bool, _))| {
                let waits = (0..index).filter(|other| waits >> other & 1 == 1);
                let task = Task {
                    id: index.to_string(),
                    description: "Work.".to_owned(),
                    dependencies: waits.map(|other| other.to_string()).collect(),
                    status,
                    error: erred.then(|| "earlier".to_owned()),
                    ..Task::default()
                };
                (task, succeeds)
            };
            tasks.into_iter().enumerate().map(task).collect()
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_dispatch_leaves_no_task_without_an_outcome(session in sessions()) {
            let (before, succeeds): (Vec<Task>, Vec<bool>) = session.into_iter().unzip();
            let assigned = assign(Assign { tasks: before.clone(), permission: Permission::Run, session: String::new() }).unwrap();
            let mut attempts: Vec<Attempt> = Vec::new();
            for Assignment { task, after, known, .. } in assigned.tasks {
                prop_assert!(known.iter().all(|other| other.status == Status::Completed));
                let status_of = |id: &String| &attempts.iter().find(|it| it.key.as_ref() == Some(id)).unwrap().status;
                let done = succeeds[task.id.parse::<usize>().unwrap()];
                let status = if after.iter().any(|id| status_of(id) != "done") { "blocked" } else if done { "done" } else { "failed" };
                attempts.push(Attempt { key: Some(task.id), status: status.to_owned(), error: (status == "failed").then(|| "not done".to_owned()), result: None });
            }
            for (old, new) in before.iter().zip(collect(Collect { tasks: before.clone(), attempts }).tasks) {
                if old.is_open() {
                    prop_assert!(!matches!(new.status, Status::Pending | Status::InProgress));
                    prop_assert_eq!(new.status == Status::Completed, new.error.is_none());
                } else {
                    prop_assert_eq!(old, &new);
                }
            }
        }
    }
}
