//! One command in the place that a `run` step would have, with no workflow and no journal.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use kapell_sandbox::{Cancel, Confinement, Launch, Launcher};

use super::denial;
use super::site::Site;
use crate::error::Error;
use crate::folder::RunFolder;
use crate::machine::Machine;
use crate::options::Options;
use crate::trees::{Heads, Layout, Lease, Trees};

/// How much of the end of each stream is searched for signs of a denial.
const TAIL_BYTES: usize = 8 << 10;

pub struct Trial {
    pub program: String,
    pub args: Vec<String>,
    pub layout: Layout,
    pub repo: Option<String>,
    /// Where the command starts, relative to the repository or the workspace.
    pub subfolder: PathBuf,
    /// A run's folder and heads, to start from its result instead of the files on disk.
    pub after: Option<(PathBuf, Heads)>,
    /// As a step's `network`.
    pub network: Vec<String>,
    pub options: Options,
    /// In the shared tree that steps without `write` read, instead of a copy of its own.
    pub read_only: bool,
}

pub struct Streams<'a> {
    /// It is read on a thread that may outlive the command.
    pub stdin: Box<dyn Read + Send>,
    pub stdout: &'a mut (dyn Write + Send),
    pub stderr: &'a mut (dyn Write + Send),
}

#[derive(Debug, serde::Serialize)]
pub struct Tried {
    pub code: i32,
    pub sandbox: Confinement,
    /// The `setup` command failed, and `code` is its status.
    pub setup_failed: bool,
    pub cancelled: bool,
    /// What the sandbox seems to have denied, and the setting that allows it.
    pub denied: Option<String>,
    /// The files that the command changed in its copy.
    pub undone: Vec<String>,
}

impl Trial {
    pub fn run(self, machine: &Machine, streams: Streams, cancel: &Cancel) -> Result<Tried, Error> {
        let sandbox = match self.options.no_sandbox {
            true => Confinement::None,
            false => Confinement::detect(machine.sandbox, &machine.host)?,
        };
        // With no journal it is listed nowhere, and `gc` removes it if this process is killed.
        let folder = RunFolder::create(&machine.home)?;
        let _lock = folder.lock()?;
        let tried = self.run_in(&folder, machine, sandbox, streams, cancel);
        crate::gc::remove(&machine.home, &folder)?;
        tried
    }

    fn run_in(
        self,
        folder: &RunFolder,
        machine: &Machine,
        sandbox: Confinement,
        Streams { stdin, stdout, stderr }: Streams,
        cancel: &Cancel,
    ) -> Result<Tried, Error> {
        let settings = machine.tree_settings(&self.options);
        let repo = self.layout.repos.iter().find(|repo| Some(&repo.name) == self.repo.as_ref());
        let checkout = repo.map_or(&self.layout.root, |repo| &repo.dir).display().to_string();
        let trees = Trees::open(&machine.home, &folder.id, &folder.path, self.layout, settings)?;
        let (earlier, heads) = self.after.unzip();
        earlier.map(|earlier| trees.inherit(&earlier)).transpose()?;
        let heads = heads.unwrap_or_default();
        let launcher = Launcher::new(machine.program.clone(), sandbox, machine.host.clone(), None);
        if self.read_only {
            let view = trees.view(self.repo.as_deref(), &heads)?;
            // Agents name files by their whole paths, and the checkout itself is closed.
            let copy = view.dir.to_string_lossy();
            let args = self.args.iter().map(|arg| arg.replace(&checkout, &copy)).collect();
            let site = Site::read_only(machine, &trees, &view, machine.network(self.network));
            let mut launch = site.launch(&self.program, args);
            launch.cwd = nearest_folder(&view.dir, &self.subfolder);
            return relay(&launcher, &launch, None, Streams { stdin, stdout, stderr }, cancel);
        }
        let lease = trees.lease("", self.repo.as_deref(), &heads)?;
        let site = |network| Site::writable(machine, &trees, &lease, machine.network(network));

        if let Some(script) = &machine.setup {
            let launch = site(Vec::new()).script(script);
            let mut said = Vec::new();
            let streams = Streams { stdin: Box::new(std::io::empty()), stdout: &mut said, stderr };
            let tried = relay(&launcher, &launch, Some(&lease), streams, cancel)?;
            if tried.code != 0 {
                let _ = stderr.write_all(&said);
                return Ok(Tried { setup_failed: true, ..tried });
            }
        }
        lease.ready()?;
        let mut launch = site(self.network).launch(&self.program, self.args);
        launch.cwd = nearest_folder(&lease.dir, &self.subfolder);
        let tried =
            relay(&launcher, &launch, Some(&lease), Streams { stdin, stdout, stderr }, cancel)?;
        let undone = lease.discard("sandbox")?;
        trees.remove_worktrees()?;
        Ok(Tried { undone, ..tried })
    }
}

/// The user may stand in an ignored folder, which the copy does not have.
fn nearest_folder(top: &Path, subfolder: &Path) -> PathBuf {
    let mut folders =
        subfolder.ancestors().map(|dir| top.join(dir).components().collect::<PathBuf>());
    folders.find(|dir| dir.is_dir()).unwrap_or_else(|| top.to_owned())
}

fn relay(
    launcher: &Launcher,
    launch: &Launch,
    lease: Option<&Lease>,
    Streams { mut stdin, stdout, stderr }: Streams,
    cancel: &Cancel,
) -> Result<Tried, Error> {
    let mut child = launcher.spawn(launch, cancel)?;
    if let Some(mut pipe) = child.stdin.take() {
        std::thread::spawn(move || std::io::copy(&mut stdin, &mut pipe));
    }
    let (out, err) = (child.stdout.take(), child.stderr.take());
    let (exit, said) = std::thread::scope(|scope| {
        let tails = [scope.spawn(|| pass_on(out, stdout)), scope.spawn(|| pass_on(err, stderr))];
        (child.wait(), tails.map(|tail| tail.join().unwrap_or_default()).join(&b'\n'))
    });
    let (exit, sandbox) = (exit?, launcher.confinement());
    let denied = (exit.code != 0).then(|| {
        let said = String::from_utf8_lossy(&said);
        let confined =
            (sandbox != Confinement::None).then(|| denial::explain(&exit, &said, &launch.policy));
        confined.flatten().or_else(|| denial::left_out(&said, lease?))
    });
    Ok(Tried {
        code: exit.code,
        sandbox,
        setup_failed: false,
        cancelled: exit.cancelled,
        denied: denied.flatten(),
        undone: Vec::new(),
    })
}

/// Gives the end of what passed. If the reader has left, the command finds its pipe closed.
fn pass_on(pipe: Option<impl Read>, to: &mut dyn Write) -> Vec<u8> {
    let (mut buffer, mut tail) = ([0; TAIL_BYTES], Vec::new());
    let Some(mut pipe) = pipe else { return tail };
    while let Ok(count @ 1..) = pipe.read(&mut buffer) {
        if to.write_all(&buffer[..count]).and_then(|()| to.flush()).is_err() {
            break;
        }
        tail.extend(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    tail
}
