//! The first pass: which kind each step is, which node it gets, and the shape of its value.

use std::collections::BTreeMap;

use super::workflow::Compiled;
use super::{At, Checker, Resource};
use crate::format::{self, StepFile};
use crate::problem::unknown;
use crate::program::NodeId;
use crate::shape::{Fields, Shape};

/// Names that expressions already have.
const RESERVED: [&str; 18] = [
    "inputs", "item", "deps", "round", "previous", "earlier", "this", "loop", "true", "false",
    "none", "not", "and", "or", "if", "else", "in", "is",
];
/// The fields that every step gives.
const OUTCOME: [&str; 4] = ["ok", "status", "error", "diff"];

pub struct Declared<'f> {
    pub node: NodeId,
    pub id: String,
    pub step: &'f StepFile,
    pub at: At,
    pub form: Form<'f>,
    pub shape: Shape,
}

pub enum Form<'f> {
    /// The same step without its `each`.
    Each(Box<Declared<'f>>),
    Loop {
        body: NodeId,
        steps: Vec<Declared<'f>>,
        round: Shape,
    },
    Group(Vec<Declared<'f>>),
    Use(Box<Compiled>),
    Agent {
        output: Option<Shape>,
    },
    Run,
    Call {
        arguments: Shape,
        gives: Shape,
    },
    Approve,
    Stop,
    /// Already reported.
    Broken,
}

impl Checker<'_> {
    /// Declares the `steps` of whatever stands at `at`.
    pub(super) fn declare_steps<'f>(
        &mut self,
        steps: &'f [StepFile],
        parent: NodeId,
        at: &At,
    ) -> Vec<Declared<'f>> {
        let at = at.child("steps");
        if steps.is_empty() {
            self.report(&at, "there are no steps; list them under `steps:`".to_owned());
        }
        let mut taken = BTreeMap::new();
        let mut unnamed = BTreeMap::new();
        let mut declared = Vec::with_capacity(steps.len());
        for (position, step) in steps.iter().enumerate() {
            if self.has_given_up() {
                break;
            }
            let at = at.child(position);
            let keyword = self.check_keys(step, &at);
            let id = step.id.clone().unwrap_or_else(|| {
                let keyword = keyword.unwrap_or("step");
                format!(
                    "{keyword}#{}",
                    unnamed.entry(keyword).and_modify(|count| *count += 1).or_insert(1)
                )
            });
            if let Some(id) = &step.id {
                self.check_name(id, &at.child("id"));
                if taken.insert(id, position).is_some() {
                    self.report(
                        &at.child("id"),
                        format!("another step of this block is called `{id}`; rename one"),
                    );
                }
            }
            let node = self.add_node(id.clone(), Some(parent), position, &at);
            self.count_in(id.len(), &at);
            declared.push(match step.each {
                None => self.declare(node, id, step, keyword, at),
                Some(_) => {
                    let body = self.add_node(String::new(), Some(node), 0, &at);
                    let mut body = self.declare(body, String::new(), step, keyword, at.clone());
                    if let Some(fields) =
                        body.shape.fields().filter(|_| body.shape.field("key").is_none())
                    {
                        body.shape = Shape::record(
                            fields.iter().cloned().chain([("key".to_owned(), Shape::String)]),
                        );
                    }
                    let shape = with_outcome(vec![("items".to_owned(), body.shape.clone().list())]);
                    Declared { node, id, step, at, form: Form::Each(Box::new(body)), shape }
                }
            });
        }
        declared
    }

    fn declare<'f>(
        &mut self,
        node: NodeId,
        id: String,
        step: &'f StepFile,
        keyword: Option<&str>,
        at: At,
    ) -> Declared<'f> {
        let named = |fields: &[(&str, Shape)]| {
            Some(fields.iter().map(|(name, shape)| (name.to_string(), shape.clone())).collect())
        };
        let inner = step.steps.as_deref().unwrap_or_default();
        let (form, own): (Form, Option<Fields>) = match keyword {
            Some("agent") => {
                let output =
                    step.output.as_ref().map(|output| self.parse_type(output, &at.child("output")));
                let mut own = match &output {
                    Some(output) => self.spread(output, &at.child("output")),
                    None => vec![("text".to_owned(), Shape::String)],
                };
                let call = Shape::record([
                    ("tool", Shape::String),
                    ("input", Shape::Any),
                    ("error", Shape::String.optional()),
                ]);
                own.push(("tool_calls".to_owned(), call.list()));
                (Form::Agent { output }, Some(own))
            }
            Some("run") => {
                let changed = Shape::String.list();
                (
                    Form::Run,
                    named(&[
                        ("code", Shape::INT),
                        ("stdout", Shape::String),
                        ("stderr", Shape::String),
                        ("undone", changed),
                    ]),
                )
            }
            Some("approve") => (
                Form::Approve,
                named(&[
                    ("sha256", Shape::String),
                    ("comment", Shape::String),
                    ("by", Shape::String),
                    ("at", Shape::String),
                    ("edited", Shape::Map(Shape::String.into())),
                ]),
            ),
            Some("stop") => (Form::Stop, named(&[])),
            Some("call") => {
                self.declare_call(step.call.as_deref().unwrap_or_default(), &at.child("call"))
            }
            Some("use") => {
                self.declare_use(step.uses.as_deref().unwrap_or_default(), node, &at.child("use"))
            }
            Some("loop") => {
                let body = self.add_node(String::new(), Some(node), 0, &at);
                let steps = self.declare_steps(inner, body, &at);
                let mut own = self.fields_of(&steps, &["rounds", "stalled"]);
                let round = with_outcome(own.clone());
                own.push(("rounds".to_owned(), round.clone().list()));
                (Form::Loop { body, steps, round }, Some(own))
            }
            Some(_) => {
                let steps = self.declare_steps(inner, node, &at);
                let own = self.fields_of(&steps, &[]);
                (Form::Group(steps), Some(own))
            }
            None => (Form::Broken, None),
        };
        Declared { node, id, step, at, form, shape: own.map_or(Shape::Any, with_outcome) }
    }

    fn declare_call<'f>(&mut self, name: &str, at: &At) -> (Form<'f>, Option<Fields>) {
        let signature =
            self.catalog.function(name).map_err(|known| unknown("function", name, known));
        let Some(signature) = self.accept(signature, at) else { return (Form::Broken, None) };
        let gives = Shape::from_schema(&signature.result);
        let own = self.spread(&gives, at);
        (Form::Call { arguments: Shape::from_schema(&signature.arguments), gives }, Some(own))
    }

    fn declare_use<'f>(&mut self, name: &str, node: NodeId, at: &At) -> (Form<'f>, Option<Fields>) {
        let found = self.catalog.find(Resource::Workflow, name, at.file());
        let Some(compiled) = self.accept(found, at).and_then(|found| self.workflow(&found, node))
        else {
            return (Form::Broken, None);
        };
        let own = match &compiled.gives {
            Some(gives) if matches!(gives.bare(), Shape::Any | Shape::Map(_)) => None,
            // A result that passes a whole step on brings that step's outcome with it, which ours replaces.
            Some(gives) if OUTCOME.iter().all(|name| gives.field(name).is_some()) => {
                gives.fields().cloned()
            }
            Some(gives) => Some(self.spread(gives, at)),
            None => Some(Vec::new()),
        };
        let own = own.map(|own| {
            own.into_iter().chain([("report".to_owned(), Shape::String.optional())]).collect()
        });
        (Form::Use(Box::new(compiled)), own)
    }

    /// The fields that a value adds to its step: its own if it is a record, and otherwise `value`.
    fn spread(&mut self, shape: &Shape, at: &At) -> Fields {
        let fields =
            shape.fields().cloned().unwrap_or_else(|| vec![("value".to_owned(), shape.clone())]);
        for (name, _) in fields.iter().filter(|(name, _)| OUTCOME.contains(&&**name)) {
            self.report(
                &at.key(name),
                format!("every step gives `{name}` itself; give this field another name"),
            );
        }
        fields
    }

    /// The fields that a block gives: its named steps.
    fn fields_of(&mut self, steps: &[Declared<'_>], also_taken: &[&str]) -> Fields {
        for step in steps
            .iter()
            .filter(|step| OUTCOME.contains(&&*step.id) || also_taken.contains(&&*step.id))
        {
            self.report(
                &step.at.child("id"),
                format!("the block around this step gives `{}` itself; rename the step", step.id),
            );
        }
        steps.iter().map(|step| (step.id.clone(), step.shape.clone())).collect()
    }

    pub(super) fn check_name(&mut self, name: &str, at: &At) {
        if RESERVED.contains(&name) {
            self.report(
                at,
                format!("`{name}` already means something in expressions; choose another name"),
            );
        } else if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        {
            self.report(
                at,
                format!("`{name}` is not a name; use ASCII letters, digits, `_` and `-`"),
            );
        }
    }

    /// Reports the keys that do not belong, and gives the one that decides the step's kind.
    fn check_keys(&mut self, step: &StepFile, at: &At) -> Option<&'static str> {
        for key in step.unknown.keys().filter(|key| !key.starts_with("x-")) {
            self.report(&at.key(key), unknown_step_key(key));
        }
        let is_loop = step.rounds.is_some();
        let kinds = [
            ("agent", step.agent.is_some()),
            ("run", step.run.is_some()),
            ("call", step.call.is_some()),
            ("approve", step.approve.is_some()),
            ("stop", step.stop.is_some()),
            ("use", step.uses.is_some()),
            ("loop", is_loop),
            ("steps", step.steps.is_some() && !is_loop),
        ];
        let given: Vec<&str> =
            kinds.iter().filter(|(_, given)| *given).map(|(kind, _)| *kind).collect();
        let keyword = match given[..] {
            [keyword] => keyword,
            // A misspelt kind has been reported as an unknown key.
            [] if !step.unknown.is_empty() => return None,
            [] => {
                self.report(at, "this step does nothing; give it `agent`, `run`, `call`, `approve`, `stop`, `use` or `steps`".to_owned());
                return None;
            }
            [first, second, ..] => {
                let advice = if second == "loop" {
                    "put the work under the loop's `steps`"
                } else {
                    "make them two steps"
                };
                self.report(
                    &at.key(second),
                    format!("a step cannot have both `{first}` and `{second}`; {advice}"),
                );
                return None;
            }
        };
        let blocks = ["agent", "run", "use", "loop", "steps"];
        let owners: [(&str, bool, &[&str]); 23] = [
            ("role", step.role.is_some(), &["agent"]),
            ("tools", step.tools.is_some(), &["agent"]),
            ("skill", step.skill.is_some(), &["agent"]),
            ("model", step.model.is_some(), &["agent"]),
            ("backend", step.backend.is_some(), &["agent"]),
            ("session", step.session.is_some(), &["agent"]),
            ("output", step.output.is_some(), &["agent"]),
            ("env", step.env.is_some(), &["run"]),
            ("stdin", step.stdin.is_some(), &["run"]),
            ("host", step.host.is_some(), &["run"]),
            ("clean", step.clean.is_some(), &["run"]),
            ("files", step.files.is_some(), &["approve"]),
            ("with", step.with.is_some(), &["call", "use"]),
            ("until", step.until.is_some(), &["loop"]),
            ("stalled", step.stalled.is_some(), &["loop"]),
            ("undo", step.undo.is_some(), &["loop"]),
            ("as", step.alias.is_some(), &["each"]),
            ("key", step.key.is_some(), &["each"]),
            ("after", step.after.is_some(), &["each"]),
            ("jobs", step.jobs.is_some(), &["each"]),
            ("write", step.write.is_some(), &blocks),
            ("network", step.network.is_some(), &blocks),
            (
                "may_fail",
                step.may_fail.is_some(),
                &["agent", "run", "call", "approve", "use", "loop", "steps"],
            ),
        ];
        for (key, given, owners) in owners {
            if given
                && !owners
                    .iter()
                    .any(|owner| *owner == keyword || *owner == "each" && step.each.is_some())
            {
                self.report(
                    &at.key(key),
                    format!("`{key}` goes with `{}`, not with `{keyword}`", owners.join("`, `")),
                );
            }
        }
        Some(keyword)
    }
}

fn with_outcome(own: Fields) -> Shape {
    let status = Shape::choice(["done", "failed", "skipped", "blocked", "cancelled"]);
    let outcome = OUTCOME.map(str::to_owned).into_iter().zip([
        Shape::Bool,
        status,
        Shape::String.optional(),
        Shape::String,
    ]);
    Shape::record(own.into_iter().filter(|(name, _)| !OUTCOME.contains(&&**name)).chain(outcome))
}

/// A step has too many keys to list, so the words of other tools are answered one by one.
fn unknown_step_key(key: &str) -> String {
    let meant = match key {
        "prompt" | "ask" | "llm" => "agent",
        "command" | "cmd" | "script" | "shell" | "exec" => "run",
        "name" => "id",
        "depends_on" | "dependencies" | "requires" => "needs",
        "when" | "condition" => "if",
        "for" | "foreach" | "for_each" | "matrix" => "each",
        "continue-on-error" | "allow_failure" | "ignore_errors" => "may_fail",
        "retry" | "retries" | "repeat" => "loop",
        "cwd" | "working-directory" => "repo",
        _ => return unknown("key", key, format::keys::<StepFile>()),
    };
    format!("unknown key `{key}`; did you mean `{meant}`?")
}
