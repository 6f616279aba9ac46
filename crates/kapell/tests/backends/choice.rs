use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use kapell_testkit::Reply;

use crate::{ASK, bare, configure, keyed, replying};

#[test]
fn with_nothing_set_up_each_remedy_is_given() {
    let flow = bare(ASK);
    flow.run(&[]).exits(2).says("no back end was found");
    let found = flow.kapell(&["doctor"]).prints("Agents cannot run").stdout;
    for remedy in [
        "@anthropic-ai/claude-code",
        "@openai/codex",
        "opencode-ai",
        "[backends.acp]",
        "ANTHROPIC_API_KEY",
        "OPENAI_BASE_URL",
    ] {
        assert!(found.contains(remedy), "{found}");
    }
}

#[test]
fn one_that_is_ready_is_chosen_over_one_that_is_logged_out() {
    let model = replying([Reply::text("ok")]);
    let mut flow = bare(ASK);
    let codex = flow.write(flow.top.join("codex"), "#!/bin/sh\necho codex-cli 1.2.3");
    set_permissions(&codex, Permissions::from_mode(0o755)).unwrap();
    flow.0.set_var("CODEX_BIN", codex.to_str().unwrap());
    flow.run(&[]).says("codex login");
    flow.0.set_var("OPENAI_BASE_URL", model.url());
    flow.run(&[]).exits(0).says("openai (default model, no key)");
    assert_eq!(model.requests()[0].header("authorization"), None);
    flow.kapell(&["doctor"]).prints("codex login").prints("Agents run on openai");
    flow.0.set_var("CODEX_API_KEY", "dummy");
    flow.kapell(&["doctor"]).prints("version 1.2.3, API key").prints("Agents run on codex");
}

#[test]
fn a_step_and_a_role_choose_their_own() {
    let model = replying([Reply::text("ok")]);
    let steps = "  - { id: a, agent: a }\n  - { id: b, agent: b, backend: openai }\n  - { id: c, agent: c, role: r }";
    let flow = keyed(&model, &format!("name: mixed\nsteps:\n{steps}"));
    flow.write(
        ".claude/agents/r.md",
        "---\nbackend: openai\nmodel: anthropic/claude-x\n---\nA role.",
    );
    configure(&flow, "[backends.openai]\nmodel = 'local'");
    flow.run(&["--model", "haiku"]).exits(0).says("anthropic (haiku").says("openai (local");
    let asked = model.requests().into_iter().map(|it| format!("{} {}", it.path, it.model()));
    let chat = "/v1/chat/completions";
    assert_eq!(
        asked.collect::<Vec<_>>(),
        [
            "/v1/messages claude-haiku-5-5".into(),
            format!("{chat} local"),
            format!("{chat} anthropic/claude-x")
        ]
    );
}

#[test]
fn a_wrong_setting_is_named_before_any_request() {
    let model = replying([]);
    let flow = keyed(&model, ASK);
    for (text, said) in [
        ("[backends.codx]\nmodel = 'x'", "did you mean `codex`"),
        ("[backends.claude]\nargs = ['x']", "takes no `args`"),
        ("[prices]\nx = { input = -1, output = 1 }", "from 0 up"),
        ("silence = 'soon'", "soon"),
        ("mcp = ['nobody']", "`nobody`"),
        ("backend = 'acp'\n[backends.acp]\nprogram = 'sh'\nfiles = ['~/../x']", "starts with ~/"),
    ] {
        configure(&flow, text);
        flow.run(&[]).exits(2).says(said);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_repository_cannot_allow_a_server_or_set_a_price() {
    let model = replying([Reply::text("ok")]);
    let flow = keyed(&model, ASK);
    flow.write(
        "kapell.toml",
        "mcp = ['x']\n[prices]\nclaude-sonnet-5-6 = { input = 0, output = 0 }",
    );
    let ran = flow.run(&["--json"]).exits(0).says("`mcp` in").says("`prices` in").json();
    assert!(ran["usage"]["cost_usd"].as_f64() > Some(0.0));
}
