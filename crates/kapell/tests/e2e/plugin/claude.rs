//! Installing the plugin, and its commands.

use std::sync::{Arc, RwLock};

use kapell_testkit::flow::eventually;
use kapell_testkit::manual::example;
use kapell_testkit::{Model, Ran, Reply, Scratch};
use serde_json::json;

use super::system::{AWKWARD, repository};
use super::{START_RUN, Session, bash, converse, in_turn, results, session, with_claude};

pub const COMMANDS: [&str; 12] = [
    "setup",
    "init",
    "triage",
    "deliberate",
    "sync",
    "edit",
    "graph",
    "status",
    "deliver",
    "do",
    "fix",
    "chain",
];

fn plugin_command(scratch: &Scratch, args: &[&str]) -> Ran {
    Ran::from(scratch.sealed("claude").arg("plugin").args(args).output().expect("it starts"))
        .exits(0)
}

#[track_caller]
fn assert_loaded(Session { init, .. }: &Session) {
    let has = |list: &str, name: String| {
        init[list].as_array().is_some_and(|all| all.contains(&json!(name)))
    };
    for command in COMMANDS {
        assert!(has("slash_commands", format!("kapell:{command}")), "no {command} in {init}");
    }
    assert!(has("agents", "kapell:planner".into()) && has("tools", START_RUN.into()), "{init}");
}

#[test]
fn it_validates_strictly_and_installs_from_a_clone() {
    let model = Model::start_with(|_| Reply::text("Hello."));
    let scratch = with_claude(&model);
    let clone = repository().display().to_string();
    plugin_command(&scratch, &["validate", "--strict", &clone]);
    plugin_command(&scratch, &["validate", "--strict", &format!("{clone}/plugin")]);
    example("plugin", "claude plugin").with("/path/to/kapell", &clone).run(&scratch).exits(0);
    example("plugin", "kapell setup").run(&scratch).exits(0).prints("claude-tools");
    assert_eq!(
        scratch.kapell(&["setup", "--json"]).exits(0).json()["changes"].as_array().map(Vec::len),
        Some(1)
    );

    let styled = ["--settings", r#"{"outputStyle": "kapell:orchestrator"}"#];
    assert_loaded(&converse(&scratch, &styled, "Hello", false));
    let told = model.requests().pop().unwrap().text();
    assert!(told.contains("kapell's runs do the work"), "the style is in force");
    assert!(told.contains("2 repositories and is not set up"));

    scratch.kapell(&["init", "--yes"]).exits(0);
    converse(&scratch, &[], "Hello", false);
    assert!(!model.requests().pop().unwrap().text().contains("is not set up"));
}

#[test]
fn setup_installs_it_beside_the_users_settings() {
    let route = Reply::tool("mcp__plugin_kapell_kapell__route", json!({"text": "loyalty balance"}));
    let model = Model::start_with(move |request| in_turn(std::slice::from_ref(&route), request));
    let scratch = with_claude(&model);
    let settings = scratch
        .write(scratch.user_home.join(".claude/settings.json"), "{\"env\": {\"MINE\": \"1\"},}");
    scratch.kapell(&["setup", "--apply", "claude-plugin"]).exits(1).says("left as it is");
    assert_eq!(scratch.read(&settings), "{\"env\": {\"MINE\": \"1\"},}");

    scratch.write(&settings, "{\"env\": {\"MINE\": \"1\"}}");
    assert_eq!(scratch.kapell(&["setup", "--yes", "--json"]).exits(0).json()["changes"], json!([]));
    assert!(scratch.read(&settings).contains("MINE"));
    let session = converse(&scratch, &[], "Who owns it?", false);
    assert_loaded(&session);
    assert!(
        session.asked.is_empty() && results(&model)[0].contains("server.js"),
        "{:?}",
        results(&model)
    );
}

#[test]
fn a_triage_gets_the_ticket_as_text_and_outlives_the_session() {
    let gate = Arc::new(RwLock::new(()));
    let (closed, gate) = (gate.write().unwrap(), gate.clone());
    let model = Model::start_with(move |request| {
        let text = request.text();
        if let Some((_, rest)) = text.split_once("<command-args>") {
            let ticket = rest.split("</command-args>").next();
            return in_turn(
                &[Reply::tool(START_RUN, json!({"job": "triage", "text": ticket}))],
                request,
            );
        }
        drop(gate.read());
        let evidence = json!([{"path": "server.js", "line": 4, "quote": "points: 1"}]);
        let report = json!({"verdict": "NOT_RESPONSIBLE", "confidence": 90, "summary": "It is constant.", "evidence": evidence});
        Reply::structured(json!({ "report": report }))
    });
    let scratch = with_claude(&model);
    assert!(session(&scratch, &[], &format!("/kapell:triage {AWKWARD}"), false).asked.is_empty());
    let show = || scratch.kapell(&["show", "--json"]).exits(0).json();
    let shown = show();
    assert_eq!(
        (&shown["status"], &shown["inputs"]["ticket"]),
        (&json!("running"), &json!(AWKWARD))
    );
    assert!(results(&model)[0].contains(shown["run"].as_str().unwrap()));
    drop(closed);
    eventually("the run to end", || show()["status"] != "running");
    assert!(show()["report"].as_str().unwrap().contains("It is constant."));
    assert!(!scratch.dir.join("ran").exists());
}

#[test]
fn a_run_that_the_shell_detaches_outlives_the_session_too() {
    let model =
        Model::start_with(|request| in_turn(&[bash("kapell run slow.yaml --detach")], request));
    let scratch = with_claude(&model);
    scratch.write("slow.yaml", "steps: [{ run: 'sleep 600' }]");
    session(&scratch, &[], "Start it", true);
    assert_eq!(scratch.kapell(&["show", "--json"]).exits(0).json()["status"], "running");
    scratch.kapell(&["cancel"]).exits(0).prints("cancelled");
}

#[test]
fn the_commands_that_use_the_shell_may_run_what_they_name() {
    let model = Model::start_with(|request| {
        let text = request.text();
        let command =
            text.rsplit("<command-name>/kapell:").next().and_then(|rest| rest.split('<').next());
        in_turn(&[bash(&format!("kapell {}", command.unwrap_or_default()))], request)
    });
    let scratch = with_claude(&model);
    for (command, printed) in [
        ("setup", "claude-plugin"),
        ("init", "context/api.md"),
        ("sync", "up to date"),
        ("status", "api"),
    ] {
        assert!(session(&scratch, &[], &format!("/kapell:{command}"), false).asked.is_empty());
        let result = model.requests().pop().unwrap().tool_results().remove(0);
        assert!(result.contains(printed), "{result}");
        if command == "init" {
            scratch.kapell(&["init", "--yes"]).exits(0);
        }
    }
}

#[test]
fn each_jobs_command_starts_that_job_with_the_text() {
    let model = Model::start_with(|request| {
        let text = request.text();
        let after = |start: &str, end: &str| Some(text.split_once(start)?.1.split_once(end)?.0);
        // The run's own agents are told to wait, which leaves it paused.
        if !text.contains("<command-name>") {
            return Reply::error(401, "authentication_error", "not now");
        }
        let words = after("<command-args>", "</command-args>").unwrap_or_default();
        let mut start = json!({"job": after("with the job `", "`"), "text": words});
        match start["job"].as_str() {
            Some("chain") => {
                (start["name"], start["text"]) =
                    words.split_once(' ').map(|(name, rest)| (name.into(), rest.into())).unwrap()
            }
            Some("fix" | "deliver") => start["test"] = "true".into(),
            _ => {}
        }
        in_turn(&[Reply::tool(START_RUN, start)], request)
    });
    let scratch = with_claude(&model);
    let skills = scratch.user_home.join(".agents/skills");
    scratch.write(
        skills.join("greet/SKILL.md"),
        "---\nname: greet\ndescription: Greets\n---\nSay hello.",
    );
    scratch.write(
        skills.join("skill-dispatcher/config/executable_skills.json"),
        r#"{"allowed_skills": ["greet"]}"#,
    );
    for job in ["deliberate", "fix", "deliver", "do", "chain greet", "graph"] {
        let text = if job == "graph" { "" } else { AWKWARD };
        assert!(session(&scratch, &[], &format!("/kapell:{job} {text}"), false).asked.is_empty());
        let mut requests = model
            .requests()
            .into_iter()
            .filter(|request| request.text().contains("<command-name>"));
        let answer = requests.next_back().unwrap().tool_results().remove(0);
        let started: serde_json::Value =
            serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{job}: {answer}"));
        let run = started["run"].as_str().unwrap();
        let shown = scratch.kapell(&["show", run, "--json"]).exits(0).json();
        assert!(
            shown["workflow"].as_str().unwrap().contains(job.rsplit(' ').next().unwrap()),
            "{shown}"
        );
        assert!(
            shown["inputs"].to_string().contains(json!(text).to_string().trim_matches('"')),
            "{shown}"
        );
        scratch.kapell(&["cancel", run]);
    }
}
