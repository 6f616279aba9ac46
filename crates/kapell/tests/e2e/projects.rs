//! Real projects with real dependencies: tests that pass in the checkout pass in each sandbox, and
//! it is the changed code that they run.
//!
//! Each project has a library whose word is `original`, and a test of it. Dependencies are installed
//! as a user would, from the registries that this machine is set up for.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use kapell_testkit::{Ran, Scratch};
use serde_json::json;

use crate::CONFINEMENTS;

struct Project {
    scratch: Scratch,
    /// The caller's, after any folders that the project adds.
    path: String,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
        scratch.repo(".", files);
        let home = std::env::home_dir().expect("a home folder");
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            let dir = std::env::var_os(name).map_or_else(|| home.join(usual), PathBuf::from);
            scratch.set_var(name, dir.display().to_string());
        }
        let mut project = Self { scratch, path: std::env::var("PATH").expect("a PATH") };
        project.scratch.set_var("PATH", &project.path);
        project
    }

    fn add_to_path(&mut self, dir: &str) {
        let dir = self.scratch.dir.join(dir).canonicalize().expect("a folder of programs");
        self.path = format!("{}:{}", dir.display(), self.path);
        self.scratch.set_var("PATH", &self.path);
    }

    /// With the network and the caller's settings, but into the scratch home's caches.
    #[track_caller]
    fn install(&self, script: &str) {
        let home = &self.scratch.user_home;
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.scratch.dir).env("PATH", &self.path);
        shell.env("CARGO_HOME", home.join(".cargo")).env("GOMODCACHE", home.join("go/pkg/mod"));
        Ran::from(shell.output().expect("sh starts")).exits(0);
        self.scratch.commit(".", "Install");
    }

    fn kapell(&self, sandbox: impl ToString, args: &[&str]) -> Ran {
        let mut kapell = self.scratch.command(args);
        kapell.env("KAPELL_SANDBOX", sandbox.to_string()).output().expect("kapell starts").into()
    }

    #[track_caller]
    fn passes_in_the_checkout(&self, test: &str) {
        let output = self.scratch.sealed("sh").args(["-ec", test]).output().expect("sh starts");
        Ran::from(output).exits(0);
    }

    /// The edit keeps the file's size and follows the first test at once, which fools weak caches.
    #[track_caller]
    fn tests_the_changed_code(&self, library: &str, test: &str) {
        self.passes_in_the_checkout(test);
        let swap = |from, to| format!("sed -i s/{from}/{to}/ {library}");
        let flow = json!({
            "name": "proof",
            "steps": [
                {"id": "before", "run": test, "clean": true},
                {"id": "spoil", "run": swap("original", "replaced"), "write": [library]},
                {"id": "spoilt", "run": test, "may_fail": true},
                {"id": "mend", "run": swap("replaced", "original"), "write": [library]},
                {"id": "mended", "run": test, "clean": true},
            ],
            "result": {"spoilt": "{{ spoilt }}", "undone": "{{ before.undone }}"},
        });
        let flow = self.scratch.write(self.scratch.top.join("proof.yml"), flow.to_string());
        for sandbox in CONFINEMENTS {
            let run = ["run", flow.to_str().expect("a plain path"), "--json"];
            let result = self.kapell(sandbox, &run).exits(0).json()["result"].take();
            let spoilt = &result["spoilt"];
            assert_eq!((&spoilt["ok"], &result["undone"]), (&json!(false), &json!([])), "{result}");
            let said = format!("{}{}", spoilt["stdout"], spoilt["stderr"]);
            assert!(said.contains("replaced"), "under {sandbox}: {said}");
        }
        assert_eq!(self.scratch.git(".", &["status", "--porcelain"]), "");
    }
}

#[test]
fn cargo() {
    let manifest = "[package]\nname = 'word'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.15'\n";
    let test = "#[test]\nfn word() { assert_eq!(word::word(), \"original7\"); }\n";
    let project = Project::new(&[
        (".gitignore", "/target\n"),
        ("Cargo.toml", manifest),
        (
            "src/lib.rs",
            "pub fn word() -> String { \"original\".to_owned() + itoa::Buffer::new().format(7) }\n",
        ),
        ("tests/word.rs", test),
    ]);
    project.install("cargo fetch");
    project.tests_the_changed_code("src/lib.rs", "cargo test --test word");

    // A crate that is downloaded but not unpacked, and a build folder shared by all projects.
    let cargo_home = project.scratch.user_home.join(".cargo");
    std::fs::remove_dir_all(cargo_home.join("registry/src")).expect("unpacked crates");
    project.scratch.write(cargo_home.join("config.toml"), "build.target-dir = 'shared'\n");
    for sandbox in CONFINEMENTS {
        project
            .kapell(sandbox, &["sandbox", "cargo", "test", "--test", "word"])
            .exits(0)
            .prints("1 passed");
    }
}

/// `app` tests `word`, another package of the workspace, which it knows by this version.
fn node_workspace(version: &str) -> Project {
    let root = json!({"private": true, "workspaces": ["packages/*"], "devDependencies": {"vitest": "3.2.4", "vite": "6.3.5"}, "scripts": {"test": "vitest run"}});
    let word = json!({"name": "word", "version": "1.0.0", "type": "module", "main": "index.js", "dependencies": {"ms": "2.1.3"}});
    let app = json!({"name": "app", "version": "1.0.0", "type": "module", "dependencies": {"word": version}});
    let test = "import { expect, test } from 'vitest';\nimport word from 'word';\n\
                test('word', () => expect(word).toBe('original1s'));\n";
    Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", &root.to_string()),
        ("pnpm-workspace.yaml", "packages: [packages/*]\n"),
        ("packages/word/package.json", &word.to_string()),
        ("packages/word/index.js", "import ms from 'ms';\nexport default 'original' + ms(1000);\n"),
        ("packages/app/package.json", &app.to_string()),
        ("packages/app/word.test.js", test),
    ])
}

#[test]
fn npm() {
    let project = node_workspace("1.0.0");
    project.install("npm install --no-audit --no-fund");
    project.tests_the_changed_code("packages/word/index.js", "npm test");
}

#[test]
fn pnpm() {
    let mut project = node_workspace("workspace:*");
    project.install("npm install --no-audit --no-fund --global --prefix ../tools pnpm@10.34.11");
    project.add_to_path("../tools/bin");
    project.install("pnpm install --store-dir ../home/pnpm-store");
    project.tests_the_changed_code("packages/word/index.js", "pnpm test");
}

fn python_project() -> Project {
    let manifest = "[project]\nname = 'word'\nversion = '1'\nrequires-python = '>=3.9'\n\
                    dependencies = ['six==1.17.0', 'pytest==8.4.1']\n\
                    [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
    Project::new(&[
        (".gitignore", ".venv\n*.egg-info\n__pycache__\n"),
        ("pyproject.toml", manifest),
        ("src/word/__init__.py", "import six\nWORD = six.ensure_str(b'original')\n"),
        (
            "tests/test_word.py",
            "from word import WORD\ndef test_word():\n    assert WORD == 'original'\n",
        ),
    ])
}

#[test]
fn python_with_an_editable_install() {
    let mut project = python_project();
    project.install("python3 -m venv .venv; .venv/bin/pip install -q -e .");
    project.tests_the_changed_code("src/word/__init__.py", ".venv/bin/pytest");
    // As after `activate`.
    project.add_to_path(".venv/bin");
    project.tests_the_changed_code("src/word/__init__.py", "pytest");
}

#[test]
fn python_with_an_environment_outside_the_checkout() {
    let mut project = python_project();
    project.install("python3 -m venv ../home/env; ../home/env/bin/pip install -q -e .");
    project.add_to_path("../home/env/bin");
    let venv = project.scratch.user_home.join("env").display().to_string();
    project.scratch.set_var("VIRTUAL_ENV", venv);
    project.tests_the_changed_code("src/word/__init__.py", "pytest");
}

#[test]
fn uv() {
    let mut project = python_project();
    project.install("python3 -m pip install -q --target ../tools uv==0.14.0");
    project.add_to_path("../tools/bin");
    project.install("uv sync --cache-dir ../home/.cache/uv --no-python-downloads");
    project.tests_the_changed_code("src/word/__init__.py", "uv run pytest");
}

#[test]
fn go() {
    let library = "package word\nimport \"golang.org/x/mod/semver\"\n\
                   func Word() string { return \"original\" + semver.Major(\"v7.1.0\") }\n";
    let test = "package word\nimport \"testing\"\n\
                func TestWord(t *testing.T) { if Word() != \"originalv7\" { t.Fatal(Word()) } }\n";
    let project = Project::new(&[
        ("go.mod", "module word\ngo 1.19\nrequire golang.org/x/mod v0.1.0\n"),
        ("word.go", library),
        ("word_test.go", test),
    ]);
    // Go ships with this module's source, so the test can publish it in a folder and needs no proxy.
    project.install(
        r#"(proxy=$PWD/../proxy/golang.org/x/mod/@v module=golang.org/x/mod@v0.1.0
         mkdir -p $proxy ../zip/$module; cd ../zip
         cp -RL "$(go env GOROOT)/src/cmd/vendor/golang.org/x/mod/semver" $module
         echo 'module golang.org/x/mod' | tee $module/go.mod > $proxy/v0.1.0.mod
         echo '{"Version": "v0.1.0"}' > $proxy/v0.1.0.info
         find $module -type f | python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as it: [it.write(name.strip()) for name in sys.stdin]' $proxy/v0.1.0.zip)
         GOPROXY=file://$PWD/../proxy GOSUMDB=off GOFLAGS=-modcacherw go mod tidy; rm -r ../proxy"#,
    );
    project.tests_the_changed_code("word.go", "go test ./...");
}

struct Redis(Child);

impl Redis {
    fn start(dir: &Path) -> (Self, u16) {
        let port =
            TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port").port();
        let mut server = Command::new("redis-server");
        server.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
        let mut redis = Self(
            server
                .current_dir(dir)
                .stdout(Stdio::piped())
                .spawn()
                .expect("redis-server is installed"),
        );
        let mut log =
            BufReader::new(redis.0.stdout.as_mut().expect("a pipe")).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("Ready to accept")), "redis-server did not start");
        (redis, port)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_database_on_localhost_once_the_user_allows_it() {
    let project = python_project();
    let (_redis, port) = Redis::start(&project.scratch.top);
    let test = format!(
        "import redis\nfrom word import WORD\ndef test_word():\n    db = redis.Redis('localhost', {port})\n    \
         db.set('word', WORD)\n    assert db.get('word') == b'original'\n"
    );
    project.scratch.write("tests/test_word.py", test);
    project.install("python3 -m venv .venv; .venv/bin/pip install -q -e . redis==5.2.1");
    let allow = format!("allow = ['localhost:{port}']\n");
    // A repository cannot allow it for the user.
    project.scratch.write("kapell.toml", &allow);
    project.scratch.commit(".", "Ask for the database");
    for sandbox in CONFINEMENTS {
        let ran = project.kapell(sandbox, &["sandbox", ".venv/bin/pytest"]);
        ran.exits(1).says("under `allow` in config.toml");
    }
    project.scratch.write(project.scratch.user_home.join(".config/kapell/config.toml"), &allow);
    project.tests_the_changed_code("src/word/__init__.py", ".venv/bin/pytest");
}

#[test]
fn a_denied_file_is_named_with_the_setting_that_allows_it() {
    let project = Project::new(&[(".gitignore", "local.ini\n")]);
    let scratch = &project.scratch;
    let (ignored, data) =
        (scratch.write("local.ini", "1"), scratch.write(scratch.user_home.join("data/a"), "2"));
    let [ignored, data] = [&ignored, &data].map(|path| path.to_str().expect("a plain path"));
    for sandbox in CONFINEMENTS {
        project
            .kapell(sandbox, &["sandbox", "cat", ignored])
            .exits(1)
            .says("under `copy` in kapell.toml");
        project
            .kapell(sandbox, &["sandbox", "cat", data])
            .exits(1)
            .says("under `read` in config.toml");
        project.kapell(sandbox, &["sandbox", "git", "log", "--format=%s"]).exits(0).prints("Start");
    }
    scratch.write("kapell.toml", "copy = ['local.ini']\n");
    scratch.write(scratch.user_home.join(".config/kapell/config.toml"), "read = ['~/data']\n");
    for sandbox in CONFINEMENTS {
        assert_eq!(
            project.kapell(sandbox, &["sandbox", "cat", "local.ini", data]).exits(0).stdout,
            "12"
        );
        project.kapell(sandbox, &["sandbox", "rm", data]).exits(1);
    }
}

#[test]
fn only_a_failed_lookup_is_blamed_on_the_network() {
    let project = Project::new(&[]);
    for sandbox in CONFINEMENTS {
        let python = |code| project.kapell(sandbox, &["sandbox", "python3", "-c", code]).exits(1);
        for code in ["import nosuch", "open('nosuch')"] {
            assert!(!python(code).says("NotFoundError").stderr.contains("network"));
        }
        python("exit(\"code: 'ENOTFOUND'\")").says("give this one `network`");
    }
}
