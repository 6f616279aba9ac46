//! What a server may send in place of a sound reply.

use kapell_testkit::Reply;
use serde_json::json;

use crate::{ASK, keyed, replying};

#[test]
fn what_is_no_api_pauses_the_run_at_once_and_is_named() {
    let page = |reply: Reply| reply.header("content-type", "text/html; charset=utf-8");
    for (backend, reply, what) in [
        ("anthropic", page(Reply::json(json!("<html>"))), "a web page (status 200)"),
        ("openai", page(Reply::error(403, "", "")), "a web page (status 403)"),
        ("openai", Reply::json(json!({ "ok": true })), "JSON that is no model's"),
    ] {
        let model = replying([reply, Reply::text("ok")]);
        let flow = keyed(&model, ASK);
        let ran = flow.run(&["--backend", backend]).exits(3);
        ran.says(&format!("{} answers with {what}: check the model's address", model.url()));
        assert_eq!(model.requests().len(), 1);
        flow.kapell(&["resume"]).exits(0);
    }
}

#[test]
fn an_enormous_answer_fails_its_step_without_another_try() {
    for (mebibytes, said) in [(5, "the answer came to over 4 MiB"), (17, "over 16 MiB")] {
        let model = replying([Reply::text("x".repeat(mebibytes << 20))]);
        keyed(&model, ASK).run(&[]).exits(1).says(said);
        assert_eq!(model.requests().len(), 1);
    }
}

/// At this depth the input alone can be parsed, and a journal row that holds it cannot.
#[test]
fn a_deeply_nested_tool_call_goes_back_to_the_model_and_leaves_the_journal_sound() {
    let deep = (0..126).fold(json!(0), |inner, _| json!([inner]));
    let model = replying([Reply::tool("read", json!({ "path": deep })), Reply::text("ok")]);
    let flow = keyed(&model, ASK);
    flow.run(&["--backend", "openai"]).exits(0);
    assert!(model.requests()[1].tool_results()[0].contains("nested over 100 deep"));
    flow.kapell(&["show"]).exits(0).prints("done");
}
