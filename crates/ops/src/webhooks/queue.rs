//! Accepted deliveries, on disk. A workspace has one queue, and one server that holds it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use kapell_engine::Hash;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;

use super::service::{Refusal, Ticket};
use crate::Error;

const MOST_WAITING: i64 = 1000;

/// `key` is made of what was signed. The id that a service gives a delivery is not.
const SCHEMA: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS delivery (
        id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, service TEXT NOT NULL, ticket TEXT NOT NULL,
        title TEXT NOT NULL, received INTEGER NOT NULL, stage INTEGER NOT NULL DEFAULT 0, run TEXT,
        error TEXT, tries INTEGER NOT NULL DEFAULT 0, not_before INTEGER NOT NULL DEFAULT 0,
        text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS unfinished ON delivery (service, ticket, id) WHERE stage < 2;
    UPDATE delivery SET not_before = 0 WHERE stage < 2;";
const COLUMNS: &str = "id, service, ticket, title, received, stage, run, error, tries, not_before";

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Queued = 0,
    Running = 1,
    /// The plan is where it belongs.
    Done = 2,
    /// Given up, until a person retries it.
    Failed = 3,
}

#[derive(Debug, Clone, Serialize)]
pub struct Delivery {
    pub id: i64,
    pub service: String,
    pub ticket: String,
    pub title: String,
    pub received: Timestamp,
    pub stage: Stage,
    pub run: Option<String>,
    /// Why the last try failed.
    pub error: Option<String>,
    pub tries: u32,
    pub not_before: Timestamp,
}

impl Delivery {
    fn of(row: &Row) -> rusqlite::Result<Self> {
        let time = |column: &str| {
            row.get(column).map(|seconds| Timestamp::from_second(seconds).unwrap_or_default())
        };
        Ok(Self {
            id: row.get("id")?,
            service: row.get("service")?,
            ticket: row.get("ticket")?,
            title: row.get("title")?,
            received: time("received")?,
            stage: match row.get("stage")? {
                0 => Stage::Queued,
                1 => Stage::Running,
                2 => Stage::Done,
                _ => Stage::Failed,
            },
            run: row.get("run")?,
            error: row.get("error")?,
            tries: row.get("tries")?,
            not_before: time("not_before")?,
        })
    }
}

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    _lock: File,
}

struct State {
    database: Connection,
    /// The deliveries that a worker of this process has in hand.
    claimed: BTreeSet<i64>,
}

impl Queue {
    pub fn open(home: &Path, workspace: &Path) -> Result<Self, Error> {
        let name = format!("{:.16}", Hash::of(workspace.as_os_str().as_encoded_bytes()));
        let folder = home.join("webhooks").join(name);
        let cannot = |error: &dyn std::fmt::Display| {
            Error::failed(format!("cannot open the queue in {}: {error}", folder.display()))
        };
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.map_err(|error| cannot(&error))?;
        lock.try_lock().map_err(|_| {
            Error::usage("another `kapell serve` takes this workspace's webhooks")
                .hint("stop it first, or leave out --webhooks")
        })?;
        let database = Connection::open(folder.join("queue.v1.db"))
            .and_then(|database| database.execute_batch(SCHEMA).map(|()| database))
            .map_err(|error| cannot(&error))?;
        let state = Mutex::new(State { database, claimed: BTreeSet::new() });
        Ok(Self { state, changed: Condvar::new(), _lock: lock })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        kapell_base::lock(&self.state)
    }

    /// The delivery of this ticket with this text, and whether it is new.
    pub fn add(&self, service: &str, ticket: &Ticket) -> Result<(Delivery, bool), Refusal> {
        let key = Hash::of(serde_json::json!([service, ticket.name, ticket.text]).to_string()).0;
        let state = self.state();
        let database = &state.database;
        let known = format!("SELECT {COLUMNS} FROM delivery WHERE key = ?");
        if let Some(delivery) = database.query_row(&known, [key], Delivery::of).optional()? {
            return Ok((delivery, false));
        }
        let waiting = "SELECT count(*) FROM delivery WHERE stage < 2";
        if database.query_row(waiting, [], |row| row.get::<_, i64>(0))? >= MOST_WAITING {
            return Err(Refusal::Full);
        }
        let title = kapell_base::text::shorten(ticket.text.lines().next().unwrap_or_default(), 120);
        database.execute(
            "INSERT INTO delivery (key, service, ticket, title, received, text) VALUES (?, ?, ?, ?, ?, ?)",
            params![key, service, ticket.name, title, Timestamp::now().as_second(), ticket.text],
        )?;
        self.changed.notify_one();
        Ok((database.query_row(&known, [key], Delivery::of)?, true))
    }

    /// Waits for the next delivery, and gives it with its text. Those that were running when the
    /// last server ended come first, since their runs are still going. A ticket's come in order.
    pub fn claim(&self) -> (Delivery, String) {
        let next = format!(
            "SELECT {COLUMNS}, text FROM delivery AS own
             WHERE stage < 2 AND not_before <= ? AND id NOT IN (SELECT value FROM json_each(?))
               AND NOT EXISTS (SELECT 1 FROM delivery WHERE stage < 2 AND service = own.service
                   AND ticket = own.ticket AND id < own.id)
             ORDER BY stage DESC, id LIMIT 1"
        );
        let mut state = self.state();
        loop {
            let now =
                params![Timestamp::now().as_second(), serde_json::json!(state.claimed).to_string()];
            let found = state
                .database
                .query_row(&next, now, |row| Ok((Delivery::of(row)?, row.get("text")?)));
            if let Ok((delivery, text)) = found {
                state.claimed.insert(delivery.id);
                return (delivery, text);
            }
            let waited = self.changed.wait_timeout(state, Duration::from_secs(1));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn save(&self, delivery: &Delivery) -> rusqlite::Result<()> {
        let Delivery { id, stage, run, error, tries, not_before, .. } = delivery;
        // Once it is done, the key is enough to know it again.
        let update =
            "UPDATE delivery SET stage = ?1, run = ?2, error = ?3, tries = ?4, not_before = ?5,
            text = iif(?1 = 2, '', text) WHERE id = ?6";
        let values = params![*stage as i64, run, error, tries, not_before.as_second(), id];
        self.state().database.execute(update, values).map(drop)
    }

    /// Saves it, and leaves it to whoever comes next.
    pub fn release(&self, delivery: &Delivery) -> rusqlite::Result<()> {
        self.save(delivery)?;
        self.state().claimed.remove(&delivery.id);
        self.changed.notify_one();
        Ok(())
    }

    pub fn get(&self, id: i64) -> rusqlite::Result<Option<Delivery>> {
        let select = format!("SELECT {COLUMNS} FROM delivery WHERE id = ?");
        self.state().database.query_row(&select, [id], Delivery::of).optional()
    }

    pub fn latest(&self, limit: u32) -> rusqlite::Result<Vec<Delivery>> {
        let select = format!("SELECT {COLUMNS} FROM delivery ORDER BY id DESC LIMIT ?");
        self.state().database.prepare(&select)?.query_map([limit], Delivery::of)?.collect()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::failed(format!("cannot use the queue of deliveries: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(queue: &Queue, name: &str, text: &str) -> Result<(Delivery, bool), Refusal> {
        queue.add("plain", &Ticket { name: name.into(), text: text.into() })
    }

    #[test]
    fn a_tickets_deliveries_go_one_at_a_time_and_outlast_the_server() {
        let home = tempfile::tempdir().unwrap();
        let queue = Queue::open(home.path(), Path::new("/w")).unwrap();
        let added = [("a", "one"), ("a", "two"), ("b", "one"), ("a", "one")].map(|(name, text)| {
            add(&queue, name, text).map(|(own, is_new)| (own.id, is_new)).unwrap()
        });
        assert_eq!(added, [(1, true), (2, true), (3, true), (1, false)]);
        assert!(Queue::open(home.path(), Path::new("/w")).is_err());
        let (first, other) = (queue.claim().0, queue.claim().0);
        assert_eq!((first.id, other.id), (1, 3));
        queue.release(&Delivery { stage: Stage::Done, ..first }).unwrap();
        queue.save(&Delivery { stage: Stage::Running, run: Some("r".into()), ..other }).unwrap();

        // Another test's child may hold the old lock for an instant, between its fork and its exec.
        drop(queue);
        let reopened = std::iter::repeat_with(|| Queue::open(home.path(), Path::new("/w")));
        let queue = reopened.take(100_000).flatten().next().unwrap();
        assert_eq!(queue.claim().0.run.as_deref(), Some("r"));
        assert_eq!(queue.claim().1, "two");
        assert!(!add(&queue, "a", "one").unwrap().1);
    }

    #[test]
    fn a_full_queue_refuses_only_what_is_new() {
        let home = tempfile::tempdir().unwrap();
        let queue = Queue::open(home.path(), Path::new("/w")).unwrap();
        queue.state().database.execute_batch("PRAGMA synchronous = OFF").unwrap();
        (0..MOST_WAITING)
            .for_each(|name| assert!(add(&queue, &name.to_string(), "text").unwrap().1));
        assert!(matches!(add(&queue, "one more", "text"), Err(Refusal::Full)));
        assert!(!add(&queue, "7", "text").unwrap().1);
    }
}
