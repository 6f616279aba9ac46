//! The `claude` back end with the real client. Each flag that it relies on is pinned here.

mod clouds;
mod failures;
mod login;
mod turns;

use std::sync::{Arc, Mutex};

use kapell_agents::{Answer, Conversation, Event, Failure, Settings, Stage, Turn, Usage, Watcher};
use kapell_sandbox::{Cancel, Confinement};
use kapell_testkit::{Model, Reply, Rule, Scratch};
use serde_json::json;

use crate::cell::{Cell, host};
use crate::support::{KEY, logged_out};

struct Agent {
    cell: Cell,
    settings: Settings,
    events: Vec<Event>,
    cancel: Cancel,
}

#[derive(Default)]
struct Events(Mutex<Vec<Event>>);

impl Watcher for Events {
    fn report(&self, event: Event) {
        self.0.lock().expect("the list is sound").push(event);
    }

    fn may_spend(&self, _: Option<&str>) -> Result<(), String> {
        Ok(())
    }
}

impl Agent {
    fn new(scratch: Scratch) -> Self {
        Self::under(Confinement::Bubblewrap, scratch)
    }

    fn under(confinement: Confinement, scratch: Scratch) -> Self {
        let settings = Settings {
            host: host(&scratch),
            shared: scratch.home.join("backends"),
            choices: Default::default(),
        };
        Self {
            cell: Cell::new(scratch, confinement),
            settings,
            events: Vec::new(),
            cancel: Cancel::new(),
        }
    }

    fn turn(&self, prompt: &str) -> Turn {
        let conversation =
            Conversation { folder: self.cell.scratch.home.join("talk"), ..Default::default() };
        let (cwd, policy) = (self.cell.tree.clone(), self.cell.policy.clone());
        Turn { prompt: prompt.into(), conversation, cwd, policy, ..Turn::default() }
    }

    fn backend(&self) -> Box<dyn kapell_agents::Backend> {
        kapell_agents::find("claude", &self.settings).expect("a known back end")
    }

    fn take(&mut self, turn: &Turn) -> Result<Answer, Failure> {
        let outcome;
        (outcome, self.events) = self.watch(turn);
        outcome
    }

    fn watch(&self, turn: &Turn) -> (Result<Answer, Failure>, Vec<Event>) {
        let events = Arc::new(Events::default());
        let stage =
            Stage { launcher: &self.cell.launcher, cancel: &self.cancel, watcher: events.clone() };
        let outcome = self.backend().turn(turn, &stage);
        (outcome, events.0.lock().expect("the list is sound").clone())
    }

    fn ask(&mut self, prompt: &str) -> Result<Answer, Failure> {
        self.take(&self.turn(prompt))
    }

    fn usage(&self) -> Usage {
        let mut sum = Usage::default();
        for event in &self.events {
            if let Event::Usage(usage) = event {
                sum += *usage;
            }
        }
        sum
    }
}

fn replying(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::start(vec![Rule::new(replies)])
}

fn bash(command: &str) -> Reply {
    Reply::tool("Bash", json!({ "command": command }))
}

fn subscribed(model: &Model, expires: u64) -> Scratch {
    let scratch = logged_out(model);
    let account = json!({ "accessToken": KEY, "refreshToken": KEY, "expiresAt": expires, "subscriptionType": "max", "scopes": ["user:inference"] });
    scratch.write(
        scratch.user_home.join(".claude/.credentials.json"),
        json!({ "claudeAiOauth": account }).to_string(),
    );
    scratch
}

const FAR_AHEAD: u64 = 99_999_999_999_999;
