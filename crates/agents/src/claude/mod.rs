//! Claude Code, driven over its stream-json protocol. `docs/back-ends.md` lists the flags that this
//! relies on, each with its test.

mod cloud;
mod command;
mod control;
mod login;
mod profile;
mod sigv4;
mod stream;
mod verdict;

use std::path::PathBuf;

use crate::client::Client;
use crate::gateway::Gateway;
use crate::process;
use crate::service::{Line, Service};
use crate::{Account, Answer, Backend, Billing, Failure, Settings, Stage, Turn};
use cloud::Cloud;
use login::Login;
use profile::Profile;
use stream::Stream;

pub use profile::{custom_headers, state_file};

const NAME: &str = "claude";

pub struct Claude(pub Settings);

/// How a turn gets to its model.
struct Access {
    /// The variable that gives the client the gateway's address.
    variable: &'static str,
    service: Service,
    /// These make the client behave as it does with this kind of login.
    env: Vec<(String, String)>,
}

impl Claude {
    fn program(&self) -> Result<PathBuf, Failure> {
        self.0.program(NAME, "install Claude Code (npm install -g @anthropic-ai/claude-code)")
    }
}

impl Backend for Claude {
    fn name(&self) -> &'static str {
        NAME
    }

    fn verify(&self) -> Result<Account, Failure> {
        self.program()?;
        let profile = Profile::read(&self.0)?;
        let billing = match Cloud::chosen(&profile) {
            Some(cloud) => cloud.access(&profile).map(|_| Billing::Cloud(cloud.name()))?,
            None => profile.address().and_then(|_| Login::find(&profile))?.billing(),
        };
        Ok(Account { billing, model: self.0.model(NAME, None).or(profile.model()) })
    }

    fn turn(&self, turn: &Turn, stage: &Stage) -> Result<Answer, Failure> {
        let (program, profile) = (self.program()?, Profile::read(&self.0)?);
        let Access { variable, service, env } = match Cloud::chosen(&profile) {
            Some(cloud) => cloud.access(&profile)?,
            None => Login::access(&program, &profile, stage)?,
        };
        let model = self.0.model(NAME, turn.model.as_deref());
        let mut launch = command::launch(&program, turn, &profile, model)?;
        launch.env.extend(env);
        let line = Line::new(stage, &self.0);
        let gateway = Gateway::new(&line, turn, vec![(variable, service)]);
        let system = command::system_prompt(turn, &profile);
        process::converse(stage.launcher, launch, (&line, &gateway), &self.0, |client| {
            control::opening(turn, system).into_iter().for_each(|it| client.send(it));
            listen(client, turn, &line)
        })?
    }
}

/// The outer error is the client's own. After the inner one, it still saves the conversation.
pub(crate) fn listen(
    client: &mut Client,
    turn: &Turn,
    line: &Line,
) -> Result<Result<Answer, Failure>, Failure> {
    let mut stream = Stream::default();
    loop {
        let said = client.next(stream.is_busy())?;
        if said["type"] == "control_request" {
            client.send(control::answer(&said, &turn.host_tools));
        } else if said["type"] == "result" {
            verdict::settle(&said, line);
            return Ok(verdict::judge(&said, &stream, turn));
        } else {
            stream.take(&said, line);
        }
    }
}
