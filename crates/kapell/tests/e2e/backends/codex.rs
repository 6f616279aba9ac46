//! What is Codex's own: its settings, its logins and its tools.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use kapell_testkit::flow::{Flow, finish};
use kapell_testkit::{Model, Reply, Scratch};
use serde_json::{Value, json};

use super::{ASK, ask, at_home, replying, run, set_up};

/// JWTs that hold only their end: in 1970, and in 2286.
const EXPIRED: &str = "e30.eyJleHAiOjF9.x";
const FRESH: &str = "e30.eyJleHAiOjk5OTk5OTk5OTl9.x";

fn with_role(scratch: Scratch, tools: &str) -> Flow {
    scratch.repo(
        ".",
        &[
            (".claude/agents/r.md", &format!("---\ntools: {tools}\n---\nA role.")),
            ("a.txt", "SOURCE"),
        ],
    );
    Flow::new(scratch, &ASK.replace("go\n", "go\n    role: r\n"))
}

#[test]
fn the_users_provider_and_profile_carry_over() {
    let model = replying([Reply::shell("env"), Reply::text("ok")]);
    let mut scratch = set_up("codex", &replying([]));
    scratch.set_var("OUR_KEY", "HIDDEN-KEY");
    scratch.set_var("OUR_TEAM", "HIDDEN-TEAM");
    let config = format!(
        "\u{feff}model = 'other'\r\nprofile = 'work'\r\n[profiles.work]\nmodel = 'gpt-5.5'\n\
         model_provider = 'ours'\nmodel_reasoning_effort = 'high'\n[model_providers.ours]\n\
         base_url = '{}/api'\nenv_key = 'OUR_KEY'\nquery_params = {{ version = '7' }}\n\
         env_http_headers = {{ X-Team = 'OUR_TEAM' }}",
        model.url()
    );
    at_home(&scratch, ".codex/config.toml", config);
    let ran = ask(scratch).exits(0).says("codex (gpt-5.5, API key)").json();
    assert!(ran["usage"]["cost_usd"].as_f64() > Some(0.0));
    let last = model.requests().pop().unwrap();
    assert_eq!((&*last.path, last.model()), ("/api/responses?version=7", "gpt-5.5"));
    assert_eq!(last.body["reasoning"]["effort"], "high");
    let sent = ["authorization", "x-team"].map(|name| last.header(name).unwrap());
    assert_eq!(sent, ["Bearer HIDDEN-KEY", "HIDDEN-TEAM"]);
    assert!(last.text().contains("TMPDIR=") && !last.text().contains("HIDDEN"));
}

#[test]
fn runs_that_meet_an_expired_login_renew_it_once() {
    let renewals = AtomicUsize::new(0);
    let model = Model::start_serving_all(move |request| match &*request.path {
        "/token" if renewals.fetch_add(1, Ordering::SeqCst) == 0 => {
            Reply::json(json!({ "access_token": FRESH, "refresh_token": "next" })).delay_ms(500)
        }
        "/backend/codex/responses" => Reply::text("ok"),
        _ => Reply::error(404, "not_found_error", "no such path"),
    });
    let mut scratch = set_up("codex", &model);
    scratch.set_var("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{}/token", model.url()));
    // Renewing runs outside the sandbox, and must find nothing but this server.
    scratch.set_var("HTTPS_PROXY", model.url());
    let config = format!("chatgpt_base_url = '{}/backend'\nanalytics.enabled = false", model.url());
    at_home(&scratch, ".codex/config.toml", config);
    let tokens = json!({ "id_token": FRESH, "access_token": EXPIRED, "refresh_token": "first", "account_id": "ours" });
    let saved =
        json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": jiff::Timestamp::now() });
    at_home(&scratch, ".codex/auth.json", saved);
    let flow = Flow::new(scratch, ASK);

    for child in [(); 3].map(|()| flow.start(&[])) {
        finish(child).exits(0).says("subscription");
    }
    let of =
        |path: &str| model.requests().into_iter().filter(|it| it.path == path).collect::<Vec<_>>();
    assert_eq!(of("/token").len(), 1);
    let asked = of("/backend/codex/responses");
    assert_eq!(asked.len(), 3);
    for request in asked {
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {FRESH}")));
        assert_eq!(request.header("chatgpt-account-id"), Some("ours"));
    }
    let saved: Value =
        serde_json::from_str(&flow.read(flow.user_home.join(".codex/auth.json"))).unwrap();
    assert_eq!(saved["tokens"]["refresh_token"], "next");
}

#[test]
fn blank_databases_are_made_once_and_never_hold_a_conversation() {
    let model = replying([Reply::shell("ls $CODEX_SQLITE_HOME"), Reply::text("PRIVATE WORDS")]);
    let flow = Flow::new(set_up("codex", &model), ASK);
    let blank = || {
        let files = std::fs::read_dir(flow.home.join("backends/codex-v1/blank")).unwrap().flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().contains(".sqlite"));
        let files = files.map(|file| (file.file_name(), std::fs::read(file.path()).unwrap()));
        files.collect::<std::collections::BTreeMap<_, _>>()
    };
    run(&flow, &[]).exits(0);
    let (first, requests) = (blank(), model.requests());
    assert_eq!(requests.len(), 2, "making them asks no model");
    assert!(flow.read(flow.home.join("backends/codex-v1/made-by")).contains("codex"));
    let used = &requests[1].tool_results()[0];
    let used: Vec<_> = used.lines().filter(|name| name.ends_with(".sqlite")).collect();
    assert!(used.len() > 1 && used.iter().all(|it| first.contains_key(OsStr::new(it))), "{used:?}");
    assert!(first.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("PRIVATE")));
    run(&flow, &[]).exits(0);
    assert!(blank() == first);
}

#[test]
fn a_role_without_a_shell_can_still_read() {
    let model = replying([
        Reply::tool("read", json!({ "path": "a.txt" })),
        Reply::shell("echo RAN"),
        Reply::text("ok"),
    ]);
    run(&with_role(set_up("codex", &model), "Read"), &[]).exits(0);
    let results = model.requests().pop().unwrap().tool_results();
    assert!(results[0].contains("SOURCE") && !results[1].contains("RAN"), "{results:?}");
}

#[test]
fn a_search_needs_no_network_and_keeps_to_the_providers_index() {
    let search = Reply::tool("web__run", json!({ "search_query": [{ "q": "tea" }] }));
    for (tools, searches) in [("WebSearch", 1), ("Read", 0)] {
        let model = replying([search.clone(), Reply::text("ok")]);
        run(&with_role(set_up("codex", &model), tools), &[]).exits(0);
        let mut asked = model.requests();
        asked.retain(|request| request.path == "/v1/alpha/search");
        assert_eq!(asked.len(), searches);
        assert!(asked.iter().all(|it| it.body["settings"]["external_web_access"] == false));
    }
}
