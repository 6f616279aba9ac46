//! What is opencode's own: its settings and its file tools.

use kapell_testkit::Reply;
use kapell_testkit::flow::Flow;
use serde_json::json;

use super::{ASK, at_home, replying, run, set_up};

#[test]
fn the_users_provider_and_denials_carry_over() {
    let model = replying([
        Reply::tool("write", json!({ "filePath": "new.txt", "content": "fresh" })),
        Reply::tool("read", json!({ "filePath": "new.txt" })),
        Reply::shell("touch forbidden"),
        Reply::shell("env; cat $XDG_CONFIG_HOME/opencode/opencode.json"),
        Reply::text("ok"),
    ]);
    let scratch = set_up("opencode", &replying([]));
    let options =
        json!({ "baseURL": format!("{}/v1", model.url()), "headers": { "X-Team": "{file:team}" } });
    let models = json!({ "small": { "cost": { "input": 1000, "output": 0 } } });
    let config = json!({
        "model": "ours/small",
        "provider": { "ours": { "npm": "@ai-sdk/openai-compatible", "options": options, "models": models } },
        "permission": { "glob": "deny", "bash": { "touch *": "deny" } },
    });
    at_home(&scratch, ".config/opencode/opencode.jsonc", format!("\u{feff}// ours\r\n{config:#}"));
    at_home(&scratch, ".config/opencode/team", "HIDDEN-TEAM\n");
    at_home(
        &scratch,
        ".local/share/opencode/auth.json",
        json!({ "ours": { "type": "api", "key": "HIDDEN-KEY" } }),
    );
    let role = "{env:HOME} {file:/etc/hostname}";
    scratch.repo(".", &[(".opencode/agents/r.md", role)]);
    let flow = Flow::new(scratch, &ASK.replace("go\n", "go\n    role: r\n    write: ['**']\n"));

    let ran =
        run(&flow, &["--budget", "$1"]).exits(0).says("opencode (ours/small, API key)").json();
    assert!((ran["usage"]["cost_usd"].as_f64().unwrap() - 0.5).abs() < 1e-9, "{ran}");
    assert!(ran["usage"]["unpriced_tokens"].is_null());
    let last = model.requests().pop().unwrap();
    assert_eq!((&*last.path, last.model()), ("/v1/chat/completions", "small"));
    let sent = ["authorization", "x-team"].map(|name| last.header(name).unwrap());
    assert_eq!(sent, ["Bearer HIDDEN-KEY", "HIDDEN-TEAM"]);
    assert_eq!(last.tools(), ["bash", "edit", "grep", "read", "write"]);
    assert!(last.system().contains(role) && last.tool_results()[1].contains("fresh"));
    assert!(last.text().contains("default_agent") && !last.text().contains("HIDDEN"));
    assert!(!flow.kapell(&["diff"]).prints("+fresh").stdout.contains("forbidden"));
}
