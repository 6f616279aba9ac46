//! The tool loop: ask the model, run what it calls, and ask again until it answers.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use kapell_sandbox::{Host, Launcher};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::history::{Entry, History, Outcome};
use super::request::{Dialect, Frame};
use crate::service::{Line, Opened, Reach, Request, Service};
use crate::toolbox::Toolbox;
use crate::wire::{Call, Reply, Stop};
use crate::{Answer, Cause, Event, Failure, Tool, Turn, instructions, parse};

/// The tool that takes a typed answer.
const ANSWER: &str = "StructuredOutput";
/// Far more than a task takes. A model that goes round in circles is stopped by this.
const MOST_REQUESTS: usize = 500;
const MOST_CONTINUATIONS: usize = 3;
const GO_ON: &str = "You hit the output limit. Go on from the exact place where you stopped. \
    A tool call that was cut off did not run: make it again, in smaller parts.";

pub struct Talk<'a> {
    pub service: Arc<Service>,
    pub line: &'a Arc<Line>,
    pub turn: &'a Turn,
    pub dialect: Dialect,
    pub model: &'a str,
    pub max_tokens: Option<u32>,
}

impl Talk<'_> {
    pub fn run(&self, launcher: &Launcher, host: &Host) -> Result<Answer, Failure> {
        let (turn, line) = (self.turn, self.line);
        let all = [Tool::Read, Tool::Search, Tool::Edit, Tool::Shell];
        let toolbox = Toolbox::new(turn, &all, launcher, &line.stop)?;
        let frame = self.frame(&toolbox, host);
        let mut history = History::open(turn, self.dialect);
        line.report(Event::Started { model: self.model.to_owned() });
        let (mut text, mut continuations) = (String::new(), 0);
        for _ in 0..MOST_REQUESTS {
            let mut reply = self.ask(&frame, &mut history)?;
            if !reply.text.is_empty() {
                line.report(Event::Text { text: reply.text.clone() });
            }
            text += &reply.text;
            if reply.stop == Some(Stop::Length) {
                reply.calls.clear();
            }
            history.entries.push(self.dialect.entry(&reply));
            match reply.stop {
                Some(Stop::Refusal) => return Err(Failure::refused()),
                Some(Stop::Length) if continuations == MOST_CONTINUATIONS => {
                    return Err(Failure::truncated());
                }
                Some(Stop::Length) => {
                    continuations += 1;
                    history.tell(GO_ON);
                }
                Some(Stop::Paused) if reply.calls.is_empty() => {}
                _ if reply.calls.is_empty() => return turn.answer(text, None, history.save(turn)?),
                _ => {
                    let mut structured = None;
                    let results =
                        reply.calls.iter().map(|it| self.act(it, &toolbox, &mut structured));
                    history.entries.push(Entry::Results(results.collect()));
                    if structured.is_some() {
                        return turn.answer(text, structured, history.save(turn)?);
                    }
                    (text, continuations) = (String::new(), 0);
                }
            }
        }
        let message = format!("the agent had not finished after {MOST_REQUESTS} requests");
        Err(Failure::new(Cause::Rejected, message))
    }

    fn frame(&self, toolbox: &Toolbox, host: &Host) -> Frame<'_> {
        let files = instructions::users_of_any_client(host);
        let files = [files, instructions::projects_files(&self.turn.cwd)].concat();
        let (mut system, mut tools) =
            (instructions::system_prompt(self.turn, files), toolbox.describe());
        if let Some(schema) = &self.turn.schema {
            let about = "Gives your final answer, and ends your work.";
            tools.push(json!({ "name": ANSWER, "description": about, "inputSchema": schema }));
            system += &format!("\n\nGive your final answer by calling {ANSWER}.");
        }
        let mut search = Reach::Nothing;
        match self.turn.grants(Tool::WebSearch) {
            true if self.dialect == Dialect::Chat => self.line.notice("this API has no web search"),
            true => search = Reach::of(self.turn),
            false => {}
        }
        Frame { model: self.model, system, tools, search, max_tokens: self.max_tokens }
    }

    fn act(&self, call: &Call, toolbox: &Toolbox, structured: &mut Option<Value>) -> Outcome {
        let arguments = Some(call.arguments.trim()).filter(|it| !it.is_empty()).unwrap_or("{}");
        let input = parse::one(arguments.as_bytes()).map_err(|failure| failure.message);
        let input = input.and_then(|input| {
            let fault = || serde_json::from_str::<IgnoredAny>(arguments).err();
            let fault = || fault().map(|fault| format!(": {fault}")).unwrap_or_default();
            input.ok_or_else(|| format!("the arguments are not JSON{}", fault()))
        });
        let (id, name) = (call.id.clone(), call.name.clone());
        let shown = input.as_ref().map_or_else(|_| json!(arguments), Value::clone);
        self.line.report(Event::ToolCall { id: id.clone(), name, input: shown });
        let outcome = match input {
            Err(fault) => Err(fault),
            Ok(input) if call.name == ANSWER && self.turn.schema.is_some() => {
                *structured = Some(input);
                Ok("received".to_owned())
            }
            Ok(input) => toolbox.call(&call.name, &input),
        };
        let failed = outcome.is_err();
        let (Ok(text) | Err(text)) = outcome;
        self.line.report(Event::ToolResult { id: id.clone(), text: text.clone(), failed });
        Outcome { id, text, failed }
    }

    fn ask(&self, frame: &Frame, history: &mut History) -> Result<Reply, Failure> {
        loop {
            match self.exchange(frame.request(history)) {
                Err(failure) if failure.cause == Cause::TooLong && history.make_room() => {
                    self.line
                        .notice("the conversation outgrew the model: dropped older tool output");
                }
                outcome => return outcome,
            }
        }
    }

    /// On a thread of its own: a read cannot be interrupted, and a cancelled turn must not wait.
    fn exchange(&self, request: Request) -> Result<Reply, Failure> {
        let (line, service, over) =
            (self.line.clone(), self.service.clone(), self.line.stop.child());
        let (sender, outcome) = std::sync::mpsc::channel();
        let signal = over.clone();
        thread::spawn(move || {
            let _ = sender.send(until_whole(&line, &service, &request));
            signal.cancel();
        });
        while !over.sleep(Duration::from_secs(3600)) {}
        outcome.try_recv().unwrap_or_else(|_| Err(Failure::cancelled()))
    }
}

fn until_whole(line: &Line, service: &Service, request: &Request) -> Result<Reply, Failure> {
    let mut tries = 0;
    loop {
        let outcome = match line.open(service, request)? {
            Opened::Reply(response) => line.read(service, request, response, &mut |_| {}),
            Opened::Rejected(_, _, mut failure) => {
                if failure.cause == Cause::Rejected && failure.message.contains("max_tokens") {
                    failure.message += ": set `max_tokens` for this back end in config.toml";
                }
                return Err(failure);
            }
        };
        tries += 1;
        match outcome {
            Err(it) if it.cause == Cause::Unavailable => line.back_off(it, tries, None)?,
            outcome => return outcome,
        }
    }
}
