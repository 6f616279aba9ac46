//! A launcher in a scratch place, with the real binary as its keeper.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kapell_sandbox::{Cancel, Confinement, Host, Launch, Launcher, Output, Policy};
use kapell_testkit::Scratch;

pub struct Cell {
    pub launcher: Launcher,
    /// Writable, and inside the hidden state folder, like a run's worktree.
    pub tree: PathBuf,
    pub policy: Policy,
    pub scratch: Scratch,
}

/// Runs `test` once for each confinement of this test binary.
pub fn each(test: impl Fn(Cell)) {
    each_with(|_| {}, test);
}

pub fn each_with(prepare: impl Fn(&mut Scratch), test: impl Fn(Cell)) {
    for confinement in crate::CONFINEMENTS {
        let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
        prepare(&mut scratch);
        test(Cell::new(scratch, *confinement));
    }
}

/// The environment that the scratch place gives its commands.
pub fn host(scratch: &Scratch) -> Host {
    let text = |part: &std::ffi::OsStr| part.to_string_lossy().into_owned();
    let command = scratch.command(&[]);
    let vars = command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?))));
    Host { vars: vars.collect(), user_home: scratch.user_home.clone() }
}

impl Cell {
    pub fn new(scratch: Scratch, confinement: Confinement) -> Self {
        println!("under {confinement}");
        let host = host(&scratch);
        Confinement::detect(Some(confinement), &host).expect("the sandbox works here");
        let tree = scratch.home.join("trees/a café");
        fs::create_dir_all(&tree).expect("a worktree");
        let lock = File::create(scratch.home.join("lock")).expect("a lock file");
        lock.lock().expect("the lock is free");
        let launcher =
            Launcher::new(env!("CARGO_BIN_EXE_kapell").into(), confinement, host, Some(lock));
        let hide = vec![scratch.home.clone(), scratch.dir.clone()];
        let policy = Policy { write: vec![tree.clone()], hide, ..Policy::default() };
        Self { launcher, tree, policy, scratch }
    }

    pub fn launch(&self, script: &str) -> Launch {
        Launch {
            program: "sh".into(),
            args: vec!["-c".into(), script.into()],
            cwd: self.tree.clone(),
            env: vec![("TOP".into(), self.scratch.top.display().to_string())],
            policy: self.policy.clone(),
            ..Launch::default()
        }
    }

    pub fn run(&self, script: &str) -> Output {
        self.launcher.output(&self.launch(script), b"", 1 << 20, &Cancel::new()).expect("it runs")
    }

    /// What a script prints, which must succeed.
    #[track_caller]
    pub fn allows(&self, script: &str) -> String {
        let output = self.run(script);
        assert_eq!(output.exit.code, 0, "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

/// Leaves a process that has forked twice and has its own session. It locks `held` while it lives.
pub const LEAVE_A_DAEMON: &str =
    "(setsid flock held sh -c ': >up; exec sleep 300' <&- >/dev/null 2>&1 &)
    until [ -e up ]; do sleep 0.01; done";

pub fn is_locked(path: &Path) -> bool {
    File::open(path).expect("the lock file exists").try_lock().is_err()
}
