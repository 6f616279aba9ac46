//! From journal entries to spans. No prompt, input, output or error text goes into one.
//!
//! A *sitting* is one driver's time with the run. It has a span, and its steps' spans lie inside.
//! A step that is unfinished when the sitting ends gets another span in the next.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kapell_engine::Hash;
use kapell_runtime::journal::{Entry, Logged, Recorded, RunStatus};
use opentelemetry::trace::{
    Event, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::SpanData;

use crate::runs::{AgentEvent, Outcome, Phase, Usage};

pub struct Trace {
    pub id: TraceId,
    /// The spans of each sitting that is over.
    pub sittings: Vec<Vec<SpanData>>,
    run: String,
    workflow: String,
    /// What a sitting's span hangs from: the caller's span for the first, and the first for the rest.
    above: SpanId,
    /// By step, and for a tool call by its id too. The sitting itself is the step "".
    open: BTreeMap<(String, Option<String>), Open>,
    closed: Vec<SpanData>,
    spans: u64,
    /// When the sitting last showed a sign of life.
    last: SystemTime,
}

struct Open {
    span: SpanData,
    usage: Option<Usage>,
}

impl Trace {
    /// Ids follow from the run's, so a span that is sent twice is the same span.
    pub fn new(run: &str, caller: &SpanContext) -> Self {
        let own = TraceId::from_hex(&format!("{:.32}", Hash::of(run))).expect("hex digits");
        Self {
            id: if caller.is_valid() { caller.trace_id() } else { own },
            sittings: Vec::new(),
            run: run.to_owned(),
            workflow: String::new(),
            above: caller.span_id(),
            open: BTreeMap::new(),
            closed: Vec::new(),
            spans: 0,
            last: SystemTime::UNIX_EPOCH,
        }
    }

    pub fn add(&mut self, Logged { at, entry }: &Logged) {
        let at = SystemTime::try_from(*at).unwrap_or(self.last);
        if let Entry::Driving(_) = entry {
            self.end(RunStatus::Interrupted);
        }
        // What the next driver logs before it takes over must not lengthen a killed one's sitting.
        if !matches!(entry, Entry::Reloaded { .. } | Entry::Forgot { .. } | Entry::Notice { .. }) {
            self.last = at;
        }
        match entry {
            Entry::Began(manifest) => self.workflow = manifest.name.clone(),
            Entry::Driving(driving) => {
                let sandbox = driving
                    .sandbox
                    .map(|sandbox| KeyValue::new("kapell.sandbox", sandbox.to_string()));
                self.step("").span.attributes.extend(sandbox);
            }
            Entry::Started { step, kind, .. } => {
                self.set(step, "kapell.step.kind", kind);
                if kind == "agent" {
                    self.set(step, "gen_ai.operation.name", "invoke_agent");
                }
            }
            Entry::Agent { step, detail } => self.agent(step, detail),
            Entry::Asked(question) => self.event(&question.step, "asked"),
            Entry::Answered(answer) => self.event(&answer.step, &word(answer.verdict)),
            Entry::Paused(pause) => self.event(&pause.step, "paused"),
            Entry::Recorded(recorded) => self.recorded(recorded),
            Entry::Ended { status, .. } => self.end(*status),
            Entry::Reloaded { .. }
            | Entry::Prompted { .. }
            | Entry::Acting { .. }
            | Entry::Printed { .. }
            | Entry::Notice { .. }
            | Entry::Forgot { .. } => {}
        }
    }

    fn agent(&mut self, step: &str, event: &AgentEvent) {
        match event {
            AgentEvent::Started { model } => self.set(step, "gen_ai.request.model", model),
            AgentEvent::Usage(usage) => {
                for step in [step, ""] {
                    *self.step(step).usage.get_or_insert_default() += *usage;
                }
            }
            AgentEvent::ToolCall { id, name, .. } => {
                let parent = self.step(step).span.span_context.span_id();
                let mut call = self.begin(format!("execute_tool {name}"), parent);
                call.span.attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
                call.span.attributes.push(KeyValue::new("gen_ai.tool.name", name.clone()));
                self.open.insert((step.to_owned(), Some(id.clone())), call);
            }
            AgentEvent::ToolResult { id, failed, .. } => {
                self.close(step, Some(id.clone()), if *failed { "failed" } else { "done" });
            }
            AgentEvent::Text { .. } | AgentEvent::Notice { .. } => {}
        }
    }

    fn recorded(&mut self, Recorded { key, record, .. }: &Recorded) {
        if key.step.is_empty() {
            return;
        }
        self.step(&key.step);
        let opens = matches!(
            record.outcome,
            Outcome::Opened | Outcome::Items { .. } | Outcome::Rounds { .. }
        );
        if !opens && key.phase != Phase::Halt {
            self.close(&key.step, None, &word(&record.outcome));
        }
    }

    /// The open span of a step. It begins now if there is none, as do those of the blocks around it.
    fn step(&mut self, step: &str) -> &mut Open {
        let key = (step.to_owned(), None);
        if !self.open.contains_key(&key) {
            let (around, name) = place(step);
            let mut open = if step.is_empty() {
                self.begin(format!("kapell {}", self.workflow), self.above)
            } else {
                let parent = self.step(around).span.span_context.span_id();
                self.begin(name, parent)
            };
            open.span.attributes.push(match step {
                "" => KeyValue::new("kapell.workflow", self.workflow.clone()),
                step => KeyValue::new("kapell.step", step.to_owned()),
            });
            self.open.insert(key.clone(), open);
        }
        self.open.get_mut(&key).expect("opened above")
    }

    fn begin(&mut self, name: String, parent: SpanId) -> Open {
        self.spans += 1;
        let id = format!("{:.16}", Hash::of(format!("{} {}", self.run, self.spans)));
        let id = SpanId::from_hex(&id).expect("hex digits");
        let span = SpanData {
            span_context: SpanContext::new(
                self.id,
                id,
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: parent,
            parent_span_is_remote: self.spans == 1 && parent != SpanId::INVALID,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: self.last,
            end_time: self.last,
            attributes: vec![KeyValue::new("kapell.run", self.run.clone())],
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: InstrumentationScope::builder("kapell").build(),
        };
        if self.spans == 1 {
            self.above = id;
        }
        Open { span, usage: None }
    }

    fn set(&mut self, step: &str, key: &'static str, value: &str) {
        let attributes = &mut self.step(step).span.attributes;
        attributes.retain(|attribute| attribute.key.as_str() != key);
        attributes.push(KeyValue::new(key, value.to_owned()));
    }

    fn event(&mut self, step: &str, name: &str) {
        let event = Event::new(name.to_owned(), self.last, Vec::new(), 0);
        self.step(step).span.events.events.push(event);
    }

    fn close(&mut self, step: &str, call: Option<String>, status: &str) {
        let Some(Open { mut span, usage }) = self.open.remove(&(step.to_owned(), call)) else {
            return;
        };
        span.end_time = self.last.max(span.start_time);
        span.attributes.push(KeyValue::new("kapell.status", status.to_owned()));
        if status == "failed" {
            span.status = Status::error("failed");
        }
        if let Some(usage) = usage {
            // The total has other names, or a sum over the trace would count everything twice.
            let prefix = if step.is_empty() { "kapell.total" } else { "gen_ai.usage" };
            let counts = [
                ("input_tokens", usage.tokens() - usage.output),
                ("output_tokens", usage.output),
                ("cache_read.input_tokens", usage.cache_read),
                ("cache_creation.input_tokens", usage.cache_write),
            ];
            let cost = if step.is_empty() { "kapell.total.cost_usd" } else { "kapell.cost_usd" };
            span.attributes.extend(
                counts.map(|(name, count)| KeyValue::new(format!("{prefix}.{name}"), count as i64)),
            );
            span.attributes.extend(usage.cost_usd.map(|dollars| KeyValue::new(cost, dollars)));
        }
        self.closed.push(span);
    }

    fn end(&mut self, status: RunStatus) {
        let left = if status.is_over() { "cancelled".to_owned() } else { status.to_string() };
        while let Some((step, call)) = self.open.keys().next_back().cloned() {
            self.close(
                &step,
                call,
                &if step.is_empty() { status.to_string() } else { left.clone() },
            );
        }
        if !self.closed.is_empty() {
            self.sittings.push(std::mem::take(&mut self.closed));
        }
    }
}

/// The block around a step, and the step's name without its keys: those would make every name unique.
/// For `build[api].test` they are `build[api]` and `build[].test`.
fn place(step: &str) -> (&str, String) {
    let (mut around, mut name, mut in_key) = ("", String::new(), false);
    let mut characters = step.char_indices();
    while let Some((at, character)) = characters.next() {
        match (in_key, character) {
            (true, '\\') => drop(characters.next()),
            (true, ']') => in_key = false,
            (true, _) => {}
            (false, '[') => (around, name, in_key) = (&step[..at], name + "[]", true),
            (false, '.') => (around, name) = (&step[..at], name + "."),
            (false, _) => name.push(character),
        }
    }
    (around, name)
}

/// As the journal spells it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
