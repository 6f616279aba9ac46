//! The examples that need no model.

use std::io::Write;
use std::process::Stdio;

use kapell_testkit::cluster::Daemon;
use kapell_testkit::flow::{finish, text};
use kapell_testkit::manual::{copy_examples, example};
use kapell_testkit::served::request;
use kapell_testkit::{Scratch, manual};
use serde_json::{Value, json};

use crate::scratch;

fn with_shop() -> Scratch {
    let scratch = scratch();
    copy_examples(&scratch, "shop", "examples/shop");
    scratch
}

#[test]
fn the_readmes_first_command_prints_what_it_shows() {
    let scratch = scratch();
    let [first, _this_test] = example("README", "cargo run").with("cargo run --", "kapell").lines();
    let output = first.command(&scratch).current_dir(manual::repository()).output().unwrap();
    example("README", "claim `user_id`").is_in(&kapell_testkit::Ran::from(output).exits(0).stdout);
}

#[test]
fn route_prints_what_the_manual_shows() {
    example("routing", "$ kapell").replay(&with_shop()).exits(0);
}

#[test]
fn impact_prints_what_the_manual_shows() {
    let scratch = scratch();
    let app = format!("from flask import Flask\napp = Flask(__name__){}", "\n".repeat(8));
    let route = "@app.post('/orders')\ndef place(): ...\n";
    let client = "\n\n\nfetch('http://orders/orders', { method: 'POST' });\n";
    scratch.repo("orders", &[("app.py", &format!("{app}{route}"))]);
    scratch.repo("web", &[("api.js", client)]);
    for repo in ["orders", "web"] {
        scratch.git(repo, &["update-ref", "refs/remotes/origin/main", "HEAD"]);
    }
    scratch.write("orders/app.py", app);
    example("contracts", "$ kapell impact").replay(&scratch).exits(1);
}

#[test]
fn the_rule_file_passes() {
    let scratch = scratch();
    scratch.repo("a", &[("a.py", "")]);
    scratch.write(".kapell/rules/own.yml", example("contracts", "examples:").text);
    scratch.kapell(&["map", "--check-rules"]).exits(0);
}

#[test]
fn both_kinds_of_discovery_find_their_repositories() {
    let scratch = scratch();
    let names = |more: &[&str]| {
        let map = scratch.kapell(&[&["map", "--json"], more].concat()).exits(0).json();
        let repos = map["repos"].as_array().unwrap().iter();
        repos.map(|repo| text(&repo["name"])).collect::<Vec<_>>()
    };
    for repo in ["orders", "archive", "web"] {
        scratch.repo(repo, &[("app.py", "")]);
    }
    scratch.write(".repo-orchestrator/config.json", example("workspace", "exclude").text);
    assert_eq!(names(&[]), ["orders", "web"]);

    // git takes the address to mean a folder here.
    scratch.repo("../server/billing.git", &[("app.py", "")]);
    let server = scratch.top.join("server");
    let rewrite = format!("[url \"{}/\"]\ninsteadOf = git@example.com:shop/\n", server.display());
    scratch.write(scratch.user_home.join(".gitconfig"), rewrite);
    scratch.write("team/.repo-orchestrator/config.json", example("workspace", "billing").text);
    scratch.kapell(&["-C", "team", "init", "--yes", "--clone"]).exits(0);
    assert_eq!(names(&["-C", "team"]), ["billing", "orders"]);
}

#[test]
fn the_mcp_settings_start_a_server() {
    let scratch = with_shop();
    let settings = example("mcp", "mcpServers").with("/path/to/workspace", "examples/shop");
    let settings: Value = serde_json::from_str(&settings.text).unwrap();
    let server = &settings["mcpServers"]["kapell"];
    let mut command = scratch.shell(r#"exec "$0" "$@""#);
    command.arg(text(&server["command"])).args(server["args"].as_array().unwrap().iter().map(text));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}});
    writeln!(child.stdin.as_mut().unwrap(), "{hello}").unwrap();
    assert_eq!(finish(child).json()["result"]["serverInfo"]["name"], "kapell");
}

#[test]
fn serve_prints_the_pages_address() {
    let scratch = with_shop();
    let [command, _address] = example("web", "$ kapell").with("$ ", "exec ").lines();
    let mut server = Daemon::start(&mut command.command(&scratch), scratch.top.join("log"));
    server.await_ready(|server| server.log().contains("/\n"));
    let log = server.log();
    let url = log.lines().find(|line| line.starts_with("http://127.0.0.1:")).unwrap();
    request("GET", &format!("{url}api/map"), &[], b"").is(200).says("gateway");
}
