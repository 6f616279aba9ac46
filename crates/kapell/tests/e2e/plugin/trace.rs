//! An agent's step, as a collector sees it.

use kapell_testkit::Model;
use serde_json::Value;

use super::{bash, in_turn, with_claude};

#[test]
fn an_agents_span_has_its_model_tokens_and_tool_calls_and_none_of_its_words() {
    let model =
        Model::start_with(|request| in_turn(&[bash("echo private; env | grep OTEL_")], request));
    // It keeps every request, and takes any that is sent to the model's path.
    let collector = Model::start_with(|_| kapell_testkit::Reply::text(""));
    let mut scratch = with_claude(&model);
    scratch
        .set_var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/v1/messages", collector.url()));
    scratch.set_var("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    scratch.write("look.yaml", "steps: [{ id: look, agent: 'Something private' }]");
    scratch.kapell(&["run", "look.yaml"]).exits(0);
    let printed = super::results(&model).remove(0);
    assert!(printed.contains("private") && !printed.contains("OTEL_EXPORTER"), "{printed}");

    let sent = collector.requests().remove(0).body;
    let spans = sent["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    let span = |name: &str| spans.iter().find(|span| span["name"] == name).unwrap();
    let value = |name: &str, key: &str| -> Value {
        let mut attributes = span(name)["attributes"].as_array().unwrap().iter();
        attributes.find(|pair| pair["key"] == key).unwrap()["value"].clone()
    };
    assert_eq!(span("execute_tool Bash")["parentSpanId"], span("look")["spanId"]);
    assert_eq!(value("look", "gen_ai.request.model")["stringValue"], model.requests()[0].model());
    assert_eq!(value("look", "gen_ai.usage.input_tokens")["intValue"], "200");
    assert_eq!(value("kapell look", "kapell.total.output_tokens")["intValue"], "40");
    assert!(!sent.to_string().contains("private"));
}
