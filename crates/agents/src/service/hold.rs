//! The last long limit that a service reported, kept for `doctor`. It stops no request: the user may
//! have bought more since.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use crate::{Failure, Next, Settings, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub reason: String,
    /// Empty if it holds them all.
    pub model: String,
    pub until: Timestamp,
}

/// Of the limits that hold this back end now, the one that ends last.
pub fn hold(backend: &str, settings: &Settings) -> Option<Hold> {
    let (start, now) = (format!("{backend}-"), Timestamp::now());
    let holds = fs::read_dir(&settings.shared).ok()?.flatten().filter_map(|entry| {
        match entry.file_name().to_str()?.strip_prefix(&start)?.split_once('.')?.1 {
            "v1.hold" => read(&entry.path()),
            "v1.pace" => Pace::new(entry.path()).next(now).map(|until| Hold {
                reason: "a rate limit slows requests".to_owned(),
                model: String::new(),
                until,
            }),
            _ => None,
        }
    });
    holds.filter(|hold| hold.until > now).max_by_key(|hold| hold.until)
}

pub struct Note(pub PathBuf);

impl Note {
    /// Takes note of a failure that has an end.
    pub fn take(&self, failure: &Failure, model: &str) {
        if let Next::Pause { until: Some(until) } = failure.next() {
            let hold = Hold { reason: failure.message.clone(), model: model.to_owned(), until };
            let _ = files::write(&self.0, &serde_json::json!(hold).to_string());
        }
    }

    /// The model has answered.
    pub fn lift(&self, model: &str) {
        if read(&self.0).is_some_and(|hold| hold.model == model) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

fn read(path: &Path) -> Option<Hold> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
