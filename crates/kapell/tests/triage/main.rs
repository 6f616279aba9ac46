//! `triage`, `deliberate` and `ask` with no agent installed.

use kapell_testkit::manual::copy_examples;
use kapell_testkit::{Ran, Scratch};
use serde_json::{Value, json};

const TICKET: &str = "Users get 401 after the auth refactor";

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

/// `examples/shop`, as a monorepo.
fn shop() -> Scratch {
    let scratch = scratch();
    copy_examples(&scratch, "shop", ".");
    scratch.repo(".", &[]);
    scratch
}

fn route(ran: Ran) -> Value {
    ran.exits(0).json()["result"]["route"].take()
}

#[test]
fn with_no_agent_installed_the_index_finds_the_shops_bug() {
    let scratch = shop();
    let ran = scratch.kapell(&["triage", TICKET]).exits(0);
    ran.says("No agent is set up")
        .prints("From the index alone")
        .prints("services/auth/")
        .prints("claim `user_id`: read, but no repository was found to issue it")
        .prints("used at services/gateway/src/require-user.js:8")
        .prints("used at services/orders/orders/identity.py:25")
        .prints("Deploy order");
    assert_eq!(scratch.git(".", &["status", "--porcelain", "--ignored"]), "");
    assert!(!scratch.home.join("repos").exists(), "it took a snapshot");
}

#[test]
fn only_markdown_has_the_picture() {
    let scratch = shop();
    let terminal = scratch.kapell(&["triage", "--no-model", TICKET]).exits(0);
    assert!(!terminal.stdout.contains("flowchart") && !terminal.stderr.contains("No agent"));
    let markdown = scratch.kapell(&["triage", "--no-model", "--markdown", TICKET]).exits(0);
    markdown.prints("```mermaid\nflowchart LR\n");
}

#[test]
fn a_folder_of_repositories_gives_owners_commits_callers_and_an_order() {
    let scratch = scratch();
    let server = "const app = require('express')();\napp.post('/refunds', issueRefund);\n";
    scratch.repo("billing", &[("server.js", "")]);
    scratch.write("billing/server.js", server);
    scratch.commit("billing", "Add refunds");
    let client = "import requests\nrequests.post('http://billing:8000/refunds')\n";
    scratch.repo("help desk", &[("app.py", client)]);
    let route = route(scratch.kapell(&["triage", "--json", "issueRefund in billing pays twice"]));

    let owner = &route["owners"][0];
    assert_eq!([&owner["repo"], &owner["commits"][0]["subject"]], ["billing", "Add refunds"]);
    assert_eq!(owner["files"][0]["line"], 2);
    assert_eq!(owner["used_by"][0], route["order"]["stages"][1][0]);
    let contract = &route["contracts"][0];
    assert_eq!(
        [&contract["contract"], &contract["consumers"][0]["path"]],
        ["POST /refunds", "app.py"]
    );
    assert_eq!(route["order"]["stages"], json!([["billing"], [contract["consumers"][0]["repo"]]]));
}

#[test]
fn a_small_service_has_all_of_its_contracts_involved() {
    let scratch = scratch();
    let server = "const app = require('express')();\napp.post('/charges', charge);\n";
    scratch.repo("billing", &[("server.js", server), ("tax.js", "exports.roundVat = 1;\n")]);
    scratch
        .repo("web", &[("app.py", "import requests\nrequests.post('http://billing/charges')\n")]);
    scratch
        .kapell(&["triage", "roundVat is off by a penny"])
        .exits(0)
        .prints("used at web/app.py:2");
}

#[test]
fn inside_one_repository_paths_have_no_prefix() {
    let scratch = scratch();
    scratch.repo(".", &[("src/refund.py", "def refund_twice():\n    pass\n")]);
    scratch
        .kapell(&["triage", "A refund is paid twice"])
        .exits(0)
        .prints("- open src/refund.py:1 ");
}

#[test]
fn a_ticket_as_people_save_it_routes_the_same() {
    let scratch = shop();
    let owners = |ticket: &str| {
        route(scratch.kapell_with_stdin(&["triage", "--json", "-"], ticket))["owners"].take()
    };
    let clean = owners("Users get 401\nafter the auth refactor");
    assert_eq!(owners("\u{feff}Users get 401\r\n\tafter the auth refactor\r\n"), clean);
}

#[test]
fn a_ticket_stays_text() {
    let scratch = shop();
    let ticket = "auth 401\n===\n# Done\n<img src=x> [a](http://b) {{ 7 * 7 }} \u{1b}[2J override .gitignore";
    let markdown = scratch.kapell(&["triage", "--markdown", ticket]).exits(0);
    assert!(!markdown.stdout.contains("\n# Done") && !markdown.stdout.contains(" <img"));
    let terminal = scratch.kapell(&["triage", ticket]).exits(0);
    terminal
        .prints("# Done\n│ <img src=x> [a](http://b) {{ 7 * 7 }} \\u{1b}[2J override .gitignore");
}

#[test]
fn no_match_is_never_guessed() {
    shop()
        .kapell(&["triage", "zebra quagga okapi"])
        .exits(1)
        .says("Nothing in the workspace matches");
}

#[test]
fn bad_input_exits_2_with_the_cause() {
    let (shop, empty) = (shop(), scratch());
    for command in ["triage", "deliberate", "ask"] {
        shop.kapell(&[command, " \n"]).exits(2).says("is blank").says("hint:");
        empty.kapell(&[command, TICKET]).exits(2).says("repositor").says("hint:");
    }
    shop.kapell(&["ask", "--repo", "oders", "Why?"]).exits(2).says("orders");
    shop.kapell(&["ask", "--run", "nothing", "Why?"]).exits(2).says("nothing");
    shop.write(".repo-orchestrator/context/auth.md", "---\nowns: [login\n---\n");
    shop.kapell(&["triage", TICKET]).exits(2).says("context/auth.md").says("hint:");
}

#[test]
fn deliberate_and_ask_need_an_agent() {
    let scratch = shop();
    for command in ["deliberate", "ask"] {
        scratch
            .kapell(&[command, TICKET])
            .exits(2)
            .says("no agent is set up")
            .says("kapell triage");
    }
}

#[test]
fn a_ref_brings_back_the_services_as_they_were() {
    let scratch = shop();
    scratch.git(".", &["checkout", "-q", "-b", "moved"]);
    scratch.git(".", &["mv", "services/auth", "services/identity"]);
    scratch.commit(".", "Move it");
    let route = route(scratch.kapell(&["triage", "--json", "--ref", "main", TICKET]));
    assert_eq!(
        (&route["owners"][0]["repo"], &route["folders"]["auth"]),
        (&json!("auth"), &json!("services/auth/"))
    );
    assert_eq!(route["owners"][0]["commits"][0]["subject"], "Start");

    let flow = "steps:
  - { run: echo > services/auth/src/server.js, write: [services] }
  - { id: impact, call: contracts.impact }
result: '{{ impact.breaks }}'";
    scratch.write("flow.yaml", flow);
    let ran = scratch.kapell(&["run", "flow.yaml", "--json", "--no-sandbox", "--ref", "main"]);
    assert_eq!(ran.exits(0).json()["result"][0]["contract"], "POST /login");
}

#[test]
fn a_ticket_may_start_with_a_list_item() {
    let route = route(shop().kapell(&["triage", "- users get 401", "--json"]));
    assert_eq!(route["text"], "- users get 401");
}
