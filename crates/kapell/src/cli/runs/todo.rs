//! A run's to-do list: the steps that have a `description`, and how each stands.

use console::style;
use kapell_ops::runs::{Entry, Outcome, Progress, Run, Status, is_within, without_keys};

use super::words;

pub struct Todo(Vec<Item>);

struct Item {
    /// The step's path, without keys.
    path: String,
    text: String,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Pending,
    Active,
    Done,
    Failed,
    /// Skipped, or never reached.
    Dropped,
}

impl Todo {
    pub fn of(run: &Run) -> Self {
        let item = |(path, text): (String, String)| Item {
            path,
            text: words::first_line(&text, 100),
            state: State::Pending,
        };
        let mut todo = Self(run.described_steps().into_iter().map(item).collect());
        let steps = if todo.is_empty() { Vec::new() } else { run.steps().unwrap_or_default() };
        for view in steps {
            let Some(index) = todo.position(&view.step) else { continue };
            todo.0[index].state = match view.status {
                Progress::Finished(Status::Done) => State::Done,
                Progress::Finished(Status::Failed) => State::Failed,
                Progress::Finished(Status::Skipped) => State::Dropped,
                _ => State::Pending,
            };
        }
        todo
    }

    /// One item makes no list.
    pub fn is_empty(&self) -> bool {
        self.0.len() < 2
    }

    /// Takes note of what happened, and gives the line of the item that it moved.
    pub fn follow(&mut self, entry: &Entry) -> Option<String> {
        let (index, state) = match entry {
            _ if self.is_empty() => return None,
            Entry::Started { .. } | Entry::Asked(_) => {
                let step = without_keys(entry.step()?);
                (self.0.iter().rposition(|item| is_within(&step, &item.path))?, State::Active)
            }
            Entry::Recorded(recorded) => {
                let state = match recorded.record.outcome {
                    Outcome::Done => State::Done,
                    Outcome::Failed | Outcome::Stopped => State::Failed,
                    Outcome::Skipped | Outcome::Cancelled => State::Dropped,
                    _ => return None,
                };
                (self.position(&recorded.key.step)?, state)
            }
            Entry::Ended { status, .. } if status.is_over() => {
                let open = |item: &&mut Item| matches!(item.state, State::Pending | State::Active);
                self.0.iter_mut().filter(open).for_each(|item| item.state = State::Dropped);
                return None;
            }
            _ => return None,
        };
        let before = std::mem::replace(&mut self.0[index].state, state);
        if state == State::Active && !matches!(before, State::Pending | State::Active) {
            // A loop has come round, so what follows is to be done again.
            self.0[index + 1..].iter_mut().for_each(|item| item.state = State::Pending);
        }
        (before != state).then(|| self.0[index].line())
    }

    pub fn list(&self) -> String {
        self.0.iter().map(Item::line).collect::<Vec<_>>().join("\n")
    }

    /// The item that `step` is the whole of: not one of its items or rounds.
    fn position(&self, step: &str) -> Option<usize> {
        let path = without_keys(step);
        self.0.iter().position(|item| item.path == path).filter(|_| !step.ends_with(']'))
    }
}

impl Item {
    fn line(&self) -> String {
        let line = |mark| style(format!("[{mark}] {}", self.text)).for_stderr();
        match self.state {
            State::Pending => line(' '),
            State::Active => line('>').cyan().bold(),
            State::Done => line('x').green(),
            State::Failed => line('!').red(),
            State::Dropped => line('-').dim(),
        }
        .to_string()
    }
}
