//! Starting git. Only plumbing commands run, each with its git folder given outright, so nothing in
//! a work folder can choose a hook, a filter or a configuration.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Output, Stdio};

use kapell_sandbox::Host;

use super::error::{At, Error, Result};
use super::paths;

/// What git needs of the user's environment to find their configuration.
const USER_VARS: [&str; 6] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "DEVELOPER_DIR",
];

#[derive(Debug, Clone)]
pub struct Git {
    program: PathBuf,
    user: Vec<(String, String)>,
}

impl Git {
    pub fn find(vars: &BTreeMap<String, String>) -> Result<Self> {
        let host = Host { vars: vars.clone(), ..Host::default() };
        let program = host.which("git").ok_or(Error::NoGit)?;
        let path = host.path().map(Path::to_string_lossy).collect::<Vec<_>>().join(":");
        let user = vars.iter().filter(|(name, _)| USER_VARS.contains(&name.as_str()));
        let mut user: Vec<_> = user.map(|(name, value)| (name.clone(), value.clone())).collect();
        user.push(("PATH".to_owned(), path));
        Ok(Self { program, user })
    }

    fn call(&self, git_dir: &Path, dir: &Path, args: &[&str]) -> Call {
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(self.user.iter().cloned())
            .env("GIT_DIR", git_dir)
            .envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")])
            .env("GIT_ALLOW_PROTOCOL", "none")
            .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
            .args(args)
            .current_dir(dir)
            // Ctrl-C is for kapell, which lets the bookkeeping finish.
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let name = args.first().copied().unwrap_or_default().to_owned();
        Call { command, name: Name { command: name, dir: dir.to_owned() } }
    }

    /// A command that only reads the user's repository, under their configuration.
    pub fn reading(&self, git_dir: &Path, dir: &Path, args: &[&str]) -> Call {
        self.call(git_dir, dir, args).env("GIT_WORK_TREE", dir)
    }

    /// A command in one of kapell's own repositories, under no configuration but its own.
    pub fn private(&self, git_dir: &Path, args: &[&str]) -> Call {
        let mut call = self.call(git_dir, git_dir, args);
        call.command
            .env_remove("HOME")
            .env_remove("XDG_CONFIG_HOME")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        call
    }
}

pub struct Call {
    command: Command,
    name: Name,
}

struct Name {
    command: String,
    dir: PathBuf,
}

impl Name {
    fn check(self, output: Output, accepted: &[i32]) -> Result<Output> {
        if output.status.code().is_some_and(|code| accepted.contains(&code)) {
            return Ok(output);
        }
        let said = paths::text(output.stderr.trim_ascii());
        let message = if said.is_empty() { output.status.to_string() } else { said };
        Err(Error::Git { command: self.command, dir: self.dir, message })
    }
}

impl Call {
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    pub fn run(self) -> Result<Vec<u8>> {
        Ok(self.run_accepting(&[0])?.stdout)
    }

    /// The output as one line of text, such as an object's name.
    pub fn line(self) -> Result<String> {
        Ok(paths::text(self.run()?.trim_ascii()))
    }

    pub fn run_accepting(mut self, codes: &[i32]) -> Result<Output> {
        let output = self.command.output().at(&self.name.dir)?;
        self.name.check(output, codes)
    }

    /// For commands that say little before their input ends.
    pub fn feed(self, input: &[u8]) -> Result<Vec<u8>> {
        let mut running = self.start()?;
        running.write(input);
        running.finish()
    }

    pub fn start(mut self) -> Result<Running> {
        let mut child = self.command.stdin(Stdio::piped()).spawn().at(&self.name.dir)?;
        let input = child.stdin.take().map(|pipe| BufWriter::with_capacity(1 << 16, pipe));
        Ok(Running { input, child: Some((child, self.name)) })
    }
}

/// A command that is still being fed.
pub struct Running {
    input: Option<BufWriter<ChildStdin>>,
    child: Option<(Child, Name)>,
}

impl Running {
    /// A broken pipe is not reported here: `finish` gives git's own reason for leaving.
    pub fn write(&mut self, bytes: &[u8]) {
        if self.input.as_mut().is_some_and(|input| input.write_all(bytes).is_err()) {
            self.input = None;
        }
    }

    pub fn flush(&mut self) {
        let _ = self.input.as_mut().map(Write::flush);
    }

    pub fn take_output(&mut self) -> Box<dyn io::Read> {
        match self.child.as_mut().and_then(|(child, _)| child.stdout.take()) {
            Some(pipe) => Box::new(pipe),
            None => Box::new(io::empty()),
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.input = None;
        let (child, name) = self.child.take().expect("only `finish` and `drop` take the child");
        let output = child.wait_with_output().at(&name.dir)?;
        Ok(name.check(output, &[0])?.stdout)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Reads objects through one `git cat-file --batch`.
pub struct Objects {
    running: Running,
    output: io::BufReader<Box<dyn io::Read>>,
}

pub struct Object {
    pub id: String,
    pub content: Vec<u8>,
}

impl Objects {
    pub const ARGS: &[&str] = &["cat-file", "--batch"];

    pub fn new(call: Call) -> Result<Self> {
        let mut running = call.start()?;
        Ok(Self { output: io::BufReader::new(running.take_output()), running })
    }

    /// `None` if the name is unknown, or if git has left: `finish` tells which.
    pub fn get(&mut self, name: &str) -> Option<Object> {
        self.running.write(format!("{}\n", name.replace('\n', " ")).as_bytes());
        self.running.flush();
        let mut header = String::new();
        io::BufRead::read_line(&mut self.output, &mut header).ok()?;
        let mut words = header.split_whitespace();
        let (id, size) = (words.next()?, words.next_back()?.parse::<usize>().ok()?);
        let mut content = vec![0; size + 1];
        io::Read::read_exact(&mut self.output, &mut content).ok()?;
        content.pop();
        Some(Object { id: id.to_owned(), content })
    }

    pub fn finish(self) -> Result<()> {
        self.running.finish().map(drop)
    }
}

impl Object {
    /// The tree of a commit.
    pub fn tree(&self) -> String {
        let line = self.content.split(|&byte| byte == b'\n').next().unwrap_or_default();
        paths::text(line.strip_prefix(b"tree ").unwrap_or_default())
    }
}

/// A line of `ls-tree -r -z`.
pub struct Entry {
    pub mode: String,
    pub id: String,
    pub path: paths::Rel,
}

impl Entry {
    pub fn parse_all(listing: &[u8]) -> Vec<Self> {
        let parse = |record: &[u8]| {
            let tab = record.iter().position(|&byte| byte == b'\t')?;
            let fields = std::str::from_utf8(&record[..tab]).ok()?;
            let (mode, id) = (fields.split(' ').next()?, fields.split(' ').nth(2)?);
            Some(Self { mode: mode.into(), id: id.into(), path: record[tab + 1..].to_vec() })
        };
        paths::records(listing).filter_map(parse).collect()
    }
}

pub const FILE: &str = "100644";
pub const PROGRAM: &str = "100755";
pub const LINK: &str = "120000";
pub const SUBMODULE: &str = "160000";
