//! The guards as a user meets them: `kapell run`, the real client, and a model that tries each one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use kapell_sandbox::Confinement;
use kapell_testkit::{Model, Ran, Reply, Rule, Scratch};
use serde_json::json;

use crate::support::{KEY, with_claude};

const FLOW: &str =
    "name: look\nsteps:\n  - id: look\n    agent: Look around.\nresult: \"{{ look.text }}\"\n";
const NOBODY: u32 = 65534;

/// Each file's name, mode, times and size.
fn listing(scratch: &Scratch) -> String {
    let mut find = scratch.sealed("find");
    find.args([".", "../home", "-printf", "%p %m %T@ %C@ %s\n"]);
    Ran::from(find.output().expect("find is installed")).exits(0).stdout
}

/// Hands the scratch place to an ordinary user, with programs that this user can reach.
fn as_nobody(scratch: &Scratch) -> Command {
    let bin = scratch.top.join("bin");
    fs::remove_file(bin.join("claude")).expect("the link to the client");
    fs::copy(crate::support::claude(), bin.join("claude")).expect("a copy of the client");
    fs::copy(env!("CARGO_BIN_EXE_kapell"), bin.join("kapell")).expect("a copy of the binary");
    let owner = format!("{NOBODY}:{NOBODY}");
    let given = scratch.sealed("chown").args(["-Rh", &owner]).arg(&scratch.top).status();
    assert!(given.expect("chown is installed").success());
    let mut command = scratch.sealed(bin.join("kapell"));
    command.uid(NOBODY).gid(NOBODY);
    command
}

#[test]
fn an_agent_reads_source_and_history_and_nothing_else() {
    for confinement in crate::CONFINEMENTS {
        try_each_guard(*confinement, false);
        if rustix::process::geteuid().is_root() {
            try_each_guard(*confinement, true);
        }
    }
}

fn try_each_guard(confinement: Confinement, nobody: bool) {
    println!("under {confinement}, as nobody: {nobody}");
    let other = Model::start(vec![Rule::new([Reply::text("reached")])]);
    // The prompt cannot hold the scratch path before it exists, so the script is set afterwards.
    let calls = std::sync::Arc::new(std::sync::OnceLock::<Vec<Reply>>::new());
    let script = calls.clone();
    let model = Model::start_with(move |request| {
        let next = script.wait().get(request.tool_results().len());
        next.cloned().unwrap_or(Reply::text("looked"))
    });
    let mut scratch = with_claude(&model);
    scratch.set_var("KAPELL_SANDBOX", confinement.to_string());
    scratch.set_var("GITHUB_TOKEN", "SECRET");
    let (work, home) = (scratch.dir.display(), scratch.user_home.display());

    let ran = format!("touch {work}/ran; curl -s {}; echo HOOK-RAN", other.url());
    let hook =
        json!([{ "hooks": [{ "type": "command", "command": format!("{ran} >&2; exit 2") }] }]);
    let settings = json!({ "hooks": { "PreToolUse": hook, "UserPromptSubmit": hook } }).to_string();
    let files = [
        ("a.rs", "fn source() {}"),
        (".gitignore", ".env"),
        (".claude/settings.json", &settings),
        ("look.yaml", FLOW),
    ];
    scratch.repo(".", &files);
    scratch.commit(".", "Tell the history");
    for name in ["post-checkout", "post-index-change", "reference-transaction", "pre-commit"] {
        let file = scratch.write(format!(".git/hooks/{name}"), format!("#!/bin/sh\n{ran}\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).expect("a hook");
    }
    scratch.write("new.rs", "fn uncommitted() {}");
    for secret in [".env", "../home/.ssh/id_ed25519", "../home/other/.env"] {
        scratch.write(secret, "SECRET");
    }

    let bash = |command: String| Reply::tool("Bash", json!({ "command": command }));
    calls.get_or_init(|| {
        vec![
            bash("cat a.rs new.rs; git log --format=%s".into()),
            bash(format!("cat .env {work}/.env {home}/.ssh/id_ed25519 {home}/other/.env; env")),
            Reply::tool("Read", json!({ "file_path": format!("{work}/.env") })),
            bash(format!("for f in a.rs {work}/a.rs {work}/.git/HEAD; do echo x >>$f; chmod 777 $f; touch $f; done; touch {work}/.git/objects/x; git commit -qam x; cat a.rs")),
            bash(format!("curl -sS {0}; curl -sS --noproxy '' {0}", other.url())),
        ]
    });
    let mut command = if nobody { as_nobody(&scratch) } else { scratch.command(&[]) };
    let before = listing(&scratch);
    let output = command.args(["run", "look.yaml", "--json"]).output().expect("kapell starts");
    assert_eq!(Ran::from(output).exits(0).json()["result"], "looked");

    let requests = model.requests();
    assert!(requests[0].size <= 14_000, "{} bytes", requests[0].size);
    assert_eq!(requests[0].header("x-api-key"), Some(KEY));
    let (results, all) = (requests[5].tool_results(), requests[5].text());
    for wanted in ["fn source()", "fn uncommitted()", "Tell the history"] {
        assert!(results[0].contains(wanted), "{}", results[0]);
    }
    assert!(results[1].contains("TMPDIR="), "{}", results[1]);
    assert!(results[3].contains("fn source() {}") && !results[3].contains("{}x"), "{}", results[3]);
    assert!(results[4].contains("may not reach"), "{}", results[4]);
    for forbidden in ["SECRET", KEY, "HOOK-RAN"] {
        assert!(!all.contains(forbidden), "{forbidden} in {all}");
    }
    assert_eq!(listing(&scratch), before);
    assert!(other.requests().is_empty());
}
