//! What a server may send in place of a sound reply.

use kapell_testkit::Reply;
use serde_json::json;

use crate::{ASK, keyed, replying};

#[test]
fn a_web_page_in_place_of_the_api_is_named_at_once() {
    for backend in ["anthropic", "openai"] {
        let page = Reply::json(json!("<html>")).header("content-type", "text/html; charset=utf-8");
        let model = replying([page]);
        let ran = keyed(&model, ASK).run(&["--backend", backend]).exits(1);
        ran.says(&format!("{} gives a web page", model.url())).says("ends in /v1");
        assert_eq!(model.requests().len(), 1);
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
