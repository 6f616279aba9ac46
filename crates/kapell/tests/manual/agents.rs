//! The examples that need a model, and no client.

use kapell_testkit::flow::Flow;
use kapell_testkit::manual::example;
use kapell_testkit::{Model, Reply, Rule, Script};
use serde_json::json;

use crate::scratch;

fn with_model(model: &Model, workflow: &str) -> Flow {
    let mut scratch = scratch();
    scratch.set_var("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    Flow::new(scratch, workflow)
}

#[test]
fn a_local_model_answers() {
    let evidence = json!([{"path": "sign.py", "line": 1, "quote": "def sign"}]);
    let answer = Reply::structured(json!({"answer": ["In sign.py."], "evidence": evidence}));
    let (model, scratch) = (Model::start(vec![Rule::new([answer])]), scratch());
    scratch.repo(".", &[("sign.py", "def sign(token): ...\n")]);
    let command = example("back-ends", "kapell ask").with("http://localhost:8080", model.url());
    command.run(&scratch).exits(0).prints("In sign.py.");
}

#[test]
fn the_prices_give_a_cost() {
    let model = Model::start(vec![Rule::new([Reply::text("Hello.")])]);
    let flow = with_model(&model, "steps: [{ agent: Hello, backend: openai, model: qwen3-coder }]");
    let config = flow.user_home.join(".config/kapell/config.toml");
    flow.write(config, example("back-ends", "[prices]").text);
    let cost = flow.run(&["--json"]).exits(0).json()["usage"]["cost_usd"].as_f64().unwrap();
    assert!((cost * 1e6 - (100.0 * 0.4 + 20.0 * 1.6)).abs() < 1e-6, "{cost}");
}

#[test]
fn the_scripted_model_follows_its_script() {
    let script: Script = serde_json::from_str(&example("testing-back-ends", "rules").text).unwrap();
    let model = Model::start(script.rules);
    let steps = "steps:
  - { id: hello, agent: Hi }
  - { id: judge, agent: Give a verdict, output: { verdict: string } }
result: '{{ hello.text }} {{ judge.verdict }}'";
    let ran = with_model(&model, steps).run(&["--json", "--backend", "openai"]).exits(0);
    assert_eq!(ran.json()["result"], "Hello. ours");
}
