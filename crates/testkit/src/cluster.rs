//! A real Temporal server, a real S3 server and kapell's workers, all on loopback.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::flow::eventually;
use crate::{Ran, Scratch};

/// A process that ends when this is dropped, or when the test's process does.
pub struct Daemon {
    child: Child,
    /// Kills it when its own input closes.
    guard: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).expect("a log file");
        let errors = file.try_clone().expect("a second handle");
        let child = command.stdin(Stdio::null()).stdout(file).stderr(errors).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut guard = Command::new("sh");
        guard.args(["-c", "read _; kill -9 $0", &child.id().to_string()]).stdin(Stdio::piped());
        Self { child, guard: guard.spawn().expect("sh starts"), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Such as `KILL`, `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let pid = self.child.id().to_string();
        let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &pid]).status();
        assert!(sent.expect("sh starts").success());
    }

    #[track_caller]
    pub fn await_ready(&mut self, mut is_ready: impl FnMut(&Self) -> bool) {
        eventually("a server to start", || {
            assert!(matches!(self.child.try_wait(), Ok(None)), "it ended:\n{}", self.log());
            std::thread::sleep(std::time::Duration::from_millis(50));
            is_ready(self)
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        for process in [&mut self.guard, &mut self.child] {
            let _ = (process.kill(), process.wait());
        }
        if std::thread::panicking() {
            let log = self.log();
            let tail: Vec<&str> = log.lines().rev().take(15).collect();
            tail.iter().rev().for_each(|line| eprintln!("{}: {line}", self.log.display()));
        }
    }
}

/// One that no other test of this process has, below those that the kernel hands out by itself.
pub fn free_port() -> u16 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + (std::process::id() * 211 + NEXT.fetch_add(1, Ordering::SeqCst)) % 20_000;
    let mut ports = std::iter::repeat_with(|| next() as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

fn server(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", dir).current_dir(dir);
    command
}

/// It keeps its data in a file, so it can be stopped and started again.
pub struct Temporal {
    program: PathBuf,
    daemon: Option<Daemon>,
    pub address: String,
    port: u16,
    dir: TempDir,
}

impl Temporal {
    /// `servers` is the folder of the servers' programs.
    pub fn start(servers: &Path) -> Self {
        let program = servers.join("temporal");
        let (port, dir) = (free_port(), TempDir::new().expect("a temporary folder"));
        let mut server =
            Self { program, daemon: None, address: format!("127.0.0.1:{port}"), port, dir };
        server.start_again();
        server
    }

    pub fn kill(&mut self) {
        self.daemon = None;
    }

    pub fn start_again(&mut self) {
        let mut command = server(&self.program, self.dir.path());
        command.args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--db-filename",
            "db",
        ]);
        command.args(["--namespace", "team", "--port", &self.port.to_string()]);
        // Its default is to ask the makers whether there is a newer version.
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        let mut daemon = Daemon::start(&mut command, self.dir.path().join("temporal.log"));
        daemon.await_ready(|daemon| daemon.log().contains("Server:"));
        self.daemon = Some(daemon);
    }

    /// Temporal's own command line, on this server.
    pub fn cli(&self, args: &[&str]) -> Ran {
        let mut command = server(&self.program, self.dir.path());
        command.args(args).args(["--address", &self.address]);
        command.output().expect("temporal starts").into()
    }
}

/// SeaweedFS, with one bucket and one made-up key.
pub struct S3 {
    _daemon: Daemon,
    port: u16,
    _dir: TempDir,
}

impl S3 {
    pub const URL: &str = "s3://kapell/team";

    pub fn start(servers: &Path) -> Self {
        let (port, dir) = (free_port(), TempDir::new().expect("a temporary folder"));
        let identity = r#"{"identities": [
            {"name": "team", "credentials": [{"accessKey": "dummy", "secretKey": "dummy-secret"}], "actions": ["Read", "Write", "List"]}]}"#;
        std::fs::write(dir.path().join("s3.json"), identity).expect("a scratch file");
        let mut command = server(&servers.join("weed"), dir.path());
        command.args(["server", "-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=s3.json"]);
        command.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=30"]);
        command.args(["-volume.minFreeSpace=0", "-s3.port.iceberg=0", &format!("-s3.port={port}")]);
        let filer = free_port();
        command.arg(format!("-filer.port={filer}"));
        for flag in ["master.port", "volume.port"].into_iter().chain([
            "master.port.grpc",
            "volume.port.grpc",
            "filer.port.grpc",
            "s3.port.grpc",
        ]) {
            command.arg(format!("-{flag}={}", free_port()));
        }
        let mut daemon = Daemon::start(&mut command, dir.path().join("weed.log"));
        // A folder there is a bucket.
        daemon.await_ready(|_| answer(filer, "POST /buckets/kapell/").contains(" 201 "));
        daemon.await_ready(|_| answer(port, "GET /kapell").contains(" 403 "));
        Self { _daemon: daemon, port, _dir: dir }
    }

    pub fn vars(&self) -> [(&'static str, String); 5] {
        [
            ("KAPELL_STORE", Self::URL.to_owned()),
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port)),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
            ("AWS_ACCESS_KEY_ID", "dummy".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "dummy-secret".to_owned()),
        ]
    }
}

/// The first line of the answer, or nothing.
fn answer(port: u16, request: &str) -> String {
    let mut text = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        let _ = write!(stream, "{request} HTTP/1.0\r\nContent-Length: 0\r\n\r\n");
        let _ = stream.read_to_string(&mut text);
    }
    text.lines().next().unwrap_or_default().to_owned()
}

/// `kapell worker`, in a place of its own whose variables name the server and the store.
pub struct Worker {
    pub daemon: Daemon,
    pub place: Scratch,
}

impl Worker {
    pub fn start(place: Scratch, args: &[&str]) -> Self {
        let mut command = place.command(&[&["worker"], args].concat());
        let mut daemon = Daemon::start(&mut command, place.top.join("worker.log"));
        daemon.await_ready(|daemon| daemon.log().contains("is ready"));
        Self { daemon, place }
    }
}
