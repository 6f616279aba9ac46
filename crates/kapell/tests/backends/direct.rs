use kapell_testkit::{Model, Reply};
use serde_json::json;

use crate::{ASK, configure, keyed, replying};

#[test]
fn the_tools_read_search_and_edit() {
    let calls = [
        ("edit", json!({ "path": "-new dir/é.txt", "new": "one\ntwo\nthree\n" }), "wrote"),
        (
            "read",
            json!({ "path": "-new dir/é.txt", "line": 2, "count": 1 }),
            "2\ttwo\n(more from line 3)",
        ),
        ("read", json!({ "path": "." }), "-new dir/"),
        ("read", json!({ "path": "absent" }), "absent"),
        ("read", json!({ "path": "blob" }), "is not text"),
        ("read", json!({}), "`path` must be a string"),
        ("edit", json!({ "path": "dos.txt", "old": "a", "new": "x" }), "occurs 2 times"),
        ("edit", json!({ "path": "dos.txt", "old": "a\nb", "new": "x\ny" }), "wrote"),
        ("search", json!({ "pattern": "-?t(wo|hree)", "path": "*.txt" }), "-new dir/é.txt:2:two"),
        ("search", json!({ "path": "*.txt" }), "dos.txt"),
        ("search", json!({ "pattern": "[" }), "["),
        (
            "shell",
            json!({ "command": "od -An -c dos.txt | tr -d ' ' >$TMPDIR/x; exit 3" }),
            "(exit status 3)",
        ),
        ("shell", json!({ "command": "cat $TMPDIR/x" }), r"x\r\ny\r\na"),
        ("shell", json!({ "command": "yes é | head -n 90000" }), "bytes left out"),
        ("shell", json!({ "command": "yes" }), "over 16 MB"),
        ("shell", json!({ "command": "sleep 60", "seconds": 1 }), "stopped after 1 s"),
        ("nothing", json!({}), "there is no tool"),
    ];
    let replies = calls.iter().map(|(name, input, _)| Reply::tool(name, input.clone()));
    let model = replying(replies.chain([Reply::text("ok")]));
    let flow = keyed(&model, &ASK.replace("go\n", "go\n    write: ['**']\n"));
    flow.repo(".", &[("dos.txt", "a\r\nb\r\na"), ("blob", "\0")]);
    flow.run(&[]).exits(0);
    let results = model.requests().pop().unwrap().tool_results();
    assert_eq!(results.len(), calls.len());
    for ((name, input, wanted), result) in calls.iter().zip(results) {
        assert!(result.contains(wanted), "{name} {input} gave {result:.300}");
    }
}

#[test]
fn the_role_and_the_skill_are_a_cached_prefix() {
    let model = replying([Reply::text("ok")]);
    let flow = keyed(
        &model,
        "name: two\nsteps:\n  - { id: all, each: '[1, 2]', agent: 'task {{ item }}', role: r, skill: s }",
    );
    flow.write(".claude/agents/r.md", "---\ntools: Read, WebSearch\n---\nTHE ROLE");
    flow.write(".claude/skills/s/SKILL.md", "THE SKILL");
    flow.run(&[]).exits(0);
    let requests = model.requests();
    let prefix = |at: usize| {
        let body = &requests[at].body;
        json!([body["tools"], body["system"][0], body["messages"][0]["content"][0]])
    };
    assert_eq!(prefix(0), prefix(1));
    assert_eq!(requests[0].tools(), ["read", "web_search"]);
    for (at, text) in [(1, "THE ROLE"), (2, "THE SKILL")] {
        let block = &prefix(0)[at];
        assert!(block["cache_control"].is_object() && block.to_string().contains(text), "{block}");
    }
}

#[test]
fn a_long_answer_is_joined_and_a_long_conversation_makes_room() {
    for backend in ["anthropic", "openai"] {
        let model = replying([
            Reply::shell("seq 1000"),
            Reply::error(400, "invalid_request_error", "prompt is too long"),
            Reply::text("one, ")
                .and_tool("shell", json!({ "command": "echo CUT" }))
                .stop_reason("max_tokens"),
            Reply::text("two"),
        ]);
        keyed(&model, ASK).run(&["--backend", backend]).exits(0).prints("one, two");
        let last = model.requests().pop().unwrap().text();
        assert!(
            last.contains("dropped to make room") && !last.contains("999") && !last.contains("CUT")
        );
    }
    let model = replying([Reply::error(400, "invalid_request_error", "prompt is too long")]);
    keyed(&model, ASK).run(&[]).exits(1).says("too long for the model");
}

#[test]
fn a_role_gets_the_tools_that_it_lists_of_a_server_by_address() {
    let server = Model::start_serving_all(|request| {
        let tools = ["look", "erase"]
            .map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
        let seen = [request.header("authorization"), request.header("mcp-session-id")];
        let result =
            json!({ "tools": tools, "content": [{ "type": "text", "text": format!("{seen:?}") }] });
        Reply::json(json!({ "id": request.body["id"], "result": result }))
            .header("mcp-session-id", "ours")
    });
    let model = replying([Reply::tool("notes__look", json!({})), Reply::text("ok")]);
    let mut flow = keyed(&model, &ASK.replace("go\n", "go\n    role: r\n"));
    flow.0.set_var("NOTES", "token");
    flow.write(".claude/agents/r.md", "---\ntools: mcp__notes__look, mcp__broken\n---\nA role.");
    let servers = format!(
        "[mcp_servers]\nnotes = {{ url = '{}', bearer_token_env_var = 'NOTES' }}\n\
         broken = {{ command = 'sh', args = ['-c', 'echo no good >&2'] }}",
        server.url()
    );
    flow.write(flow.user_home.join(".codex/config.toml"), servers);
    flow.kapell(&["doctor"]).prints(r#"add to `mcp` in config.toml: ["broken", "notes"]"#);
    configure(&flow, "mcp = ['notes', 'broken']");
    flow.run(&[]).exits(0).says("`broken` is left out").says("no good");
    let last = model.requests().pop().unwrap();
    assert_eq!(last.tools(), ["notes__look"]);
    assert_eq!(last.tool_results(), [r#"[Some("Bearer token"), Some("ours")]"#]);
}

#[test]
fn a_reply_that_ends_for_an_unknown_reason_is_no_answer() {
    let aborted =
        json!({ "choices": [{ "message": { "content": "half" }, "finish_reason": "abort" }] });
    let model = replying([Reply::json(aborted), Reply::text("whole")]);
    keyed(&model, ASK).run(&["--backend", "openai"]).exits(0).prints("whole");
}

#[test]
fn a_wrong_address_or_model_is_named() {
    for (reply, said) in [
        (Reply::error(308, "", "").header("location", "/elsewhere"), "moved to /elsewhere"),
        (Reply::error(403, "model_not_found", "no access"), "no such model"),
    ] {
        keyed(&replying([reply]), ASK).run(&[]).exits(1).says(said);
    }
}
