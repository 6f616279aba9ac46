//! `agent` steps: one turn of a conversation, and the turns that mend it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kapell_agents::{Answer, Backend, Cause, Conversation, HostTool, Next, Tool, Turn};
use kapell_engine::evaluate::Given;
use kapell_engine::program::{Agent, Pick};
use kapell_engine::{Found, Hash, Resource};
use serde_json::json;

use super::answer::{asked_for, bullets, review};
use super::context::StepContext;
use super::permissions::forbidden_edits;
use super::sessions::conversation_folder;
use super::site::Site;
use super::{Break, Done, Job};
use crate::book::lock;
use crate::catalog::Finder;
use crate::error::at;
use crate::journal::{Entry, Session};
use crate::library::ToolCall;
use crate::role::{Role, split_front_matter};
use crate::trees::Lease;

/// About 100,000 tokens. A longer message is given as a file, which the agent can read in parts.
const MOST_PROMPT_BYTES: usize = 400_000;
const MOST_REPAIRS: usize = 2;
const MOST_TRIES: u32 = 6;

/// What a writing agent works in, and what it may keep.
struct Writing<'a> {
    lease: Lease<'a>,
    globs: Vec<String>,
}

impl<'a> Job<'a> {
    pub(super) fn agent(&self, agent: &Agent) -> Result<Done<'a>, Break> {
        let skill = agent
            .skill
            .as_ref()
            .map(|pick| self.pick(Resource::Skill, pick))
            .transpose()?
            .flatten();
        let prompt = with_skill(skill.as_ref(), self.text(&agent.prompt)?);
        if let Some(stub) = self.required_stub()? {
            self.executor.book.log(Entry::Prompted { step: self.name(), text: prompt });
            return Ok(stub.into());
        }
        if prompt.trim().is_empty() {
            return Err(Break::Fail(
                "the prompt came out empty; skip the step with `if` when there is nothing to say"
                    .to_owned(),
            ));
        }
        let named = self.setting(agent.session.as_ref())?;
        // Names are private to one use of a workflow, so that using it twice makes two conversations.
        let name = named.as_ref().map_or_else(
            || format!("step {}", self.name()),
            |name| format!("{} {name}", self.step.work.workflow),
        );
        let held = self.executor.sessions.take(name, &self.leash.cancel).ok_or(Break::Abort)?;
        let (mut session, role) = self.cast(agent, held.session.clone())?;
        let repo = session.repo.clone();

        let scope = self.scope()?.filter(|_| !role.is_read_only());
        self.admit(agent, &role, scope.is_some(), &prompt)?;
        let writing = scope
            .map(|globs| self.lease(repo.as_deref(), true).map(|lease| Writing { lease, globs }))
            .transpose()?;
        if let Some(writing) = &writing {
            writing.lease.guard_dependencies()?;
        }
        let view;
        let Site { dir, mut policy, env } = match &writing {
            Some(writing) => self.site(&writing.lease)?,
            None => {
                view = self.executor.trees.view(repo.as_deref(), &self.heads())?;
                self.read_only_site(&view)?
            }
        };
        // A skill of the user's brings its folder along. One of the workspace's is in the tree already.
        // On a worker the path is the sender's, and must open nothing.
        let skill_folder = skill
            .as_ref()
            .and_then(|skill| Path::new(&*skill.path).parent())
            .filter(|folder| folder.is_absolute() && self.executor.remote.is_none());
        policy.read.extend(
            skill_folder
                .filter(|folder| !folder.starts_with(&self.executor.manifest.layout.root))
                .map(Path::to_owned),
        );
        policy.hide.extend(role.unreadable(&dir));
        let context = Arc::new(self.context(repo.clone()));
        let calls = Arc::default();
        let shape = agent.output.as_ref().map(asked_for);
        let mut turn = Turn {
            prompt,
            host_tools: self.host_tools(&role.other_tools, &context, &calls),
            system: role.system.clone(),
            tools: role.tools.clone(),
            writes: writing.is_some(),
            schema: shape.as_ref().map(|shape| shape.to_schema()),
            model: session.model.clone().or_else(|| self.executor.options.model.clone()),
            conversation: Conversation {
                folder: conversation_folder(&self.executor.folder.path, &session.name),
                token: session.token.clone(),
            },
            cwd: dir,
            policy,
            env,
        };
        let backend = self.executor.machine.backend(&session.backend).map_err(Break::Fail)?;
        self.hold_if_waiting()?;
        self.announce();
        let mut given =
            match self.converse(&*backend, &mut turn, shape.as_ref(), &context, writing.as_ref()) {
                Err(Break::Fail(error)) => Given::failure(self.step.node, error),
                given => given?,
            };
        given.fields.entry("tool_calls").or_insert_with(|| json!(*lock(&calls)));
        session.token = turn.conversation.token;
        let mut done = Done { _session: Some(held), ..Done::from(given) };
        done.effects.session = named.map(|_| session);
        if let Some(writing) = &writing
            && let Some(refusal) = forbidden_edits(&role, &writing.lease)?
        {
            done.given = done.given.failed(refusal);
        }
        match writing {
            Some(Writing { lease, .. }) if done.given.error.is_some() => {
                _ = lease.discard(&self.name())?
            }
            Some(Writing { lease, globs }) => match self.keep(lease, repo.as_deref(), &globs)? {
                Ok(after) => done.after = Some(after),
                Err(refusal) => done.given = done.given.failed(refusal),
            },
            None => {}
        }
        Ok(done)
    }

    /// Who speaks, and where. What the step leaves open stays as the conversation had it.
    fn cast(&self, agent: &Agent, earlier: Session) -> Result<(Session, Role), Break> {
        let file = agent
            .role
            .as_ref()
            .map(|pick| self.pick(Resource::Role, pick))
            .transpose()?
            .flatten()
            .or(earlier.role);
        let mut role =
            file.as_ref().map(Role::parse).transpose().map_err(Break::Fail)?.unwrap_or_default();
        if agent.tools.is_some() {
            role.limit_to(&self.words(agent.tools.as_ref())?);
        }
        let speaking = earlier.token.is_some().then_some(earlier.backend);
        let backend = self
            .setting(agent.backend.as_ref())?
            .or(role.backend.clone())
            .or(speaking.clone())
            .unwrap_or_else(|| self.executor.backend.clone());
        if let Some(speaking) = speaking.filter(|speaking| *speaking != backend) {
            return Err(Break::Fail(format!(
                "the conversation began on {speaking} and cannot go on with {backend}; give the step another `session`"
            )));
        }
        let model = self.setting(agent.model.as_ref())?.or(role.model.clone()).or(earlier.model);
        let session = Session {
            name: earlier.name,
            backend,
            token: earlier.token,
            repo: self.repo()?.or(earlier.repo),
            role: file,
            model,
        };
        Ok((session, role))
    }

    fn pick(&self, resource: Resource, pick: &Pick) -> Result<Option<Found>, Break> {
        let finder = Finder {
            folders: &self.executor.manifest.folders,
            library: &self.executor.machine.library,
        };
        let find = |name: String| {
            pick.known
                .get(&name)
                .cloned()
                .map_or_else(|| finder.find(resource, &name, &pick.from), Ok)
        };
        self.setting(Some(&pick.name))?.map(find).transpose().map_err(Break::Fail)
    }

    fn host_tools(
        &self,
        names: &[String],
        context: &Arc<StepContext>,
        calls: &Arc<Mutex<Vec<ToolCall>>>,
    ) -> Vec<HostTool> {
        let tools = names
            .iter()
            .filter_map(|name| self.executor.machine.library.tools.get_key_value(&**name));
        let tools = tools.map(|(&name, tool)| {
            let (machine, context, calls) =
                (self.executor.machine.clone(), context.clone(), calls.clone());
            let call = move |input: serde_json::Value| {
                let reply = (machine.library.tools[name].call)(&*context, input.clone())
                    .map_err(|error| error.to_string());
                lock(&calls).push(ToolCall {
                    tool: name.to_owned(),
                    input,
                    error: reply.as_ref().err().cloned(),
                });
                reply
            };
            HostTool {
                name: name.to_owned(),
                description: tool.description.to_owned(),
                schema: (tool.input)(),
                call: Arc::new(call),
            }
        });
        tools.collect()
    }

    /// Takes turns until the answer stands. Errors go back twice; doubts and trespasses go back once.
    fn converse(
        &self,
        backend: &dyn Backend,
        turn: &mut Turn,
        shape: Option<&kapell_engine::shape::Shape>,
        context: &StepContext,
        writing: Option<&Writing<'_>>,
    ) -> Result<Given, Break> {
        let (mut repairs, mut trespassed) = (0, false);
        // The answer that was doubted. It stands if the agent then fails to give a sound one.
        let mut doubted = None;
        loop {
            let answer = match self.take_turn(backend, turn) {
                Err(Break::Fail(_)) if let Some(value) = doubted => return Ok(Given::done(value)),
                answer => answer?,
            };
            turn.conversation.token = Some(answer.token.clone());
            let (value, review) = review(&answer, shape, &self.executor.machine.library, context)
                .map_err(|error| {
                Break::Fail(format!("the answer could not be checked: {error}"))
            })?;
            let mut faults = Vec::new();
            if let Some(Writing { lease, globs }) = writing.filter(|_| !trespassed) {
                let trespass =
                    self.trespasses(lease, crate::library::Context::repo(context), globs)?;
                trespassed = trespass.is_some();
                faults.extend(
                    trespass
                        .map(|trespass| format!("{trespass}. Put those files back as they were")),
                );
            }
            if !review.errors.is_empty() {
                if repairs == MOST_REPAIRS {
                    let unfit = format!(
                        "the answer still did not fit after {MOST_REPAIRS} repairs:\n{}",
                        bullets(&review.errors)
                    );
                    return doubted.map(Given::done).ok_or(Break::Fail(unfit));
                }
                repairs += 1;
                faults.extend(review.errors);
            } else if !review.doubts.is_empty() && doubted.is_none() {
                doubted = Some(value);
                faults.extend(review.doubts);
            } else if faults.is_empty() {
                return Ok(Given::done(value));
            }
            let faults = bullets(&faults);
            self.notice(format!("sent back to the agent:\n{faults}"));
            turn.prompt = format!(
                "kapell checked your answer and found:\n{faults}\n\nPut that right, then give your whole answer again."
            );
        }
    }

    /// One turn, tried again while the trouble is the kind that passes.
    fn take_turn(&self, backend: &dyn Backend, turn: &mut Turn) -> Result<Answer, Break> {
        self.executor.book.log(Entry::Prompted { step: self.name(), text: turn.prompt.clone() });
        self.spill(turn)?;
        let mut log = |detail| self.executor.book.log(Entry::Agent { step: self.name(), detail });
        for tries in 1.. {
            self.check_budget()?;
            let failure =
                match backend.turn(turn, &self.executor.launcher, &self.leash.cancel, &mut log) {
                    Ok(answer) => return Ok(answer),
                    Err(failure) => failure,
                };
            let wait = match (&failure.cause, failure.next(), &failure.token) {
                (Cause::Cancelled, ..) => return Err(Break::Abort),
                (Cause::NoStructuredAnswer | Cause::Empty, _, Some(token)) => {
                    return Ok(Answer {
                        text: String::new(),
                        structured: None,
                        token: token.clone(),
                    });
                }
                (_, Next::Fail, _) => return Err(Break::Fail(failure.message)),
                (_, Next::Pause { until }, _) => {
                    return Err(Break::Pause { reason: failure.message, until });
                }
                (_, Next::Retry { .. }, _) if tries == MOST_TRIES => {
                    return Err(Break::machine(failure.message));
                }
                (_, Next::Retry { after }, _) => {
                    after.unwrap_or(Duration::from_secs(1 << (tries - 1)))
                }
            };
            self.notice(format!("{}; trying again in {} s", failure.message, wait.as_secs()));
            if self.leash.cancel.sleep(wait) {
                break;
            }
        }
        Err(Break::Abort)
    }

    /// Once one agent waits for a login or a limit, the next would only meet the same.
    fn hold_if_waiting(&self) -> Result<(), Break> {
        let pause = self.executor.book.open().history.pauses.first().cloned();
        pause.map_or_else(
            || self.check_budget(),
            |pause| Err(Break::Pause { reason: pause.reason, until: pause.until }),
        )
    }

    fn check_budget(&self) -> Result<(), Break> {
        let spent = self
            .executor
            .options
            .budget
            .and_then(|budget| budget.spent(&self.executor.book.open().history.usage));
        spent.map_or(Ok(()), |reason| Err(Break::machine(reason)))
    }

    /// Puts a message that is too long into a file. Nothing is ever cut.
    fn spill(&self, turn: &mut Turn) -> Result<(), Break> {
        if turn.prompt.len() <= MOST_PROMPT_BYTES {
            return Ok(());
        }
        let folder = self
            .executor
            .folder
            .path
            .join("messages")
            .join(format!("{:.16}", Hash::of(&turn.prompt)));
        let file = folder.join("message.md");
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&file, &turn.prompt))
            .map_err(at(&file))?;
        turn.policy.read.push(folder);
        turn.prompt = format!(
            "Your task is too long for one message ({} bytes), so it is in the file {}. Read it in parts, its start and its end first, and do what it asks.",
            turn.prompt.len(),
            file.display()
        );
        if let Some(tools) = turn.tools.as_mut().filter(|tools| !tools.contains(&Tool::Read)) {
            tools.push(Tool::Read);
        }
        Ok(())
    }
}

fn with_skill(skill: Option<&Found>, prompt: String) -> String {
    match skill {
        Some(skill) => format!(
            "Follow this skill for the task below it.\n\n<skill file={:?}>\n{}\n</skill>\n\n{prompt}",
            skill.path,
            split_front_matter(&skill.text).1.trim()
        ),
        None => prompt,
    }
}
