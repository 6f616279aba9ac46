//! A conversation as kapell keeps it. Each finished turn is a file, which is never changed.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::Dialect;
use crate::{Failure, Turn, files};

const VERSION: u32 = 1;
const DROPPED: &str = "(dropped to make room: call the tool again if you need this)";

#[derive(Serialize, Deserialize)]
pub struct History {
    version: u32,
    pub dialect: Dialect,
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    User {
        skill: String,
        text: String,
    },
    /// In the dialect's own form.
    Model(Vec<Value>),
    Results(Vec<Outcome>),
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub text: String,
    pub failed: bool,
}

impl History {
    /// The conversation that the turn's token names, with the turn's message at its end.
    pub fn open(turn: &Turn, dialect: Dialect) -> Self {
        let saved = turn.conversation.token.as_ref().and_then(|token| {
            serde_json::from_slice::<Self>(&std::fs::read(file(turn, token)).ok()?).ok()
        });
        let saved = saved.filter(|saved| saved.version == VERSION && saved.dialect == dialect);
        let text = turn.task(saved.is_some());
        let mut history = saved.unwrap_or(Self { version: VERSION, dialect, entries: Vec::new() });
        history.entries.push(Entry::User { skill: turn.skill.clone(), text });
        history
    }

    pub fn tell(&mut self, text: &str) {
        self.entries.push(Entry::User { skill: String::new(), text: text.to_owned() });
    }

    /// Gives its token.
    pub fn save(&self, turn: &Turn) -> Result<String, Failure> {
        let text = serde_json::to_string(self).expect("a history is plain data");
        let token = files::fingerprint(&text);
        let path = file(turn, &token);
        files::write(&path, &text)?;
        File::open(&path).and_then(|file| file.sync_all()).map_err(files::cannot_write(&path))?;
        Ok(token)
    }

    /// Drops the older half of the tools' output. False if none is left to drop.
    pub fn make_room(&mut self) -> bool {
        let results = self.entries.iter_mut().filter_map(|entry| match entry {
            Entry::Results(results) => Some(results),
            _ => None,
        });
        let kept: Vec<_> = results.flatten().filter(|it| it.text.len() > DROPPED.len()).collect();
        let whole: usize = kept.iter().map(|outcome| outcome.text.len()).sum();
        let mut dropped = 0;
        for outcome in kept {
            if dropped * 2 < whole {
                dropped += std::mem::replace(&mut outcome.text, DROPPED.to_owned()).len();
            }
        }
        dropped > 0
    }
}

fn file(turn: &Turn, token: &str) -> PathBuf {
    turn.conversation.folder.join("history").join(format!("{token}.json"))
}
