use kapell_testkit::Reply;
use serde_json::json;

use crate::{ASK, configure, keyed, replying};

#[test]
fn a_budget_covers_inner_workflows_and_resumes() {
    // Two dollars a reply.
    let reply = Reply::text("ok").usage("input_tokens", 1_000_000).usage("output_tokens", 0);
    let model = replying([reply]);
    let steps = "  - { id: a, agent: a }\n  - { id: b, use: ./inner.yaml }\n  - { id: c, agent: c, may_fail: true }";
    let flow = keyed(&model, &format!("name: outer\nsteps:\n{steps}"));
    flow.write("inner.yaml", ASK);
    flow.run(&["--budget", "$3"]).exits(3).says("the budget of $3 is spent").says("--budget '$8'");
    flow.kapell(&["runs"]).prints("waiting: budget");
    flow.kapell(&["resume"]).exits(3);
    assert_eq!(model.requests().len(), 2);
    let ran = flow.kapell(&["resume", "--budget", "$5", "--json"]).exits(0).json();
    assert_eq!(ran["usage"]["cost_usd"], 6.0);
}

#[test]
fn the_edits_of_a_paused_turn_can_still_be_read() {
    let model = replying([Reply::shell("echo paid >> notes")]);
    let flow = keyed(&model, "steps: [{ agent: go, write: [notes] }]");
    flow.run(&["--budget", "200"]).exits(3);
    flow.kapell(&["diff", "--undone"]).exits(0).prints("+paid");
}

#[test]
fn dollars_need_a_price_before_anything_is_spent() {
    let model = replying([Reply::text("ok").usage("cache_read_input_tokens", 900)]);
    let flow = keyed(&model, ASK);
    flow.run(&["--model", "home-made", "--budget", "$1"])
        .exits(3)
        .says("price of `home-made`")
        .says("--budget 2M");
    assert!(model.requests().is_empty());
    configure(&flow, "[prices]\nhome-made = { input = 1000, output = 5000, cache_read = 100 }");
    flow.kapell(&["resume"]).exits(0);
    let shown = flow.kapell(&["show"]).exits(0).stdout;
    let row: Vec<_> =
        shown.lines().find(|it| it.starts_with("ask  ")).unwrap().split_whitespace().collect();
    assert_eq!(row[4..], ["1.0k", "900", "$0.29"]);
}

#[test]
fn an_unknown_cost_is_not_zero() {
    let model = replying([Reply::text("ok")]);
    let steps = "  - { id: a, agent: a }\n  - { id: b, agent: b, model: home-made }\n  - { id: c, agent: c }";
    let flow = keyed(&model, &format!("name: mixed\nsteps:\n{steps}"));
    let ran = flow.run(&["--budget", "200", "--json"]).exits(3).says("+ unknown").json();
    assert_eq!(ran["usage"]["unpriced_tokens"], 120);
    assert_eq!(flow.show()["steps"][1]["usage"]["cost_usd"], json!(null));
    flow.kapell(&["resume", "--budget", "$9"]).exits(3).says("the cost so far is unknown");
}

#[test]
fn a_server_that_counts_nothing_cannot_slip_past_a_budget() {
    let model = replying([Reply::shell("true").usage("input_tokens", 0).usage("output_tokens", 0)]);
    keyed(&model, ASK).run(&["--backend", "openai", "--budget", "2k"]).exits(3).says("is spent");
}
