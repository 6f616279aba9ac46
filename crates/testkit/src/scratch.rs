//! A sealed place to run the binary: its own home, state folder and environment.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Scratch {
    _guard: TempDir,
    program: PathBuf,
    /// Holds the three folders below, and anything that a test keeps outside them.
    pub top: PathBuf,
    /// The workspace, where commands run.
    pub dir: PathBuf,
    /// `HOME`.
    pub user_home: PathBuf,
    /// `KAPELL_HOME`.
    pub home: PathBuf,
    vars: Vec<(String, String)>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// `program` is `env!("CARGO_BIN_EXE_kapell")`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let guard = TempDir::new().expect("a temporary folder");
        let top = guard.path().canonicalize().expect("the temporary folder exists");
        let [dir, user_home, home] = ["work", "home", "state"].map(|name| top.join(name));
        for folder in [&dir, &user_home] {
            fs::create_dir(folder).expect("a scratch folder");
        }
        Self { _guard: guard, program: program.into(), top, dir, user_home, home, vars: Vec::new() }
    }

    /// Sets a variable for every later command.
    pub fn set_var(&mut self, name: &str, value: impl Into<String>) {
        self.vars.push((name.to_owned(), value.into()));
    }

    /// Writes a file, by its path in the workspace or an absolute one.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the file's folder");
        fs::write(&path, content).expect("a scratch file");
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.join(path)).expect("a readable file")
    }

    /// Makes `name` a git repository and commits `files` in it. `.` is the workspace itself.
    pub fn repo(&self, name: &str, files: &[(&str, &str)]) {
        fs::create_dir_all(self.dir.join(name)).expect("the repository's folder");
        for (path, content) in files {
            self.write(Path::new(name).join(path), content);
        }
        self.git(name, &["init", "-q", "-b", "main"]);
        self.commit(name, "Start");
    }

    pub fn commit(&self, repo: &str, message: &str) {
        self.git(repo, &["add", "-A"]);
        self.git(repo, &["commit", "-q", "--allow-empty", "-m", message]);
    }

    #[track_caller]
    pub fn git(&self, repo: &str, args: &[&str]) -> String {
        let mut git = self.sealed("git");
        git.args(["-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(args);
        Ran::from(git.output().expect("git is installed")).exits(0).stdout
    }

    /// Any program, in the workspace, with the scratch environment.
    pub fn sealed(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env_clear()
            // Not the caller's PATH: an agent CLI on it must never be found by accident.
            .env("PATH", self.tools())
            .env("HOME", &self.user_home)
            .env("KAPELL_HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.vars.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sealed(&self.program);
        command.args(args);
        command
    }

    /// A script for `sh -e`, in which `kapell` is the binary.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.sealed("sh");
        // An earlier call may have made the link.
        let _ = std::os::unix::fs::symlink(&self.program, self.top.join("bin/kapell"));
        shell.args(["-ec", script]);
        shell
    }

    pub fn kapell(&self, args: &[&str]) -> Ran {
        self.command(args).output().expect("kapell starts").into()
    }

    pub fn kapell_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("kapell starts");
        // A refusal may come before all of the input is read.
        let _ = child.stdin.take().expect("a pipe").write_all(stdin.as_ref());
        child.wait_with_output().expect("kapell ends").into()
    }

    /// A PATH with the caller's git and bubblewrap, then the system's own programs.
    fn tools(&self) -> String {
        let folder = self.top.join("bin");
        if fs::create_dir(&folder).is_ok() {
            let path = std::env::var_os("PATH").unwrap_or_default();
            for tool in ["git", "bwrap"] {
                if let Some(found) = std::env::split_paths(&path)
                    .map(|dir| dir.join(tool))
                    .find(|file| file.is_file())
                {
                    std::os::unix::fs::symlink(found, folder.join(tool))
                        .expect("a link to the tool");
                }
            }
        }
        format!("{}:/usr/bin:/bin", folder.display())
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}
