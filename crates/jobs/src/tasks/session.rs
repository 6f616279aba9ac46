//! `state/session.json`. Other programs share the file, so what kapell does not know stays as it is.

use jiff::Timestamp;
use kapell_engine::{Found, Problems};
use kapell_runtime::json::Document;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::task::{Task, faults};

const MOST_TASKS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Session {
    /// The whole file. Its `tasks` are brought up to date when it is written.
    fields: Map<String, Value>,
    pub tasks: Vec<Task>,
}

/// The session's `status`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Decomposed,
    Summarizing,
    Finalized,
    Failed,
}

impl Session {
    pub fn is_one(value: &Value) -> bool {
        ["tasks", "user_prompt"].iter().any(|key| value.get(key).is_some())
    }

    /// Reads it, and finds all that would keep its tasks from running.
    pub fn parse(file: &Found) -> Result<Self, Problems> {
        let document = Document::parse(file)?;
        let session = Self::of(&document)?;
        let faults = faults(&session.tasks).into_iter();
        document.verdict(faults.map(|(at, fault)| (format!("/tasks{at}"), fault)))?;
        Ok(session)
    }

    /// Takes a graph with faults too, for a stage that only replaces or reads the tasks.
    pub fn of(document: &Document) -> Result<Self, Problems> {
        let fields: Map<String, Value> = document.read("")?;
        if !fields.is_empty() && !Self::is_one(&document.value) {
            let fault = "this is no session file: it has neither `tasks` nor `user_prompt`";
            return Err(document.problem("", fault).into());
        }
        for key in ["/run_id", "/user_prompt"] {
            document.read::<Option<String>>(key)?;
        }
        document.read::<Option<Map<String, Value>>>("/metadata")?;
        Ok(Self { tasks: document.read_list("/tasks", MOST_TASKS)?, fields })
    }

    pub fn id(&self) -> &str {
        self.text("run_id")
    }

    pub fn request(&self) -> &str {
        self.text("user_prompt")
    }

    fn text(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// The id of a session that begins now. `salt` tells it from others of the same second.
    pub fn new_id(now: Timestamp, salt: &str) -> String {
        format!("run-{}-{:.6}", now.strftime("%Y%m%dT%H%M%SZ"), kapell_engine::Hash::of(salt))
    }

    /// Starts over with a new request. `metadata` and unknown keys are kept.
    pub fn restart(&mut self, id: &str, request: &str, now: Timestamp) {
        let fresh = [
            ("run_id", json!(id)),
            ("user_prompt", json!(request)),
            ("created_at", time(now)),
            ("updated_at", time(now)),
            ("status", json!(Stage::Decomposed)),
            ("model", json!("")),
            ("tasks", json!([])),
            ("final_summary", json!("")),
        ];
        fresh.into_iter().for_each(|(key, value)| self.set(key, value));
        self.fields.entry("metadata").or_insert(json!({}));
        self.forget_runs();
        self.tasks.clear();
    }

    pub fn set(&mut self, key: &str, value: impl Serialize) {
        self.fields.insert(key.to_owned(), json!(value));
    }

    /// The kapell run that last did this job for the session.
    pub fn run(&self, job: &str) -> Option<&str> {
        self.fields.get("metadata")?.get("kapell")?.get(job)?.as_str()
    }

    pub fn note_run(&mut self, job: &str, run: &str) {
        let notes = &mut self.fields.entry("metadata").or_insert(json!({}))["kapell"];
        if !notes.is_object() {
            *notes = json!({ "version": 1 });
        }
        notes[job] = run.into();
    }

    fn forget_runs(&mut self) {
        if let Some(Value::Object(metadata)) = self.fields.get_mut("metadata") {
            metadata.shift_remove("kapell");
        }
    }

    /// The file's content, as of `now`.
    pub fn to_value(&self, now: Timestamp) -> Value {
        let old = self.fields.get("tasks").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let merged = self.tasks.iter().map(|task| {
            let old = old.iter().find(|old| old["id"] == task.id).and_then(Value::as_object);
            let (is_new, mut fields) = (old.is_none(), old.cloned().unwrap_or_default());
            let (unset, new) = (json!(Task::default()), json!(task));
            for (key, value) in new.as_object().into_iter().flatten() {
                let is_ours = ["files", "must_change", "search", "network"].contains(&&**key);
                let is_given = fields.get(key).is_some_and(|old| !old.is_null());
                let is_documented = key == "status" || is_new && !is_ours;
                if is_given || is_documented || *value != unset[key] {
                    fields.insert(key.clone(), value.clone());
                }
            }
            Value::Object(fields)
        });
        let mut fields = self.fields.clone();
        fields.insert("tasks".to_owned(), merged.collect());
        fields.insert("updated_at".to_owned(), time(now));
        fields.into()
    }
}

fn time(at: Timestamp) -> Value {
    at.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string().into()
}
