//! The manual's settings for back ends.

use kapell_testkit::manual::example;
use serde_json::json;

use super::*;

#[test]
fn an_allowed_mcp_server_is_offered() {
    let model = replying([Reply::text("ok")]);
    let scratch = set_up("claude", &model);
    let args = json!(["-c", include_str!("mcp_server.py"), scratch.top.join("started")]);
    let github = json!({ "command": "python3", "args": args });
    at_home(&scratch, ".claude.json", json!({ "mcpServers": { "github": github } }));
    configure(&scratch, "claude", &example("back-ends", "mcp = ").text);
    ask(scratch).exits(0);
    assert!(model.requests()[0].tools().iter().any(|tool| tool.contains("github")));
}

#[test]
fn an_agent_of_your_own_answers() {
    let model = replying([Reply::text("ok")]);
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    crate::support::install(&scratch, "opencode", "opencode");
    let login = json!({ "anthropic": { "type": "api", "key": "its-own" } });
    at_home(&scratch, ".local/share/opencode/auth.json", login);
    let own = json!({ "agent": { "title": { "disable": true } },
        "provider": { "anthropic": { "options": { "baseURL": format!("{}/v1", model.url()) } } } });
    let settings = example("back-ends", "[backends.acp]")
        .with("api.example.com", format!("127.0.0.1:{}", model.port()));
    let env = format!(
        "env = {{ OPENCODE_DISABLE_AUTOUPDATE = '1', OPENCODE_DISABLE_MODELS_FETCH = '1', \
         OPENCODE_CONFIG_CONTENT = '{own}' }}"
    );
    at_home(&scratch, ".config/kapell/config.toml", settings.text + &env);
    let flags = ["--backend", "acp", "--model", "anthropic/claude-haiku-4-5"];
    assert_eq!(run(&Flow::new(scratch, ASK), &flags).exits(0).json()["result"], "ok");
    assert_eq!(model.requests()[0].header("x-api-key"), Some("its-own"));
}
