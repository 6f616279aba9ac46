//! Choosing a back end, budgets and limits. These use the direct back ends, which need no client.

mod budget;
mod choice;
mod direct;
mod limits;
mod replies;

use kapell_testkit::flow::Flow;
use kapell_testkit::{Model, Reply, Rule, Scratch};

const ASK: &str = "name: ask\nsteps:\n  - id: ask\n    agent: go\nresult: \"{{ ask.text }}\"\n";

fn bare(text: &str) -> Flow {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    // A client that this machine happens to have must not be chosen.
    for name in ["CLAUDE_BIN", "CODEX_BIN", "OPENCODE_BIN"] {
        scratch.set_var(name, "absent");
    }
    Flow::new(scratch, text)
}

/// With a key for each direct back end. `anthropic` is the one that is chosen.
fn keyed(model: &Model, text: &str) -> Flow {
    let mut flow = bare(text);
    for provider in ["ANTHROPIC", "OPENAI"] {
        flow.0.set_var(&format!("{provider}_API_KEY"), "dummy");
        flow.0.set_var(&format!("{provider}_BASE_URL"), model.url());
    }
    flow
}

fn configure(flow: &Flow, text: &str) {
    flow.write(flow.user_home.join(".config/kapell/config.toml"), text);
}

fn replying(replies: impl IntoIterator<Item = Reply>) -> Model {
    Model::start(vec![Rule::new(replies)])
}
