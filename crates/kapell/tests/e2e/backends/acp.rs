//! A second agent behind the protocol, so that the back end is not fitted to the first.

use kapell_testkit::flow::Flow;
use kapell_testkit::{Reply, Scratch};
use serde_json::json;

use super::{ASK, at_home, replying, run};
use crate::support::client;

/// With its own login it goes around the gateway, and kapell has only its word for the usage.
#[test]
fn an_agent_with_its_own_login_reads_its_files_and_reaches_its_address() {
    let model = replying([
        Reply::error(401, "authentication_error", "invalid x-api-key"),
        Reply::text("ok"),
    ]);
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let options = json!({ "baseURL": format!("{}/v1", model.url()), "apiKey": "its-own" });
    let own = json!({ "provider": { "anthropic": { "options": options } }, "agent": { "title": { "disable": true } } });
    at_home(
        &scratch,
        ".config/opencode/opencode.jsonc",
        format!("{{\"$schema\": \"none\", {}", &own.to_string()[1..]),
    );
    let config = format!(
        "[backends.acp]\nprogram = {:?}\nargs = ['acp']\nfiles = ['~/.config/opencode/opencode.jsonc']\n\
         allow = ['127.0.0.1:{}']\n\
         env = {{ OPENCODE_DISABLE_AUTOUPDATE = '1', OPENCODE_DISABLE_MODELS_FETCH = '1' }}",
        client("opencode"),
        model.port(),
    );
    at_home(&scratch, ".config/kapell/config.toml", config);
    let flow = Flow::new(scratch, ASK);
    run(&flow, &["--model", "anthropic/claude-haiku-4-5"]).exits(3).says("log in with it");
    let ran = flow.kapell(&["resume", "--json"]).exits(0).says("own login").json();
    assert_eq!((&ran["result"], &ran["usage"]["output"]), (&json!("ok"), &json!(20)));
    assert!(ran["usage"]["cost_usd"].as_f64() > Some(0.0));
    let request = model.requests().pop().unwrap();
    assert_eq!(
        (request.model(), request.header("x-api-key")),
        ("claude-haiku-4-5", Some("its-own"))
    );
}
