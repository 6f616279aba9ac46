//! `agent` steps: one turn of a conversation, and the turns that mend it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use kapell_agents::{Conversation, HostTool, Turn, mcp};
use kapell_base::lock;
use kapell_engine::evaluate::Given;
use kapell_engine::program::{Agent, Pick};
use kapell_engine::{Found, Resource};
use serde_json::json;

use super::answer::{asked_for, bullets, review};
use super::context::StepContext;
use super::permissions::forbidden_edits;
use super::sessions::conversation_folder;
use super::site::Site;
use super::turns::Talk;
use super::{Break, Done, Job};
use crate::catalog::Finder;
use crate::journal::{Entry, Session};
use crate::library::ToolCall;
use crate::role::Role;
use crate::trees::Lease;

const MOST_REPAIRS: usize = 2;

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
        let (preface, prompt) = (
            skill
                .as_ref()
                .map(|skill| preface(skill, &self.executor.manifest.layout.root))
                .unwrap_or_default(),
            self.text(&agent.prompt)?,
        );
        if let Some(stub) = self.required_stub()? {
            self.executor.book.log(Entry::Prompted { step: self.name(), text: preface + &prompt });
            return Ok(stub.into());
        }
        if preface.is_empty() && prompt.trim().is_empty() {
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
        self.admit(agent, &role, scope.is_some(), &format!("{preface}{prompt}"))?;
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
        let backend = self.executor.machine.backend(&session.backend).map_err(Break::Fail)?;
        self.hold_if_waiting()?;
        self.announce();
        let mut host_tools = self.host_tools(&role.other_tools, &context, &calls);
        host_tools.extend(self.users_tools(&role)?);
        let turn = Turn {
            prompt,
            skill: preface,
            host_tools,
            shell_rules: role.shell_rules(),
            system: role.system.clone(),
            tools: role.tools.clone(),
            writes: writing.is_some(),
            schema: shape.as_ref().map(|shape| shape.to_schema()),
            model: self.model(&session),
            conversation: Conversation {
                folder: conversation_folder(&self.executor.folder.path, &session.name),
                token: session.token.clone(),
                ..Conversation::default()
            },
            cwd: dir,
            policy,
            env,
        };
        let mut talk = Talk::new(backend, turn, session.record.as_deref());
        let mut given = match self.converse(&mut talk, shape.as_ref(), &context, writing.as_ref()) {
            Ok(given) => given,
            Err(Break::Fail(error)) => Given::failure(self.step.node, error),
            Err(cut) => {
                // The turn will start again, but its edits were paid for: `diff --undone` has them.
                _ = writing.map(|writing| writing.lease.discard(&self.name()));
                return Err(cut);
            }
        };
        given.fields.entry("tool_calls").or_insert_with(|| json!(*lock(&calls)));
        session.record = named.as_ref().map(|_| talk.save_record()).transpose()?;
        session.token = talk.turn.conversation.token;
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
        let named = self.setting(agent.backend.as_ref())?.or(role.backend.clone());
        let named = named.or(earlier.backend_is_named.then(|| earlier.backend.clone()));
        let backend_is_named = named.is_some();
        let backend = named.unwrap_or_else(|| self.executor.backend.clone());
        // A token means nothing to another back end, which is told the record instead.
        let token = earlier.token.filter(|_| earlier.backend == backend);
        let model = self.setting(agent.model.as_ref())?.or(role.model.clone()).or(earlier.model);
        let session = Session {
            name: earlier.name,
            backend,
            backend_is_named,
            token,
            record: earlier.record,
            repo: self.repo()?.or(earlier.repo),
            role: file,
            model,
        };
        Ok((session, role))
    }

    /// A model that was named without its back end is used only if this one serves its family.
    fn model(&self, session: &Session) -> Option<String> {
        let fitted = |model: &String, is_meant: bool| {
            let offered = kapell_agents::offered(&session.backend, model);
            if offered.is_none() && !is_meant {
                self.notice(format!(
                    "{} has no model `{model}`, so its own is used",
                    session.backend
                ));
            }
            if is_meant { Some(model.clone()) } else { offered.map(str::to_owned) }
        };
        let of_run = self.executor.options.model.as_ref();
        let own = session.model.as_ref().and_then(|model| fitted(model, session.backend_is_named));
        own.or_else(|| fitted(of_run?, session.backend == self.executor.backend))
    }

    /// The tools of the MCP servers that the user allows. A role with a list gets those on it.
    fn users_tools(&self, role: &Role) -> Result<Vec<HostTool>, Break> {
        let machine = &self.executor.machine;
        let mut tools = Vec::new();
        for (name, server) in mcp::allowed(&machine.agent_settings()).map_err(Break::machine)? {
            let prefix = format!("mcp__{name}");
            let listed =
                role.other_tools.iter().filter_map(|tool| match tool.strip_prefix(&prefix)? {
                    "" => Some("*"),
                    rest => rest.strip_prefix("__"),
                });
            let listed: Vec<_> = listed.chain(role.tools.is_none().then_some("*")).collect();
            let wanted = |tool: &str| listed.contains(&"*") || listed.contains(&tool);
            let stage = (&self.executor.launcher, &self.leash.cancel);
            match (!listed.is_empty())
                .then(|| mcp::connect((&name, &server), &wanted, &machine.host, stage))
            {
                Some(Ok(its_tools)) => tools.extend(its_tools),
                Some(Err(failure)) => {
                    self.notice(format!("the MCP server `{name}` is left out: {failure}"))
                }
                None => {}
            }
        }
        Ok(tools)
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
        talk: &mut Talk,
        shape: Option<&kapell_engine::shape::Shape>,
        context: &StepContext,
        writing: Option<&Writing<'_>>,
    ) -> Result<Given, Break> {
        let (mut repairs, mut trespassed) = (0, false);
        // The answer that was doubted. It stands if the agent then fails to give a sound one.
        let mut doubted = None;
        loop {
            let answer = match self.take_turn(talk) {
                Err(Break::Fail(_)) if let Some(value) = doubted => return Ok(Given::done(value)),
                answer => answer?,
            };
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
            talk.turn.prompt = format!(
                "kapell checked your answer and found:\n{faults}\n\nPut that right, then give your whole answer again."
            );
        }
    }
}

/// What goes before the prompt of a step that has this skill. The checkout is hidden from an agent,
/// so a file of the workspace is named by its place there.
fn preface(skill: &Found, workspace: &Path) -> String {
    let path = Path::new(&*skill.path);
    format!(
        "Follow this skill for the task below it.\n\n<skill file={:?}>\n{}\n</skill>\n\n",
        path.strip_prefix(workspace).unwrap_or(path),
        kapell_base::text::without_front_matter(&skill.text).trim()
    )
}
