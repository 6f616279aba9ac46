//! Every back end, through the binary, with its real client and the scripted model.

mod acp;
mod codex;
mod conformance;
mod opencode;

use kapell_testkit::flow::Flow;
use kapell_testkit::{Model, Ran, Reply, Rule, Scratch};
use serde_json::Value;

use crate::support::{KEY, client, install};

const ASK: &str = "name: ask\nsteps:\n  - id: ask\n    agent: go\nresult: \"{{ ask.text }}\"\n";

/// A place where only this back end is set up. `responses` is `openai` with that API.
fn set_up(backend: &str, model: &Model) -> Scratch {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    if ["claude", "codex", "opencode"].contains(&backend) {
        install(&scratch, backend, backend);
    }
    if ["codex", "openai", "responses"].contains(&backend) {
        scratch.set_var("OPENAI_API_KEY", KEY);
        scratch.set_var("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    } else {
        scratch.set_var("ANTHROPIC_API_KEY", KEY);
        scratch.set_var("ANTHROPIC_BASE_URL", model.url());
    }
    // The adapter drives Claude Code, which is here under another name.
    if backend == "acp" {
        install(&scratch, "claude", "engine");
    }
    configure(&scratch, backend, "");
    scratch
}

/// Writes the user's `config.toml`: these lines, and what the back end needs.
fn configure(scratch: &Scratch, backend: &str, lines: &str) {
    let own = match backend {
        "responses" => "[backends.openai]\napi = 'responses'".to_owned(),
        "acp" => format!(
            "[backends.acp]\nprogram = {:?}\n[backends.acp.env]\nCLAUDE_CODE_EXECUTABLE = {:?}\n\
             CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = '1'\nDISABLE_AUTOUPDATER = '1'",
            client("acp"),
            scratch.top.join("bin/engine"),
        ),
        _ => String::new(),
    };
    at_home(scratch, ".config/kapell/config.toml", format!("{lines}\n{own}\n"));
}

fn at_home(scratch: &Scratch, path: &str, content: impl ToString) {
    scratch.write(scratch.user_home.join(path), content.to_string());
}

fn replying(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::start(vec![Rule::new(replies)])
}

/// In the sandbox, unlike `Flow::run`.
fn run(flow: &Flow, args: &[&str]) -> Ran {
    flow.kapell(&[&["run", "flow.yaml", "--json"], args].concat())
}

fn ask(scratch: Scratch) -> Ran {
    run(&Flow::new(scratch, ASK), &[])
}

/// What the agents reported, of one kind.
fn reported(flow: &Flow, kind: &str) -> Vec<Value> {
    let details = flow.events().into_iter().map(|mut event| event["detail"].take());
    details.filter(|detail| detail["event"] == kind).collect()
}
