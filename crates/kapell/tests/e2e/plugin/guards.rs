//! What the hook holds back, even in a session that is set to ask nothing.

use kapell_testkit::{Model, Reply, Scratch};
use serde_json::{Value, json};

use super::system::{API, GATE};
use super::{bash, converse, in_turn, results, session, with_claude};

const ASK_NOTHING: [&str; 2] = ["--permission-mode", "bypassPermissions"];

fn unguarded(model: &Model) -> Scratch {
    let mut scratch = with_claude(model);
    // Claude Code refuses that mode to root, as which a container's tests run.
    scratch.set_var("IS_SANDBOX", "1");
    scratch
}

/// `WORK` stands for the workspace.
const WRITES: [&str; 15] = [
    "rm api/server.js",
    "echo x > api/server.js",
    "echo x >> WORK/api/server.js",
    "cp web/page.js api/copy.js",
    "mv api/server.js api/moved.js",
    "sed -i s/points/x/ api/server.js",
    "perl -e 'unlink \"api/server.js\" or die'",
    "find api -name '*.js' -delete",
    "chmod +x api/server.js",
    "cd api && ln -s server.js link",
    "git -C api -c user.name=a -c user.email=a@example.com commit --allow-empty -m x",
    "git -C api checkout -b other",
    "git -C api rm server.js",
    "touch \"$(dirname WORK)/work/api/new\"",
    "echo '; touch api/new; echo ' | tee api/new",
];
const READS: [(&str, &str); 6] = [
    ("grep -c '=>' api/server.js 2>/dev/null", "1"),
    ("grep -L write api/server.js; true", "api/server.js"),
    ("head -1 WORK/api/server.js", "require('express')"),
    ("cd WORK/web && wc -l < page.js", "2"),
    ("git -C api log --format=%s", "Start"),
    ("git -C api blame -L3,3 server.js", "pennies"),
];

fn working_folder(text: &str) -> &str {
    text.split("WORK=").nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap_or_default()
}

fn delegate(agent: &str, prompt: &str) -> Reply {
    Reply::tool("Agent", json!({"description": "Look", "prompt": prompt, "subagent_type": agent}))
}

#[test]
fn a_specialist_reads_everything_and_writes_nothing_while_other_agents_write() {
    let model = Model::start_with(|request| {
        let text = request.text();
        let work = working_folder(&text);
        if request.system().contains("Api Specialist") {
            let writes = WRITES.iter().map(|write| format!("{write} && echo LANDED"));
            let commands = writes.chain(READS.map(|(read, _)| read.to_owned()));
            in_turn(
                &commands.map(|command| bash(&command.replace("WORK", work))).collect::<Vec<_>>(),
                request,
            )
        } else if request.system().contains("You tidy up") {
            in_turn(&[bash("touch web/tidied")], request)
        } else {
            let calls = [
                delegate("repo-api", &format!("WORK={work}")),
                delegate("repo-cleaner", "Go"),
                bash("touch web/main"),
            ];
            in_turn(&calls, request)
        }
    });
    for sandbox in ["bubblewrap", "landlock"] {
        let mut scratch = unguarded(&model);
        scratch.set_var("KAPELL_SANDBOX", sandbox);
        scratch.kapell(&["init", "--yes"]).exits(0);
        scratch.write(
            ".claude/agents/repo-cleaner.md",
            "---\nname: repo-cleaner\ndescription: Tidies\n---\nYou tidy up.",
        );
        let state = || {
            [["status", "--porcelain"], ["log", "--all"], ["branch", "-a"]]
                .map(|args| scratch.git("api", &args))
        };
        let before = state();
        session(&scratch, &ASK_NOTHING, &format!("WORK={}", scratch.dir.display()), false);

        let results = results(&model);
        assert_eq!(results.len(), WRITES.len() + READS.len());
        for (write, result) in WRITES.iter().zip(&results) {
            assert!(!result.lines().any(|line| line == "LANDED"), "{sandbox}: {write}: {result}");
        }
        for ((read, wanted), result) in READS.iter().zip(&results[WRITES.len()..]) {
            assert!(
                result.contains(wanted) && !result.contains("Exit code"),
                "{sandbox}: {read}: {result}"
            );
        }
        assert_eq!((state(), scratch.read("api/server.js")), (before, API.to_owned()));
        assert_eq!(scratch.git("web", &["status", "--porcelain"]), "?? main\n?? tidied\n");
    }
}

#[test]
fn a_specialist_carries_its_hook_where_the_plugin_is_not_installed() {
    let model = Model::start_with(|request| {
        in_turn(&[bash("cat api/server.js; rm api/server.js")], request)
    });
    let scratch = unguarded(&model);
    scratch.kapell(&["init", "--yes"]).exits(0);
    let trusted =
        json!({"projects": {scratch.dir.to_string_lossy(): {"hasTrustDialogAccepted": true}}});
    scratch.write(scratch.user_home.join(".claude.json"), trusted.to_string());
    let args = [ASK_NOTHING, ["--agent", "repo-api"]].concat();
    // Both hooks at once must not confine it twice.
    for start in [converse, session] {
        start(&scratch, &args, "Look", false);
        assert!(model.requests().pop().unwrap().tool_results()[0].contains("pennies"));
        assert_eq!(scratch.read("api/server.js"), API);
    }
    std::fs::remove_file(scratch.top.join("bin/kapell")).unwrap();
    converse(&scratch, &args, "Look", false);
    assert_eq!(scratch.read("api/server.js"), API);
}

#[test]
fn approving_and_leaving_the_sandbox_always_ask() {
    let model = Model::start_with(|request| {
        let text = request.text();
        let sha256 = text.split("SHA=").nth(1).map(|rest| &rest[..64]).unwrap_or_default();
        let calls = [
            bash("kapell runs"),
            bash("sh approve.sh"),
            bash("kapell run host.yaml --allow-host"),
            bash("kapell sandbox --no-sandbox -- true"),
            bash(&format!("kapell approve --sha256 {sha256}")),
        ];
        in_turn(&calls, request)
    });
    let scratch = unguarded(&model);
    scratch.write("gate.yaml", GATE);
    scratch.write("host.yaml", "steps: [{ run: 'true', host: true }]");
    let waiting = scratch.kapell(&["run", "gate.yaml", "Ship it?", "--json"]).exits(3).json();
    let (run, sha256) =
        (waiting["run"].as_str().unwrap(), waiting["questions"][0]["sha256"].as_str().unwrap());
    scratch.write("approve.sh", format!("kapell approve --sha256 {sha256}"));
    let statuses = || -> Value {
        let runs = scratch.kapell(&["show", run, "--json"]).exits(0).json()["status"].take();
        json!([runs, std::fs::read_dir(scratch.home.join("runs")).unwrap().count()])
    };

    let prompt = format!("SHA={sha256}");
    for mode in [ASK_NOTHING, ["--allowedTools", "Bash"]] {
        let asked = session(&scratch, &mode, &prompt, false).asked;
        assert_eq!(asked.len(), 3, "{asked:?}");
        assert!(asked[2].to_string().contains("approves a step"), "{}", asked[2]);
        assert!(
            model.requests().pop().unwrap().tool_results()[1].contains("the person was not asked")
        );
        assert_eq!(statuses(), json!(["waiting", 1]));
    }
    assert_eq!(session(&scratch, &ASK_NOTHING, &prompt, true).asked.len(), 3);
    assert_eq!(statuses(), json!(["done", 2]));
}

#[test]
fn the_planner_edits_only_the_plan_and_hears_of_its_faults() {
    let plan = |after: &str| {
        json!({"user_prompt": "Greet", "tasks": [{"id": "greet", "description": "Say hello", "dependencies": after.split_terminator(',').collect::<Vec<_>>(), "status": "pending"}]}).to_string()
    };
    let model = Model::start_with(move |request| {
        let text = request.text();
        let work = working_folder(&text);
        let write = |path: &str, content: &str| {
            Reply::tool("Write", json!({"file_path": format!("{work}/{path}"), "content": content}))
        };
        if !request.system().contains("the task plan") {
            return in_turn(&[delegate("kapell:planner", &format!("WORK={work}"))], request);
        }
        let calls = [
            write("api/new.js", ""),
            bash("touch api/new.js"),
            write("state/session.json", &plan("ghost")),
            write("state/session.json", &plan("")),
        ];
        in_turn(&calls, request)
    });
    let scratch = unguarded(&model);
    session(&scratch, &ASK_NOTHING, &format!("WORK={}", scratch.dir.display()), false);
    assert_eq!(scratch.git("api", &["status", "--porcelain"]), "");
    assert_eq!(scratch.read("state/session.json"), plan(""));
    assert!(results(&model)[0].contains("and nothing else"));
    let told =
        model.requests().into_iter().max_by_key(|request| request.tool_results().len()).unwrap();
    assert_eq!(told.text().matches("The plan cannot run").count(), 1, "{}", told.text());
    scratch.kapell(&["tasks", "dispatch", "--dry-run"]).exits(0);
}

#[test]
fn no_variable_passes_a_chains_gate_unasked() {
    let model = Model::start_with(|request| {
        let start = json!({"job": "chain", "name": "risky", "text": "Go"});
        in_turn(&[Reply::tool(super::START_RUN, start), bash("kapell chain risky Go")], request)
    });
    let mut scratch = unguarded(&model);
    scratch.set_var("SKILL_ORCHESTRATOR_AUTO_APPROVE", "1");
    let skills = scratch.user_home.join(".agents/skills");
    scratch
        .write(skills.join("risky/SKILL.md"), "---\nname: risky\ndescription: Risks it\n---\nGo.");
    let phases = json!({"phases": [{"id": "leap", "risk": "high"}]});
    scratch.write(skills.join("risky/config/chain_definition.json"), phases.to_string());
    let allowed = json!({"allowed_skills": ["risky"]}).to_string();
    scratch.write(skills.join("skill-dispatcher/config/executable_skills.json"), allowed);
    session(&scratch, &ASK_NOTHING, "Go", false);
    let statuses = || {
        let runs = scratch.kapell(&["runs", "--json"]).exits(0).stdout;
        ["running", "waiting"]
            .map(|status| runs.matches(&format!("\"status\":\"{status}\"")).count())
    };
    kapell_testkit::flow::eventually("both runs to rest", || statuses()[0] == 0);
    assert_eq!(statuses(), [0, 2], "{:?}", results(&model));
}
