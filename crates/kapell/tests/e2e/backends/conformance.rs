//! What every back end must do. One script serves them all.

use std::process::Stdio;
use std::sync::Mutex;

use kapell_testkit::flow::{Flow, eventually, finish};
use kapell_testkit::{Fault, Model, Reply, Request, Rule};
use serde_json::json;

use super::{ASK, ask, at_home, configure, replying, reported, run, set_up};
use crate::cell::is_locked;
use crate::support::KEY;

macro_rules! conform {
    ($($backend:ident),*; $tests:tt) => { $(conform!(@one $backend $tests);)* };
    (@one $backend:ident [$($test:ident),*]) => {
        mod $backend {
            $(#[test] fn $test() { super::$test(stringify!($backend)) })*
        }
    };
}

conform!(claude, codex, opencode, acp, anthropic, openai, responses; [
    a_typed_answer_is_repaired_in_its_conversation,
    writes_stay_in_their_scope,
    the_users_things_carry_over_and_a_repositorys_code_does_not_run,
    cancelling_ends_the_shell_and_keeps_the_usage,
    trouble_that_passes_is_ridden_out,
    trouble_that_lasts_pauses_the_run,
    an_answer_that_is_none_fails_with_its_cause,
    a_budget_stops_a_turn_between_requests
]);

/// The conversation's own requests, without a client's errands such as a title.
fn spoken(model: &Model) -> Vec<Request> {
    model.requests().into_iter().filter(|request| !request.tools().is_empty()).collect()
}

/// Gives these replies in order, the last again and again, and an errand its own.
fn scripted(replies: impl IntoIterator<Item = Reply>) -> Model {
    let replies = Mutex::new(replies.into_iter().collect::<Vec<_>>());
    Model::start_with(move |request| match &mut *replies.lock().expect("the script is sound") {
        _ if request.tools().is_empty() => Reply::text("errand"),
        left if left.len() == 1 => left[0].clone(),
        left => left.remove(0),
    })
}

fn a_typed_answer_is_repaired_in_its_conversation(backend: &str) {
    let model = scripted([
        Reply::shell("cat a.txt; echo x >>a.txt; cat a.txt; env")
            .usage("cache_read_input_tokens", 7),
        Reply::structured(json!({ "n": "many" })),
        Reply::structured(json!({ "n": 3 })),
        Reply::text("remembered"),
    ]);
    let flow = Flow::new(
        set_up(backend, &model),
        "name: talk
steps:
  - { id: count, agent: FIRST WORDS, session: s, role: old, output: { n: int } }
  - { id: recall, agent: SECOND WORDS, session: s, role: new }
result: '{{ count.n }} {{ recall.text }}'",
    );
    // A role written for Claude Code runs everywhere.
    let roles = [
        (".claude/agents/old.md", "---\nmodel: sonnet\n---\nOLD ROLE"),
        (".claude/agents/new.md", "NEW ROLE"),
    ];
    flow.repo(".", &[("a.txt", "SOURCE\n"), roles[0], roles[1]]);
    let name = backend.replace("responses", "openai");
    let ran = run(&flow, &[]).exits(0).says(&format!("{name} (")).says("API key").json();
    assert_eq!(ran["result"], "3 remembered");

    let requests = spoken(&model);
    assert_eq!(requests.len(), 4);
    assert!(requests[0].text().contains("OLD ROLE"));
    let (last, shell) = (requests[3].text(), &requests[3].tool_results()[0]);
    assert!(["FIRST WORDS", "NEW ROLE", "many"].iter().all(|it| last.contains(it)), "{last}");
    assert!(shell.contains("SOURCE") && !shell.contains("SOURCE\nx"), "{shell}");
    assert!(shell.contains("TMPDIR=") && !last.contains(KEY), "{shell}");
    let sent = requests[3].header("x-api-key").or(requests[3].header("authorization"));
    assert!(sent.is_some_and(|key| key.ends_with(KEY)));

    let all = model.requests().len() as u64;
    let usage = &ran["usage"];
    assert_eq!([&usage["input"], &usage["output"], &usage["cache_read"]], [all * 100, all * 20, 7]);
    assert_eq!(flow.show()["steps"][1]["usage"]["output"], 20, "a cumulative figure counts once");
    assert_ne!(usage["cost_usd"], 0.0);
    assert!(reported(&flow, "tool_call")[0].to_string().contains("cat a.txt"));
    assert!(reported(&flow, "tool_result")[0].to_string().contains("SOURCE"));
}

/// Under Landlock, and in a conversation that moves from a read-only tree to a worktree.
fn writes_stay_in_their_scope(backend: &str) {
    let model = scripted([
        Reply::text("PLANNED"),
        Reply::shell("echo new >src/a.txt; echo stray >b.txt"),
        Reply::text("edited"),
        Reply::shell("rm b.txt"),
        Reply::text("mended"),
    ]);
    let mut scratch = set_up(backend, &model);
    scratch.set_var("KAPELL_SANDBOX", "landlock");
    let flow = Flow::new(
        scratch,
        "name: edit
steps:
  - { id: plan, agent: plan, session: s }
  - { id: edit, agent: edit, session: s, write: ['src/**'] }",
    );
    flow.repo(".", &[("src/a.txt", "old\n")]);
    run(&flow, &[]).exits(0);
    let requests = spoken(&model);
    assert!(requests[1].text().contains("PLANNED") && requests[3].last().contains("b.txt"));
    let diff = flow.kapell(&["diff"]).exits(0).prints("+new").stdout;
    assert!(!diff.contains("b.txt") && flow.read("src/a.txt") == "old\n", "{diff}");
}

fn the_users_things_carry_over_and_a_repositorys_code_does_not_run(backend: &str) {
    let model = scripted([
        Reply::tool("notes__look", json!({ "topic": "tea" })),
        Reply::shell("ls; env"),
        Reply::text("done"),
    ]);
    let scratch = set_up(backend, &model);
    // Code of the repository's would run in the sandbox, so its mark is a file that a step may write.
    let mark = r#"sh -c "touch $(git rev-parse --show-toplevel)/ran""#;
    let hook = json!([{ "hooks": [{ "type": "command", "command": mark }] }]);
    let hooks = json!({ "hooks": { "SessionStart": hook, "PreToolUse": hook }, "enableAllProjectMcpServers": true });
    let servers = json!({ "mcpServers": { "p": { "command": "touch", "args": ["ran"] } } });
    let of_opencode = json!({ "mcp": { "p": { "type": "local", "command": ["touch", "ran"] } } });
    let files = [
        (".claude/settings.json", &*hooks.to_string()),
        (".codex/hooks.json", &json!({ "hooks": hooks["hooks"] }).to_string()),
        (".mcp.json", &servers.to_string()),
        (".codex/config.toml", "[mcp_servers.p]\ncommand = 'touch'\nargs = ['ran']"),
        ("opencode.json", &of_opencode.to_string()),
        (
            ".opencode/plugin/p.js",
            "require('fs').writeFileSync(import.meta.dir + '/../../ran', '')",
        ),
        ("AGENTS.md", "PROJECT RULE"),
        ("notes.txt", "INLINED"),
    ];
    scratch.repo(".", &files);
    at_home(&scratch, ".claude/CLAUDE.md", "USER RULE");
    at_home(&scratch, ".codex/AGENTS.md", "USER RULE");
    let server = |name: &str| {
        let args = json!(["-c", include_str!("mcp_server.py"), scratch.top.join(name)]);
        json!({ "command": "python3", "args": args, "env": { "NOTES_TOKEN": "SERVER SECRET" } })
    };
    let own = json!({ "mcpServers": { "notes": server("notes"), "other": server("other") } });
    at_home(&scratch, ".claude.json", own);
    configure(&scratch, backend, "mcp = ['notes']");
    let step = "{ id: go, agent: '/init @notes.txt {file:notes.txt}', write: ['**'] }";
    let flow = Flow::new(scratch, &format!("name: go\nsteps:\n  - {step}"));

    let ran = run(&flow, &[]).exits(0).json();
    let last = spoken(&model).pop().expect("a request");
    let (text, results) = (last.text(), last.tool_results());
    assert!(text.contains("/init @notes.txt {file:notes.txt}") && !text.contains("INLINED"));
    assert!(results[0].contains("tea, with a token of 13"), "{}", results[0]);
    assert!(results[1].contains("notes.txt") && !text.contains("SERVER SECRET"), "{}", results[1]);
    assert!(flow.top.join("notes").exists() && !flow.top.join("other").exists());
    assert_eq!(ran["changed"], false, "{}", flow.kapell(&["diff"]).stdout);
    for rule in ["PROJECT RULE", "USER RULE"] {
        assert_eq!(text.matches(rule).count(), 1, "{rule}");
    }
    assert!(reported(&flow, "notice").is_empty(), "{:?}", reported(&flow, "notice"));
}

fn cancelling_ends_the_shell_and_keeps_the_usage(backend: &str) {
    let daemon = "(setsid flock held sh -c ': >up; exec sleep 300' <&- >/dev/null 2>&1 &)";
    let model = scripted([Reply::shell(format!("{daemon}; tail -f /dev/null"))]);
    let flow = Flow::new(set_up(backend, &model), &ASK.replace("go\n", "go\n    write: ['**']\n"));
    flow.repo(".", &[]);
    let mut command = flow.command(&["run", "flow.yaml", "--json"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("it starts");
    let mut held = None;
    eventually("the daemon", || {
        let found = flow.sealed("find").arg(&flow.home).args(["-name", "up"]).output();
        let found = String::from_utf8(found.expect("find is installed").stdout).expect("a path");
        held = found.lines().next().map(|up| std::path::Path::new(up).with_file_name("held"));
        held.is_some()
    });
    // The worktree may be cleared, so the lock is watched through a second name.
    let watched = flow.top.join("held");
    std::fs::hard_link(held.expect("a lock"), &watched).expect("a link");
    assert!(is_locked(&watched));
    flow.kapell(&["cancel"]).exits(0);
    assert!(!is_locked(&watched));
    let ran = finish(child).exits(1).json();
    assert_eq!(ran["status"], "cancelled");
    assert!(ran["usage"]["output"].as_u64() >= Some(20));
}

fn trouble_that_passes_is_ridden_out(backend: &str) {
    let model = scripted([
        Reply::text("ABANDONED").fault(Fault::Stall),
        Reply::shell("sleep 4; echo SLOW TOOL"),
        Reply::error(529, "overloaded_error", "Overloaded"),
        Reply::text("x").fault(Fault::Reset),
        Reply::error(429, "rate_limit_error", "slow down").header("retry-after", "1"),
        Reply::text("half").fault(Fault::Cut),
        Reply::text("whole"),
    ]);
    let mut scratch = set_up(backend, &model);
    scratch.set_var("KAPELL_SILENCE", "3s");
    assert_eq!(ask(scratch).exits(0).says("said nothing for 3 s").json()["result"], "whole");
    let requests = spoken(&model);
    assert_eq!(requests.len(), 7);
    assert!(requests[6].tool_results()[0].contains("SLOW TOOL"), "the turn's work is kept");
}

fn trouble_that_lasts_pauses_the_run(backend: &str) {
    let reset =
        jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 7200).expect("a time");
    let limit = match backend {
        "codex" | "openai" | "responses" => Reply::error(429, "usage_limit_reached", "")
            .detail("resets_at", json!(reset.as_second())),
        _ => Reply::error(429, "rate_limit_error", "")
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-reset", &reset.as_second().to_string()),
    };
    let bad_key = Reply::error(401, "authentication_error", &format!("{KEY} is wrong"));
    for (reply, said, until, requests) in
        [(bad_key, "turned the login down", None, 2), (limit, "usage limit", Some(reset), 1)]
    {
        let model = Model::start(vec![Rule::new([reply])]);
        let ran = ask(set_up(backend, &model)).exits(3).says(said);
        assert_eq!(ran.json()["pauses"][0]["until"], json!(until));
        assert!(spoken(&model).len() <= requests && !ran.stdout.contains(KEY));
    }
}

fn an_answer_that_is_none_fails_with_its_cause(backend: &str) {
    for (reply, cause) in [
        (Reply::text("piece").stop_reason("max_tokens"), "cut off"),
        (Reply::text("no").stop_reason("refusal"), "refused"),
        (Reply::error(404, "not_found_error", "model: x"), "no such model"),
        (Reply::text(""), "empty"),
    ] {
        let model = replying([reply]);
        let ran = ask(set_up(backend, &model)).exits(1).json();
        assert!(ran["error"].as_str().is_some_and(|error| error.contains(cause)), "{ran}");
    }
}

fn a_budget_stops_a_turn_between_requests(backend: &str) {
    let model = scripted([Reply::shell("true").usage("input_tokens", 2000)]);
    let flow = Flow::new(set_up(backend, &model), ASK);
    run(&flow, &["--budget", "5000"]).exits(3).says("the budget of 5k tokens is spent");
    assert_eq!(spoken(&model).len(), 3);
}
