//! Live progress on stderr: a line for each step that runs, with its time and tokens.

use std::collections::{HashMap, HashSet};
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use jiff::Timestamp;
use kapell_ops::runs::{AgentEvent, Entry, Logged, Outcome, Recorded, Run, Usage};

use super::todo::Todo;
use super::words;
use crate::cli::output::{plain, remark};

pub struct Progress {
    run: String,
    workflow: String,
    /// Present at a terminal.
    live: Option<MultiProgress>,
    running: HashMap<Arc<str>, Running>,
    /// The models that have been named.
    models: HashSet<String>,
    todo: Todo,
    /// Where the to-do list stays in view, at a terminal.
    board: Option<ProgressBar>,
}

struct Running {
    started: Timestamp,
    is_call: bool,
    usage: Usage,
    doing: String,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(run: &Run) -> Self {
        let live = std::io::stderr()
            .is_terminal()
            .then(MultiProgress::new)
            .filter(|live| !live.is_hidden());
        let todo = Todo::of(run);
        let board = live.as_ref().filter(|_| !todo.is_empty()).map(|live| {
            let look = ProgressStyle::with_template("{msg}").expect("the template is valid");
            let board = live.add(ProgressBar::new_spinner().with_style(look));
            board.with_finish(indicatif::ProgressFinish::AndClear)
        });
        let (run, workflow) = (run.folder.id.clone(), plain(run.name()));
        Self { run, workflow, live, running: HashMap::new(), models: HashSet::new(), todo, board }
    }

    pub fn show(&mut self, logged: &Logged) {
        let moved = self.todo.follow(&logged.entry);
        let is_whole = match logged.entry {
            Entry::Ended { status, .. } => status.is_over(),
            _ => matches!(logged.entry, Entry::Driving(_)),
        };
        let begins = matches!(logged.entry, Entry::Started { .. });
        if !begins {
            self.show_entry(logged);
        }
        match (&self.board, &logged.entry) {
            _ if self.todo.is_empty() => {}
            (Some(_), Entry::Ended { .. }) => self.say(&self.todo.list()),
            (Some(board), _) if is_whole || moved.is_some() => board.set_message(self.todo.list()),
            (Some(_), _) => {}
            (None, _) if is_whole => self.say(&self.todo.list()),
            // How each item ended is in the list that comes last.
            (None, Entry::Recorded(_)) => {}
            (None, _) => moved.iter().for_each(|line| self.say(line)),
        }
        if begins {
            self.show_entry(logged);
        }
    }

    fn show_entry(&mut self, Logged { at, entry }: &Logged) {
        match entry {
            Entry::Driving(driving) => {
                self.models.extend(driving.backends.iter().filter_map(|it| it.model.clone()));
                let line = words::joined([
                    format!("{} {}", self.workflow, self.run),
                    words::driving(driving),
                ]);
                self.say(&style(line).for_stderr().dim().to_string());
            }
            Entry::Started { step, kind, .. } => self.start(step, kind, *at),
            // Which model is a client's default shows only once it has started.
            Entry::Agent { detail: AgentEvent::Started { model }, .. }
                if !model.is_empty() && self.models.insert(model.clone()) =>
            {
                let line = format!("model: {}", words::first_line(model, 80));
                self.say(&style(line).for_stderr().dim().to_string());
            }
            // Without a live line, a wait for a rate limit would look like a hang.
            Entry::Agent { step, detail: AgentEvent::Notice { text } } if self.live.is_none() => {
                self.say(&format!("! {}", labelled(step, text)));
            }
            Entry::Agent { step, detail } => self.hear(step, detail),
            Entry::Notice { step, text } => {
                self.say(&format!("{} {}", style("!").for_stderr().yellow(), labelled(step, text)))
            }
            Entry::Asked(question) if !self.running.is_empty() => {
                self.say(&format!(
                    "? {} waits for an answer: `kapell approve {}`",
                    plain(&question.step),
                    self.run
                ));
            }
            Entry::Paused(pause) => _ = self.running.remove(&pause.step),
            Entry::Recorded(recorded) => self.finish(recorded, *at),
            _ => {}
        }
    }

    fn start(&mut self, step: &Arc<str>, kind: &str, started: Timestamp) {
        let bar = self.live.as_ref().map(|live| {
            let look = ProgressStyle::with_template(
                "{spinner:.cyan} {prefix}  {elapsed:.dim} {wide_msg:.dim}",
            )
            .expect("the template is valid");
            let bar = live.add(
                ProgressBar::new_spinner()
                    .with_style(look)
                    .with_prefix(words::first_line(step, 60)),
            );
            bar.enable_steady_tick(Duration::from_millis(120));
            bar.with_finish(indicatif::ProgressFinish::AndClear)
        });
        if bar.is_none() && kind == "agent" {
            self.say(&format!("… {}", plain(step)));
        }
        self.running.insert(
            step.clone(),
            Running {
                started,
                is_call: kind == "call",
                usage: Usage::default(),
                doing: String::new(),
                bar,
            },
        );
    }

    fn hear(&mut self, step: &str, event: &AgentEvent) {
        let Some(running) = self.running.get_mut(step) else { return };
        match event {
            AgentEvent::Usage(usage) => running.usage += *usage,
            AgentEvent::ToolCall { name, input, .. } => {
                let subject =
                    input.as_object().into_iter().flatten().find_map(|(_, value)| value.as_str());
                running.doing =
                    words::first_line(&format!("{name} {}", subject.unwrap_or_default()), 80);
            }
            AgentEvent::Notice { text } => running.doing = words::first_line(text, 80),
            _ => {}
        }
        if let Some(bar) = &running.bar {
            bar.set_message(words::joined([
                format!("· {} tokens", words::count(running.usage.tokens())),
                running.doing.clone(),
            ]));
        }
    }

    fn finish(&mut self, Recorded { key, record, error, .. }: &Recorded, at: Timestamp) {
        let Some(running) = self.running.remove(&key.step) else { return };
        let is_done = record.outcome == Outcome::Done;
        // A function that succeeds is kapell's own bookkeeping.
        if running.is_call && is_done {
            return;
        }
        let mark = if is_done { style("✓").green() } else { style("✗").red() };
        let figures = words::joined([
            words::seconds(at.duration_since(running.started).as_secs_f64()),
            words::usage(&running.usage),
        ]);
        let error = error.as_ref().map(|it| format!("  {}", words::gist(it))).unwrap_or_default();
        drop(running);
        self.say(&format!(
            "{} {}  {}{error}",
            mark.for_stderr(),
            plain(&key.step),
            style(figures).for_stderr().dim()
        ));
    }

    fn say(&self, line: &str) {
        match &self.live {
            Some(live) => live.suspend(|| remark(line)),
            None => remark(line),
        }
    }
}

fn labelled(step: &str, text: &str) -> String {
    let text = words::indented(text);
    if step.is_empty() {
        text.trim_start().to_owned()
    } else {
        format!("{}: {}", plain(step), text.trim_start())
    }
}
