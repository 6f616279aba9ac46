//! The steps that do the work: agents, commands, calls, approvals and stops.

use std::collections::BTreeMap;

use super::declare::{Declared, Form};
use super::{At, Checker, Resource, Visible};
use crate::format::{Scalar, Words};
use crate::problem::unknown;
use crate::program::{Action, Agent, Pick, Run};
use crate::shape::Shape;
use crate::template::Template;

impl Checker<'_> {
    pub(super) fn define_action(
        &mut self,
        declared: &Declared<'_>,
        visible: &Visible<'_>,
    ) -> Option<Action> {
        let Declared { node, step, at, form, .. } = declared;
        Some(match form {
            Form::Agent { output } => {
                Action::Agent(Box::new(self.agent(declared, output.clone(), visible)?))
            }
            Form::Run => Action::Run(self.run(declared, visible)?),
            Form::Call { arguments, gives } => {
                let with = self.arguments(step.with.as_ref(), arguments, at, visible);
                self.reads(*node, [&with]);
                Action::Call { function: step.call.clone()?, with, gives: gives.clone() }
            }
            Form::Approve => {
                let text = self.prose(&step.approve.as_ref()?.0, &at.child("approve"), visible);
                let files =
                    step.files.as_ref().map(|files| self.words(files, &at.child("files"), visible));
                self.reads(*node, files.iter().chain([&text]));
                Action::Approve { text, files }
            }
            Form::Stop => {
                let message = self.prose(&step.stop.as_ref()?.0, &at.child("stop"), visible);
                self.reads(*node, [&message]);
                Action::Stop(message)
            }
            Form::Each(_) | Form::Loop { .. } | Form::Group(_) | Form::Use(_) | Form::Broken => {
                return None;
            }
        })
    }

    fn agent(
        &mut self,
        declared: &Declared<'_>,
        output: Option<Shape>,
        visible: &Visible<'_>,
    ) -> Option<Agent> {
        let Declared { node, step, at, .. } = declared;
        let prompt = &step.agent.as_ref()?.0;
        if prompt.trim().is_empty() {
            self.report(
                &at.key("agent"),
                "the prompt is empty; say what the agent should do".to_owned(),
            );
        }
        let agent = Agent {
            prompt: self.prose(prompt, &at.child("agent"), visible),
            role: step
                .role
                .as_ref()
                .map(|name| self.pick(Resource::Role, name, &at.child("role"), visible)),
            tools: step.tools.as_ref().map(|names| self.words(names, &at.child("tools"), visible)),
            skill: step
                .skill
                .as_ref()
                .map(|name| self.pick(Resource::Skill, name, &at.child("skill"), visible)),
            model: self.optional(&step.model, at, "model", visible),
            backend: self.optional(&step.backend, at, "backend", visible),
            session: self.optional(&step.session, at, "session", visible),
            output,
            pause: visible.pause,
        };
        if let Some(backend @ Template::Literal(_)) = &agent.backend {
            let (name, known) = (backend.source(), self.catalog.backends());
            if !known.contains(&name) {
                self.report(&at.child("backend"), unknown("back end", &name, known));
            }
        }
        let picks = [&agent.role, &agent.skill].into_iter().flatten().map(|pick| &pick.name);
        let others =
            [&agent.tools, &agent.model, &agent.backend, &agent.session].into_iter().flatten();
        self.reads(*node, picks.chain(others).chain([&agent.prompt]));
        Some(agent)
    }

    /// Looks up every name that the template is known to give.
    fn pick(&mut self, resource: Resource, name: &Scalar, at: &At, visible: &Visible<'_>) -> Pick {
        let (name, shape) = self.template(&name.0, at, visible);
        let mut known = BTreeMap::new();
        if let Shape::Choice(choices) = shape.bare() {
            for choice in choices.iter() {
                let found = self.catalog.find(resource, choice, at.file());
                known.extend(self.accept(found, at).map(|found| (choice.clone(), found)));
            }
        }
        Pick { name, from: at.file().to_owned(), known }
    }

    fn run(&mut self, declared: &Declared<'_>, visible: &Visible<'_>) -> Option<Run> {
        let Declared { node, step, at, .. } = declared;
        let command = step.run.as_ref()?;
        if command.as_slice().first().is_none_or(|word| word.0.trim().is_empty()) {
            self.report(&at.key("run"), "the command is empty".to_owned());
        }
        let argv = match command {
            Words::One(Scalar(script)) => {
                self.warn_of_template(script, &at.child("run"), visible);
                Template::Literal(["/bin/sh", "-e", "-c", script].into_iter().collect())
            }
            words => self.words(words, &at.child("run"), visible),
        };
        let env = step.env.iter().flatten().map(|(name, value)| {
            if name.is_empty() || name.contains(['=', '\0']) {
                self.report(
                    &at.child("env").key(name),
                    format!("`{name}` cannot name an environment variable"),
                );
            }
            (name.clone(), self.template(&value.0, &at.child("env").child(name), visible).0)
        });
        let env: Vec<_> = env.collect();
        let stdin =
            step.stdin.as_ref().map(|text| self.prose(&text.0, &at.child("stdin"), visible));
        self.reads(*node, env.iter().map(|(_, value)| value).chain(&stdin).chain([&argv]));
        let (host, clean) = (step.host.unwrap_or_default(), step.clean.unwrap_or_default());
        Some(Run { argv, env, stdin, host, clean })
    }

    /// Scripts may hold braces of their own, as `docker --format` does, so this is no error.
    fn warn_of_template(&mut self, script: &str, at: &At, visible: &Visible<'_>) {
        let reads_a_value = script.match_indices("{{").find(|(offset, _)| {
            let mut names =
                script[offset + 2..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_');
            names.next().is_some_and(|name| !name.is_empty() && visible.resolve(name).is_ok())
        });
        if let Some((offset, braces)) =
            reads_a_value.filter(|_| self.warnings.len() < super::MOST_PROBLEMS)
        {
            let message = "a script is never a template, so this stays as it is; pass the value through `env` or `stdin`";
            let warning =
                self.locator.problem(&at.within(script, offset, braces), message.to_owned());
            self.warnings.push(warning);
        }
    }
}
