//! Starts steps, on keepers that it pools.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::protected::{self, Defaults};
use crate::proxy::{Proxy, Rules};
use crate::view::{Access, View};
use crate::wire::{self, KEEPER_ARGUMENT, Setup, Start, Started};
use crate::{
    Cancel, Child, Confinement, Error, Gateway, Host, Network, Output, Policy, bubblewrap,
};

const MOST_IDLE_KEEPERS: usize = 64;

#[derive(Clone, Default)]
pub struct Launch {
    /// A path, or a name to find on the step's `PATH`.
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the allowed part of the user's environment.
    pub env: Vec<(String, String)>,
    pub policy: Policy,
    /// Runs unconfined and with the user's whole environment, though still under a keeper.
    pub host: bool,
    pub gateway: Option<Arc<dyn Gateway>>,
}

/// Shared between threads. Dropping it ends its idle keepers and waits for them.
pub struct Launcher {
    program: PathBuf,
    confinement: Confinement,
    host: Host,
    lock: Option<File>,
    defaults: OnceLock<Defaults>,
    idle: Arc<Pool>,
}

impl Launcher {
    /// `program` must call [`crate::keeper_main`] first. Each keeper holds `lock` open until its
    /// tree is dead, so whoever takes the lock next runs beside no leftover.
    pub fn new(program: PathBuf, confinement: Confinement, host: Host, lock: Option<File>) -> Self {
        Self { program, confinement, host, lock, defaults: OnceLock::new(), idle: Arc::default() }
    }

    pub fn confinement(&self) -> Confinement {
        self.confinement
    }

    pub fn spawn(&self, launch: &Launch, cancel: &Cancel) -> Result<Child, Error> {
        let shape = self.shape(launch);
        let rules = shape.proxied.then(|| Rules::new(launch, &self.host)).transpose()?;
        let local_servers = rules.as_ref().map(Rules::local_servers).unwrap_or_default();
        let (keeper, listeners) = match self.idle.take(&shape) {
            Some(keeper) => (keeper, Vec::new()),
            None => self.start_keeper(shape, local_servers)?,
        };
        let mut env = Vec::new();
        let proxy = rules.filter(|_| !listeners.is_empty()).map(|it| Proxy::start(listeners, it));
        let proxy = proxy.transpose()?;
        if let Some(proxy) = &proxy {
            env = proxy.variables(keeper.shape.confinement != Confinement::None);
        }
        env.extend(launch.env.iter().cloned());
        let (program, args, cwd) =
            (launch.program.clone(), launch.args.clone(), launch.cwd.clone());
        let start = Start { program, args, cwd, env };

        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        wire::send(&keeper.socket, &start, &[stdin.0.as_fd(), stdout.1.as_fd(), stderr.1.as_fd()])?;
        let Start { program, cwd, .. } = start;
        match wire::receive(&keeper.socket)?.0 {
            Started::Running { pid } => {
                let streams = (stdin.1, stdout.0, stderr.0);
                Ok(Child::new(keeper, pid, streams, proxy, cancel, &self.idle))
            }
            Started::MissingProgram => Err(Error::MissingProgram { program }),
            Started::MissingFolder => Err(Error::MissingFolder(cwd)),
            Started::Failed(reason) => Err(Error::CannotStart { program, reason }),
        }
    }

    /// Runs a step to its end. More than `limit` bytes of output, both streams together, stop it.
    pub fn output(
        &self,
        launch: &Launch,
        stdin: &[u8],
        limit: usize,
        cancel: &Cancel,
    ) -> Result<Output, Error> {
        self.spawn(launch, cancel)?.watched_output(stdin, limit, &mut |_| {})
    }

    fn shape(&self, launch: &Launch) -> Shape {
        let confinement = if launch.host { Confinement::None } else { self.confinement };
        let confined = confinement != Confinement::None;
        let policy = if confined { launch.policy.clone() } else { Policy::default() };
        let paths = policy.read.iter().chain(&policy.write).chain(&policy.hide);
        let files = paths.map(|path| path.metadata().ok().map(|it| (it.dev(), it.ino()))).collect();
        let needs_proxy = match policy.network {
            Network::Closed => false,
            Network::Allow(_) => true,
            // The address of the user's own proxy may hold a password, so steps never see it.
            Network::Open => protected::PROXY_VARIABLES.iter().any(|v| self.host.var(v).is_some()),
        };
        let proxied = needs_proxy || launch.gateway.is_some();
        Shape { confinement, whole_environment: launch.host, proxied, policy, files }
    }

    fn start_keeper(
        &self,
        shape: Shape,
        local_servers: Vec<SocketAddr>,
    ) -> Result<(Keeper, Vec<TcpListener>), Error> {
        let confined = shape.confinement != Confinement::None;
        let open_network = shape.policy.network == Network::Open;
        let mut view = View::default();
        if confined {
            let defaults = self.defaults.get_or_init(|| Defaults::of(&self.host));
            view = View::new(defaults, &shape.policy, &self.host.user_home);
        }
        let mut command = Command::new(&self.program);
        if shape.confinement == Confinement::Bubblewrap {
            view.set(Access::Read, [&self.program]);
            command = bubblewrap::command(&self.host, &view, open_network).map_err(Error::Setup)?;
            command.arg(&self.program).process_group(0);
            view = View::default();
        } else {
            // Under another name, `pkill -9 -f kapell` leaves the keepers to do their work.
            command.arg0("step-keeper");
        }
        let (socket, theirs) = UnixStream::pair()?;
        command.arg(KEEPER_ARGUMENT).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let process = command.spawn().map_err(|error| {
            Error::Setup(format!("cannot run {}: {error}", command.get_program().display()))
        })?;
        // It holds the other end of the socket, which would hide the keeper's death.
        drop(command);

        let env = match shape.whole_environment {
            true => self.host.vars.clone(),
            false => protected::environment(&self.host, confined),
        };
        let (confinement, proxied) = (shape.confinement, shape.proxied);
        let setup = Setup { confinement, view, open_network, proxied, local_servers, env };
        let mut keeper = Keeper { socket: Arc::new(socket), process, shape };
        let lock: Vec<_> = self.lock.iter().map(File::as_fd).collect();
        let answer = |_| wire::receive::<()>(&keeper.socket).map(|((), files)| files);
        let ready = wire::send(&keeper.socket, &setup, &lock).and_then(|()| {
            (0..=setup.local_servers.len()).map(answer).collect::<io::Result<Vec<_>>>()
        });
        let complaints = keeper.process.stderr.take();
        match ready {
            Ok(files) => Ok((keeper, files.into_iter().flatten().map(TcpListener::from).collect())),
            Err(error) => {
                keeper.stop();
                let mut said = String::new();
                complaints.map(|mut pipe| pipe.read_to_string(&mut said)).transpose()?;
                let said = said.trim();
                Err(Error::Setup(if said.is_empty() { error.to_string() } else { said.into() }))
            }
        }
    }
}

/// What two steps must share for one keeper to serve both.
#[derive(PartialEq, Eq)]
pub(crate) struct Shape {
    pub confinement: Confinement,
    whole_environment: bool,
    pub proxied: bool,
    policy: Policy,
    /// Mounts and Landlock rules hold on to files, not names: a folder made anew needs new ones.
    files: Vec<Option<(u64, u64)>>,
}

pub(crate) struct Keeper {
    pub socket: Arc<UnixStream>,
    process: process::Child,
    pub shape: Shape,
}

impl Keeper {
    pub fn stop(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.stop();
        let _ = self.process.wait();
    }
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Keeper>>);

impl Pool {
    fn take(&self, shape: &Shape) -> Option<Keeper> {
        let mut idle = self.idle();
        while let Some(at) = idle.iter().rposition(|keeper| keeper.shape == *shape) {
            let mut keeper = idle.remove(at);
            if matches!(keeper.process.try_wait(), Ok(None)) {
                return Some(keeper);
            }
        }
        None
    }

    pub fn put(&self, keeper: Keeper) {
        let mut idle = self.idle();
        idle.push(keeper);
        let oldest = (idle.len() > MOST_IDLE_KEEPERS).then(|| idle.remove(0));
        drop(idle);
        drop(oldest);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Keeper>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Pool {
    /// Tells all of them first, so that they end side by side.
    fn drop(&mut self) {
        self.idle().iter().for_each(Keeper::stop);
    }
}
