//! The second pass: each step's templates, what it waits for, and the blocks that repeat steps.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::declare::{Declared, Form};
use super::visible::Siblings;
use super::{Checker, Visible};
use crate::format::Words;
use crate::limits::MOST_ROUNDS;
use crate::problem::unknown;
use crate::program::{Action, Block, Closing, Each, Kind, NodeId, Place, Wait, Workflow};
use crate::shape::Shape;
use crate::template::infer::item_of;
use crate::template::{Binding, Template};

impl Checker<'_> {
    pub(super) fn define_steps(
        &mut self,
        siblings: &Siblings<'_>,
        outer: &Visible<'_>,
    ) -> Vec<NodeId> {
        for (position, declared) in siblings.steps.iter().enumerate() {
            if self.has_given_up() {
                break;
            }
            let Declared { node, step, at, .. } = declared;
            let needs = match &step.needs {
                Some(needs) => self.needs(needs, declared, siblings, outer),
                None => {
                    siblings.steps[..position].last().map(|above| above.node).into_iter().collect()
                }
            };
            let visible = outer.at(siblings, position, &needs);
            let condition = step
                .condition
                .as_ref()
                .map(|text| self.expression(&text.0, &at.child("if"), &visible).0);
            // Set first: each wait takes note of it.
            self.node(*node).always = step.always.unwrap_or_default();
            self.reads(*node, condition.iter());
            let own = self.node(*node);
            own.description.clone_from(&step.description);
            own.condition = condition;
            own.may_fail = step.may_fail.unwrap_or_default();
            needs.iter().for_each(|need| self.wait(*node, *need));
            self.define(declared, &visible);
        }
        siblings.steps.iter().map(|step| step.node).collect()
    }

    fn needs(
        &mut self,
        needs: &Words,
        declared: &Declared<'_>,
        siblings: &Siblings<'_>,
        outer: &Visible<'_>,
    ) -> Vec<NodeId> {
        let found = needs.as_slice().iter().enumerate().filter_map(|(index, name)| {
            let name = &*name.0;
            match (siblings.get(name), outer) {
                (Some(step), _) => Some(step.node),
                (None, outer) if let Ok((Binding::Step(node), _)) = outer.resolve(name) => Some(node),
                (None, outer) => {
                    let message = match outer.step_ids().any(|id| id == name) {
                        true => format!("step `{name}` is not above this block; put `needs` on the block instead"),
                        false => unknown("step", name, outer.after(siblings).step_ids().filter(|id| *id != declared.id)),
                    };
                    self.report(&declared.at.child("needs").child(index), message);
                    None
                }
            }
        });
        found.collect()
    }

    fn define(&mut self, declared: &Declared<'_>, visible: &Visible<'_>) {
        let Declared { node, step, at, form, .. } = declared;
        if !matches!(form, Form::Each(_)) {
            self.define_limits(declared, visible);
        }
        let kind = match form {
            Form::Each(body) => Kind::Each(Box::new(self.define_each(declared, body, visible))),
            Form::Loop { body, steps, round } => {
                let written = step.rounds.as_ref().map_or("", |rounds| &rounds.0);
                let (bound, shape) = self.count(written, &at.child("loop"), visible);
                if matches!(shape.bare(), Shape::Int(Some(least), _) if *least > MOST_ROUNDS.into())
                {
                    self.report(&at.child("loop"), crate::evaluate::too_many_rounds());
                }
                if let Shape::Int(_, Some(most)) = shape.bare() {
                    self.most_rounds.insert(*node, most.unsigned_abs());
                }
                self.reads(*node, [&bound]);
                self.define_round(declared, *body, steps, round, visible);
                Kind::Loop { bound, body: *body }
            }
            Form::Group(steps) => Kind::Block(Block {
                steps: self.define_steps(&Siblings::new(steps), visible),
                closing: Closing::Group,
            }),
            Form::Use(compiled) => {
                let Workflow { name, inputs, result, report, .. } = &compiled.workflow;
                let wanted = inputs.0.iter().map(|input| {
                    (
                        &input.name,
                        if input.is_required() {
                            input.shape.clone()
                        } else {
                            input.shape.clone().optional()
                        },
                    )
                });
                let with = self.arguments(step.with.as_ref(), &Shape::record(wanted), at, visible);
                self.reads(*node, [&with]);
                let workflow = Workflow {
                    name: name.clone(),
                    inputs: inputs.clone(),
                    with: Some(with),
                    result: result.clone(),
                    report: report.clone(),
                };
                Kind::Block(Block {
                    steps: compiled.steps.clone(),
                    closing: Closing::Workflow(Box::new(workflow)),
                })
            }
            _ => self.define_action(declared, visible).map(Kind::Action).unwrap_or_default(),
        };
        self.node(*node).kind = kind;
    }

    /// The keys that cover each item when the step has an `each`.
    fn define_limits(&mut self, declared: &Declared<'_>, visible: &Visible<'_>) {
        let Declared { node, step, at, shape, .. } = declared;
        let place = Place {
            repo: self.optional(&step.repo, at, "repo", visible),
            write: step.write.as_ref().map(|globs| self.words(globs, &at.child("write"), visible)),
            network: step
                .network
                .as_ref()
                .map(|hosts| self.words(hosts, &at.child("network"), visible)),
        };
        let with_this = visible.with(vec![("this", Binding::This, shape.clone())]);
        let expect = step
            .expect
            .as_ref()
            .map(|text| self.expression(&text.0, &at.child("expect"), &with_this).0);
        let unmet = self.optional(&step.unmet, at, "unmet", &with_this);
        if unmet.is_some() && expect.is_none() && step.until.is_none() {
            self.report(
                &at.key("unmet"),
                "`unmet` is the error of an `expect` or an `until`, so the step needs one"
                    .to_owned(),
            );
        }
        if let Some(Template::Literal(Value::String(name))) = &place.repo
            && !name.is_empty()
        {
            self.repos.push((*node, name.clone(), at.child("repo")));
        }
        // The core times blocks, and it evaluates nothing.
        let is_action = step.steps.is_none() && step.uses.is_none();
        let (timeout, computed) = match &step.timeout {
            Some(text) if is_action && text.0.contains("{{") => {
                (None, self.optional(&step.timeout, at, "timeout", visible))
            }
            Some(text) => (self.accept(crate::parse_duration(&text.0), &at.child("timeout")), None),
            None => (None, None),
        };
        self.reads(
            *node,
            [&place.repo, &place.write, &place.network, &expect, &unmet, &computed]
                .into_iter()
                .flatten(),
        );
        let own = self.node(*node);
        (own.place, own.expect, own.unmet) = (place, expect, unmet);
        (own.timeout, own.computed_timeout) = (timeout, computed);
    }

    fn define_each(
        &mut self,
        declared: &Declared<'_>,
        body: &Declared<'_>,
        visible: &Visible<'_>,
    ) -> Each {
        let Declared { node, step, at, .. } = declared;
        let (list, shape) = match step.each.as_ref().unwrap_or(&Value::Null) {
            Value::String(text) => self.expression(text, &at.child("each"), visible),
            list => self.value(list, &at.child("each"), visible),
        };
        self.require(&Shape::Any.list(), &shape, &at.child("each"));
        if let Some(alias) = step.alias.as_ref().filter(|alias| *alias != "item") {
            self.check_name(alias, &at.child("as"));
        }
        let names = step.alias.as_deref().into_iter().chain(["item"]);
        let with_item =
            visible.with(names.map(|name| (name, Binding::Item(*node), item_of(&shape))).collect());
        let key = step.key.as_ref().map(|text| {
            // "{{ item.a }}-{{ item.b }}" can only be meant as a template.
            let compile = if text.0.contains("{{") { Self::template } else { Self::expression };
            let (key, shape) = compile(self, &text.0, &at.child("key"), &with_item);
            if matches!(shape.bare(), Shape::List(_) | Shape::Record(_) | Shape::Map(_)) {
                self.report(
                    &at.child("key"),
                    format!("a key must be a string or a number, but this is {shape}"),
                );
            }
            key
        });
        let after = step
            .after
            .as_ref()
            .map(|text| self.expression(&text.0, &at.child("after"), &with_item).0);
        if after.is_some() && key.is_none() {
            self.report(
                &at.key("after"),
                "`after` lists keys, so the items need a `key`".to_owned(),
            );
        }
        let jobs = step.jobs.as_ref().map(|text| self.count(&text.0, &at.child("jobs"), visible).0);
        self.reads(*node, [&key, &after, &jobs].into_iter().flatten().chain([&list]));
        let deps = Shape::Map(Arc::new(body.shape.clone()));
        self.define(body, &with_item.with(vec![("deps", Binding::Deps(*node), deps)]));
        Each { list, key, after, jobs, body: body.node }
    }

    fn define_round(
        &mut self,
        declared: &Declared<'_>,
        body: NodeId,
        steps: &[Declared<'_>],
        round: &Shape,
        visible: &Visible<'_>,
    ) {
        let Declared { node, step, at, .. } = declared;
        let inside = visible.with(vec![
            ("round", Binding::Round(*node), Shape::INT),
            ("previous", Binding::Previous(*node), round.clone().optional()),
            ("earlier", Binding::Earlier(*node), round.clone().list()),
        ]);
        let siblings = Siblings::new(steps);
        let steps = self.define_steps(&siblings, &inside);
        let end = inside.after(&siblings);
        let [until, stalled] = [("until", &step.until), ("stalled", &step.stalled)]
            .map(|(key, text)| Some(self.expression(&text.as_ref()?.0, &at.child(key), &end).0));
        if stalled.is_some() && until.is_none() {
            self.report(
                &at.key("stalled"),
                "`stalled` judges a round that misses `until`, so the loop needs one".to_owned(),
            );
        }
        let undo = step.undo.unwrap_or_default();
        if undo && until.is_none() {
            self.report(
                &at.key("undo"),
                "`undo` reverts a round that misses `until`, so the loop needs one".to_owned(),
            );
        }
        self.reads(body, until.iter().chain(&stalled));
        self.node(body).kind =
            Kind::Block(Block { steps, closing: Closing::Round { until, stalled, undo } });
    }

    /// Notes what `templates` read. Reading a step outside `node` also waits for it.
    pub(super) fn reads<'t>(
        &mut self,
        node: NodeId,
        templates: impl IntoIterator<Item = &'t Template>,
    ) {
        for binding in templates.into_iter().flat_map(Template::bindings) {
            self.node(node).reads.insert(binding);
            if let Binding::Step(step) = binding
                && self.nodes[step.0].parent != Some(node)
            {
                // An item or a round waits as part of its step.
                let step_itself = self.lineage(node).find(|node| !self.nodes[node.0].id.is_empty());
                self.wait(step_itself.unwrap_or(node), step);
            }
        }
    }

    fn wait(&mut self, node: NodeId, on: NodeId) {
        let block = self.nodes[on.0].parent;
        let always = self
            .lineage(node)
            .take_while(|node| Some(*node) != block)
            .any(|node| self.nodes[node.0].always);
        let waits = &mut self.node(node).waits;
        if let Err(index) = waits.binary_search_by_key(&on, |wait| wait.on) {
            waits.insert(index, Wait { on, always });
        }
    }

    /// Gives steps the `repo`, `write` and `network` of the blocks around them.
    pub(super) fn hand_down(&mut self, node: NodeId) {
        let place = self.nodes[node.0].place.clone();
        let mut writes = match &self.nodes[node.0].kind {
            Kind::Action(Action::Agent(_) | Action::Run(_)) => place.write.is_some(),
            Kind::Action(Action::Approve { files, .. }) => files.is_some(),
            _ => false,
        };
        for child in self.nodes[node.0].children().to_vec() {
            let own = self.node(child);
            let Place { repo, write, network } = &mut own.place;
            for (inner, outer) in
                [(repo, &place.repo), (write, &place.write), (network, &place.network)]
            {
                if let (None, Some(outer)) = (&inner, outer) {
                    own.reads.extend(outer.bindings());
                    *inner = Some(outer.clone());
                }
            }
            self.hand_down(child);
            writes |= self.nodes[child.0].writes;
        }
        self.node(node).writes = writes;
    }
}

/// Seconds, or a duration such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let span = text.trim().parse::<jiff::Span>().ok();
            span.and_then(|span| {
                span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
            })
        }
    };
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    duration.filter(|duration| !duration.is_zero() && *duration <= YEAR).ok_or_else(|| {
        format!("`{text}` is not a duration; write seconds, or `90s`, `10m` or `1h 30m`")
    })
}
