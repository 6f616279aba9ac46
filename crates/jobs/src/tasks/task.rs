//! One task, and what can be wrong with a graph of them.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::{Component, Path};

use kapell_engine::{cycles, unknown};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MOST_UNKNOWN: usize = 100;
const MOST_ID_BYTES: usize = 200;

/// A task as a session file holds it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a task, such as {\"id\": \"fetch\", \"description\": \"…\"}")]
pub struct Task {
    pub id: String,
    pub description: String,
    #[serde(default)]
    pub agent_type: String,
    #[serde(default)]
    pub dependencies: Vec<String>,
    #[serde(default)]
    pub inputs: Value,
    #[serde(default)]
    pub outputs: Value,
    #[serde(default)]
    pub status: Status,
    #[serde(default)]
    pub result: String,
    pub error: Option<String>,
    /// What it may change. Another planner's task names nothing, and may change any file.
    pub files: Option<Vec<String>>,
    /// Whether it fails without a diff. The default is yes, if it names files.
    pub must_change: Option<bool>,
    /// Whether it may search through the model's provider. The default is yes.
    pub search: Option<bool>,
    /// The hosts that it asks for. `*` is the whole network.
    #[serde(default)]
    pub network: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Completed,
    Failed,
    Skipped,
}

impl Task {
    /// Whether a dispatch takes it up. One that is skipped with no `error` was set aside by a person.
    pub fn is_open(&self) -> bool {
        match self.status {
            Status::Completed => false,
            Status::Skipped => self.error.is_some(),
            Status::Pending | Status::InProgress | Status::Failed => true,
        }
    }
}

/// For each task, the positions of those that it depends on. Unknown ids are left out.
pub fn graph(tasks: &[Task]) -> Vec<Vec<usize>> {
    let positions: BTreeMap<&str, usize> =
        tasks.iter().enumerate().rev().map(|(index, task)| (&*task.id, index)).collect();
    let known = |task: &Task| {
        task.dependencies.iter().filter_map(|id| positions.get(&**id).copied()).collect()
    };
    tasks.iter().map(known).collect()
}

/// Whether the task at `from` waits for each task, directly or not.
pub fn upstream(graph: &[Vec<usize>], from: usize) -> Vec<bool> {
    let (mut seen, mut open) = (vec![false; graph.len()], vec![from]);
    while let Some(task) = open.pop() {
        open.extend(graph[task].iter().filter(|&&next| !std::mem::replace(&mut seen[next], true)));
    }
    seen
}

/// Each fault, with its JSON pointer from the list.
pub fn faults(tasks: &[Task]) -> Vec<(String, String)> {
    let mut faults = Vec::new();
    let ids = || tasks.iter().map(|task| &task.id);
    let (known, mut unknown_ones) = (ids().collect::<BTreeSet<_>>(), 0);
    for (index, Task { id, description, dependencies, files, network, .. }) in
        tasks.iter().enumerate()
    {
        let mut fault = |key: &str, message| faults.push((format!("/{index}/{key}"), message));
        if id.trim().is_empty() || id.len() > MOST_ID_BYTES || id.contains(char::is_control) {
            fault("id", format!("an id must be one line of 1 to {MOST_ID_BYTES} bytes"));
        } else if ids().take(index).any(|earlier| earlier == id) {
            fault("id", format!("two tasks have the id `{id}`; rename one"));
        }
        if description.trim().is_empty() {
            fault("description", format!("task `{id}` has an empty description"));
        }
        for (at, other) in dependencies.iter().enumerate() {
            // Each suggestion is a search, so only the first few are made.
            if !known.contains(other) && unknown_ones < MOST_UNKNOWN {
                unknown_ones += 1;
                let message =
                    format!("task `{id}` depends on an {}", unknown("task", other, ids()));
                fault(&format!("dependencies/{at}"), message);
            }
        }
        for (at, file) in files.iter().flatten().enumerate().filter(|(_, it)| !is_inside(it)) {
            let message = format!(
                "task `{id}` names `{file}`; give a path inside the working folder, relative to it"
            );
            fault(&format!("files/{at}"), message);
        }
        for (at, host) in network.iter().enumerate().filter(|(_, host)| !is_host(host)) {
            let message = format!(
                "task `{id}` asks for `{host}`; give a host such as `pypi.org` or `*.example.com`, or `*` for all"
            );
            fault(&format!("network/{at}"), message);
        }
    }
    for cycle in cycles(&graph(tasks)) {
        let ids: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(|at| &*tasks[*at].id).collect();
        let message = format!("these tasks wait for each other: {}", ids.join(" -> "));
        faults.push((format!("/{}/dependencies", cycle[0]), message));
    }
    faults
}

pub(crate) fn is_inside(path: &str) -> bool {
    let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    !path.trim().is_empty() && !path.starts_with("~/") && Path::new(path).components().all(stays)
}

/// What a person is shown must be what is opened, so a bare word such as `true` is no host.
fn is_host(host: &str) -> bool {
    let name = host.strip_prefix("*.").unwrap_or(host);
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || ".-:_".contains(it));
    host == "*" || is_plain && (name.contains(['.', ':']) || name == "localhost")
}
