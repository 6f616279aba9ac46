//! A protocol as code reads it, before any model does.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use kapell_engine::{Found, Hash, Problem, Problems, Resource, unknown};
use kapell_runtime::catalog::Finder;
use kapell_runtime::matter::Matter;
use kapell_runtime::role::Role;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::placeholders::Placeholders;
use super::{DRAFT, layout};

/// Changes whenever an approved workflow should no longer be used.
const VERSION: u32 = 2;
/// A model has to hold all of it, and its workflow, in mind.
const MOST_BYTES: usize = 200_000;
const MOST_STEPS: usize = 200;
const MOST_MENTIONS: usize = 1000;
/// The agents that opencode and Claude Code have built in, and the roles that stand in for them.
const STAND_INS: [(&str, &str); 5] = [
    ("general", "general"),
    ("general-purpose", "general"),
    ("build", "general"),
    ("explore", "explore"),
    ("plan", "explore"),
];

/// Every text in it is a template.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Protocol {
    pub name: String,
    pub description: Option<String>,
    pub model: Option<String>,
    /// With each step numbered by its position.
    pub text: String,
    pub steps: Vec<Step>,
    pub directives: Vec<Directive>,
    pub agents: Vec<Agent>,
    /// The installed skills that it names.
    pub skills: Vec<String>,
    /// The highest `$N`.
    pub words: usize,
    /// The steps that fill its placeholders.
    pub prelude: Vec<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub text: String,
    /// The roles that may do it. Empty leaves that open.
    pub roles: Vec<String>,
    /// Those that it calls in so many words.
    pub calls: Vec<String>,
    pub repeats_from: Option<usize>,
    pub stops: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Directive {
    /// Absent for one that stands outside the steps.
    pub step: Option<usize>,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// As the protocol has it, without the `@`.
    pub name: String,
    pub role: String,
    pub may_edit: bool,
}

struct Reader<'a> {
    file: &'a Found,
    finder: &'a Finder<'a>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

impl Protocol {
    /// It also gives warnings.
    pub fn read(
        name: &str,
        file: &Found,
        finder: &Finder,
    ) -> Result<(Self, Vec<Problem>), Problems> {
        let matter = Matter::of(file);
        let mut reader = Reader { file, finder, problems: Vec::new(), warnings: Vec::new() };
        reader.problems.extend(matter.fault());
        if matter.body.trim().is_empty() {
            return Err(matter.problem("", "the protocol is empty").into());
        }
        if matter.body.len() > MOST_BYTES {
            let limit = format!(
                "a protocol has at most {} KB; move long texts into skills",
                MOST_BYTES / 1000
            );
            return Err(matter.problem("", limit).into());
        }
        let protocol = reader.protocol(name, &matter)?;
        match reader.problems.is_empty() {
            true => Ok((protocol, reader.warnings)),
            false => Err(reader.problems.into_iter().collect()),
        }
    }

    /// Covers all that the workflow was made from, and not how the file is saved or named.
    pub fn hash(&self) -> Hash {
        Hash::of(
            serde_json::json!([VERSION, Self { name: String::new(), ..self.clone() }]).to_string(),
        )
    }
}

impl Reader<'_> {
    fn protocol(&mut self, name: &str, matter: &Matter) -> Result<Protocol, Problem> {
        let text = &*self.file.text;
        let body = text.len() - matter.body.trim_start().len()..text.len();
        let project = &self.finder.folders.project;
        let is_file = |name: &str| crate::tasks::is_inside(name) && project.join(name).is_file();
        let mut places = Placeholders::find(text, body.start, is_file);
        let layout::Steps { items, left_out } = layout::steps(text, body.start);
        if let Some(item) = items.get(MOST_STEPS) {
            let limit = format!("a protocol has at most {MOST_STEPS} steps; split it");
            return Err(self.problem(item.digits.clone(), limit));
        }
        if let Some(mention) = places.mentions.get(MOST_MENTIONS) {
            let limit = format!(
                "a protocol has at most {MOST_MENTIONS} `@` words; move long texts into skills"
            );
            return Err(self.problem(mention.clone(), limit));
        }
        if let Some(digits) = left_out {
            let message = "this item is no step, since a heading above it ends the steps; if it is one, number it on from the last step";
            self.warnings.push(self.problem(digits, message.to_owned()));
        }
        for (item, position) in items.iter().zip(1..) {
            places.edits.push((item.digits.clone(), format!("{position}")));
        }
        places.edits.sort_by_key(|(span, _)| span.start);
        self.warn_of_numbers(&items);

        let mut spans: Vec<_> = items.into_iter().map(|item| item.span).collect();
        spans.extend(spans.is_empty().then(|| body.clone()));
        let around = [body.start..spans[0].start, spans[spans.len() - 1].end..body.end];
        let parts = spans.iter().cloned().zip((1..).map(Some)).chain(around.map(|it| (it, None)));
        let directives: Vec<(Option<usize>, Range<usize>)> = parts
            .flat_map(|(span, step)| {
                layout::directives(text, span).into_iter().map(move |it| (step, it))
            })
            .collect();
        // What a directive says is for its agent, and steers nothing.
        let is_said = |at: usize| directives.iter().any(|(_, words)| words.contains(&at));

        let mentions: Vec<_> = places.mentions.iter().filter(|it| !is_said(it.start)).collect();
        let mut agents = self.agents(&mentions);
        let alone = self.command_agent(matter, &mut agents, &mentions);
        let steps = spans.iter().zip(1..).map(|(span, number)| {
            let (calls, mut roles) = self.roles(span, &mentions, &agents);
            roles.extend(alone.clone());
            let stops =
                text[span.clone()].match_indices("STOP").any(|(at, _)| !is_said(span.start + at));
            let repeats_from = self.jumps(span, number, spans.len(), &is_said);
            Step { text: places.template(text, span.clone()), roles, calls, repeats_from, stops }
        });
        let steps = steps.collect();
        let directive = |(step, words): &(_, Range<usize>)| Directive {
            step: *step,
            text: places.template(text, words.clone()),
        };
        Ok(Protocol {
            name: name.to_owned(),
            description: matter.text("description"),
            // opencode may add a variant, which no back end takes as part of the name.
            model: matter.text("model").and_then(|it| it.split('#').next().map(str::to_owned)),
            text: places.template(text, body.clone()),
            steps,
            directives: directives.iter().map(directive).collect(),
            agents,
            skills: self.skills(body.start),
            words: places.words,
            prelude: places.steps(),
        })
    }

    fn warn_of_numbers(&mut self, items: &[layout::Item]) {
        let printed = |item: &layout::Item| &self.file.text[item.digits.clone()];
        let odd = items.iter().zip(1..).find(|(item, at)| printed(item) != format!("{at}"));
        // Markdown numbers a list of ones by itself.
        if let Some((item, position)) = odd.filter(|_| items.iter().any(|it| printed(it) != "1")) {
            let message = format!(
                "this is step {position}: a reference means a position, whatever number is printed"
            );
            self.warnings.push(self.problem(item.digits.clone(), message));
        }
    }

    fn agents(&mut self, mentions: &[&Range<usize>]) -> Vec<Agent> {
        let mut agents: BTreeMap<&str, Result<Agent, String>> = BTreeMap::new();
        for &span in mentions {
            let name = &self.file.text[span.clone()];
            let looks_like_a_file = Path::new(name).extension().is_some() && name.contains('/');
            match agents.entry(name).or_insert_with(|| self.agent(name)) {
                Err(error)
                    if self.is_call(span)
                        || self.title(span).is_some() && !name.contains(['.', '/']) =>
                {
                    self.problems.push(self.problem(span.clone(), error.clone()));
                }
                Err(_) if looks_like_a_file => {
                    let message =
                        format!("the workspace has no file {name}, so this stays as it is");
                    self.warnings.push(self.problem(span.clone(), message));
                }
                _ => {}
            }
        }
        agents.into_values().flatten().collect()
    }

    fn agent(&self, name: &str) -> Result<Agent, String> {
        let find = |role: &str| self.finder.find(Resource::Role, role, DRAFT);
        let is_own = self.finder.own_names(Resource::Role).iter().any(|own| own == name);
        let stand_in =
            STAND_INS.iter().find(|(known, _)| !is_own && known.eq_ignore_ascii_case(name));
        let role = stand_in.map_or(name, |(_, role)| role);
        let file =
            find(role).map_err(|error| error.replacen("unknown role", "unknown agent", 1))?;
        Ok(Agent {
            name: name.to_owned(),
            role: role.to_owned(),
            may_edit: Role::parse(&file)?.may_edit(),
        })
    }

    /// The command's own `agent`. Where the protocol calls others, the engine takes its place and only
    /// its limits on calling are left. Otherwise it does every step, and this gives its role.
    fn command_agent(
        &mut self,
        matter: &Matter,
        agents: &mut Vec<Agent>,
        mentions: &[&Range<usize>],
    ) -> Option<String> {
        let name = matter.text("agent")?;
        if agents.is_empty() && name != "orchestrator" {
            let agent = self
                .agent(&name)
                .map_err(|it| self.problems.push(matter.problem("agent", it)))
                .ok()?;
            agents.push(agent);
            return Some(agents[0].role.clone());
        }
        let leader = Role::parse(&self.finder.find(Resource::Role, &name, DRAFT).ok()?).ok()?;
        for &span in mentions {
            let called = &self.file.text[span.clone()];
            if agents.iter().any(|it| it.name == called) && !leader.permits("task", called) {
                let message = format!("the permissions of `{name}` do not let it call `{called}`");
                self.problems.push(self.problem(span.clone(), message));
            }
        }
        None
    }

    /// The roles that the step calls, and all that it names by `@` or by their assigned titles.
    fn roles(
        &self,
        step: &Range<usize>,
        mentions: &[&Range<usize>],
        agents: &[Agent],
    ) -> (Vec<String>, Vec<String>) {
        let (mut calls, mut named) = (Vec::new(), Vec::new());
        let words = self.file.text[step.clone()].to_lowercase();
        for &span in mentions {
            let name = &self.file.text[span.clone()];
            let Some(agent) = agents.iter().find(|agent| agent.name == name) else { continue };
            let is_here = step.contains(&span.start);
            if is_here && self.is_call(span) && !calls.contains(&agent.role) {
                calls.push(agent.role.clone());
            }
            let by_title =
                self.title(span).is_some_and(|title| words.contains(&title.to_lowercase()));
            if (is_here || by_title) && !named.contains(&agent.role) {
                named.push(agent.role.clone());
            }
        }
        (calls, named)
    }

    /// The line up to the `@` of this mention.
    fn before(&self, mention: &Range<usize>) -> &str {
        self.file.text[..mention.start - 1].rsplit('\n').next().unwrap_or_default()
    }

    fn is_call(&self, mention: &Range<usize>) -> bool {
        static CALL: LazyLock<Regex> = pattern!(
            r"(?i)(\bnot |\bnever |n.t )?\b(call|invoke|resume|delegate to)( (a|the))?( (new|fresh|same))?[\s*`]+$"
        );
        CALL.captures(self.before(mention)).is_some_and(|call| call.get(1).is_none())
    }

    /// `Analyst`, for a mention in a line such as "- Analyst: @general".
    fn title(&self, mention: &Range<usize>) -> Option<&str> {
        static ASSIGNED: LazyLock<Regex> =
            pattern!(r"^\s*[-*+]\s+[*_]*([\w /-]{2,40}?)[*_]*:[\s*_`]*$");
        Some(ASSIGNED.captures(self.before(mention))?.get(1)?.as_str())
    }

    /// Checks the step's references, and gives the step that it repeats from.
    fn jumps(
        &mut self,
        step: &Range<usize>,
        number: usize,
        count: usize,
        is_said: &impl Fn(usize) -> bool,
    ) -> Option<usize> {
        static JUMP: LazyLock<Regex> = pattern!(
            r"(?i)(\bnot |\bnever |n.t )?\b(?:(repeat|restart|retry|start again|start over)(?:[^.\n]{0,30}?\b(?:from|at))?|(?:go|proceed|jump|continue|skip|return|back)[\s*_]+(?:to|with|at))[\s*_]+steps?[\s*_]+([0-9]{1,9})"
        );
        let mut earliest: Option<usize> = None;
        for jump in JUMP.captures_iter(&self.file.text[step.clone()]) {
            let Some(digits) = jump.get(3).filter(|_| jump.get(1).is_none()) else { continue };
            let span = step.start + digits.start()..step.start + digits.end();
            let (target, repeats) = (digits.as_str().parse().unwrap_or(0), jump.get(2).is_some());
            if is_said(span.start) {
                continue;
            }
            if !(1..=count).contains(&target) {
                let message = format!(
                    "there is no step {target}: a reference means a position, from 1 to {count}"
                );
                self.problems.push(self.problem(span, message));
            } else if repeats && target > number {
                let message =
                    format!("step {number} cannot repeat step {target}, which comes after it");
                self.problems.push(self.problem(span, message));
            } else if repeats || target < number {
                earliest = Some(earliest.map_or(target, |other| other.min(target)));
            }
        }
        earliest
    }

    fn skills(&mut self, start: usize) -> Vec<String> {
        static NAMED: LazyLock<Regex> =
            pattern!(r"(?i)`([\w-]+)`[\s*]+skill\b|\bskill[\s:*]+`([\w-]+)`");
        let (text, mut known) =
            (&self.file.text[start..], self.finder.names(Resource::Skill, DRAFT));
        for name in NAMED.captures_iter(text).filter_map(|it| it.get(1).or(it.get(2))) {
            if !known.iter().any(|known| known == name.as_str()) {
                let span = start + name.start()..start + name.end();
                self.problems.push(self.problem(span, unknown("skill", name.as_str(), &known)));
            }
        }
        let words: Vec<&str> =
            text.split(|it: char| !it.is_alphanumeric() && !"-_".contains(it)).collect();
        let names_any = text.to_lowercase().contains("skill");
        known.retain(|name| names_any && words.contains(&name.as_str()));
        known.sort();
        known
    }

    fn problem(&self, span: Range<usize>, message: String) -> Problem {
        Problem::new(&self.file.path, &self.file.text, span, message)
    }
}
