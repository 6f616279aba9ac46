//! The trace, as a collector on loopback gets it, and the event stream beside its manual.

use std::collections::BTreeSet;

use kapell_testkit::Scratch;
use kapell_testkit::flow::{Flow, eventually, finish};
use kapell_testkit::manual::{copy_examples, example};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Value, json};

use crate::stand_in::StandIn;
use crate::system::repository;

const FLOW: &str = r#"
name: build
inputs: { ticket: string }
steps:
  - id: parts
    each: "['a.b]', 'c']"
    key: item
    steps:
      - { id: test, run: [echo, "{{ inputs.ticket }}"] }
  - { id: lint, run: "echo private; exit 1", may_fail: true }
  - { id: gate, approve: "{{ inputs.ticket }}" }
  - { id: ship, run: "true" }
"#;

fn collector() -> StandIn {
    StandIn::start(|_| (200, String::new()))
}

fn flow(text: &str, collector: &StandIn, vars: &[(&str, &str)]) -> Flow {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    scratch.set_var("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    vars.iter().for_each(|(name, value)| scratch.set_var(name, *value));
    Flow::new(scratch, text)
}

/// The spans that have come since the last call, in OTLP's JSON form.
fn spans(collector: &StandIn) -> Vec<Value> {
    let requests = collector.take().into_iter();
    let exports =
        requests.map(|request| ExportTraceServiceRequest::decode(&*request.body).expect("OTLP"));
    let scopes =
        exports.flat_map(|export| export.resource_spans).flat_map(|resource| resource.scope_spans);
    scopes.flat_map(|scope| scope.spans).map(|span| json!(span)).collect()
}

fn attribute<'a>(holder: &'a Value, key: &str) -> &'a str {
    let found =
        holder["attributes"].as_array().into_iter().flatten().find(|pair| pair["key"] == key);
    found.and_then(|pair| pair["value"]["stringValue"].as_str()).unwrap_or_default()
}

#[track_caller]
fn step<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    spans.iter().find(|span| attribute(span, "kapell.step") == name).expect("a span for the step")
}

#[test]
fn a_run_is_one_trace_across_its_resumes() {
    let collector = collector();
    let flow = flow(FLOW, &collector, &[]);
    flow.run(&["private"]).exits(3);
    let first = spans(&collector);
    let root = step(&first, "");
    assert_eq!((&root["name"], &root["parentSpanId"]), (&json!("kapell build"), &json!("")));
    assert_eq!(attribute(root, "kapell.status"), "waiting");
    let lineage =
        [r"parts[a.b\]].test", r"parts[a.b\]]", "parts", ""].map(|name| step(&first, name));
    assert_eq!(lineage[0]["name"], "parts[].test");
    let time = |span: &Value, end: &str| span[end].as_str().unwrap().parse::<u64>().unwrap();
    for pair in lineage.windows(2) {
        assert_eq!(pair[0]["parentSpanId"], pair[1]["spanId"]);
        assert!(time(pair[1], "startTimeUnixNano") <= time(pair[0], "startTimeUnixNano"));
        assert!(time(pair[0], "startTimeUnixNano") < time(pair[0], "endTimeUnixNano"));
        assert!(time(pair[0], "endTimeUnixNano") <= time(pair[1], "endTimeUnixNano"));
    }
    assert_eq!(step(&first, "lint")["status"]["code"], 2);
    assert_eq!(step(&first, "gate")["events"][0]["name"], "asked");

    flow.approve(&[]).exits(0);
    let second = spans(&collector);
    let mut names: Vec<_> = second.iter().map(|span| span["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["gate", "kapell build", "ship"]);
    assert_eq!(step(&second, "")["parentSpanId"], root["spanId"]);
    assert_eq!(attribute(step(&second, ""), "kapell.status"), "done");
    let all = [first.clone(), second].concat();
    assert!(all.iter().all(|span| span["traceId"] == root["traceId"]));
    assert_eq!(
        all.iter().map(|span| span["spanId"].as_str()).collect::<BTreeSet<_>>().len(),
        all.len()
    );
    assert!(!json!(all).to_string().contains("private"));
}

#[test]
fn the_standard_variables_are_obeyed() {
    let collector = collector();
    let (trace, caller) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let vars = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*format!("{}/mine", collector.url)),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b"),
        ("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=ci"),
        ("TRACEPARENT", &format!("00-{trace}-{caller}-01")),
    ];
    let quick = "steps: [{ run: 'true' }]";
    flow(quick, &collector, &vars).run(&[]).exits(0);
    let request = collector.take().remove(0);
    assert_eq!((&*request.line, &*request.headers["x-team"]), ("POST /mine", "a b"));
    let sent = serde_json::from_slice::<Value>(&request.body).unwrap()["resourceSpans"][0].take();
    assert_eq!(attribute(&sent["resource"], "service.name"), "kapell");
    assert_eq!(attribute(&sent["resource"], "deployment.environment.name"), "ci");
    let root = step(sent["scopeSpans"][0]["spans"].as_array().unwrap(), "");
    assert_eq!([&root["traceId"], &root["parentSpanId"]], [trace, caller]);

    let vars = [("OTEL_SERVICE_NAME", "triage-bot"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")];
    flow(quick, &collector, &vars).run(&[]).exits(0);
    let request = collector.take().remove(0);
    assert!(
        request.line == "POST /v1/traces"
            && String::from_utf8_lossy(&request.body).contains("triage-bot")
    );
    flow(quick, &collector, &[("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")]).run(&[]).exits(0);
    assert_eq!(collector.take()[0].headers["content-encoding"], "gzip");

    for off in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("TRACEPARENT", &format!("00-{trace}-{caller}-00")),
    ] {
        flow(quick, &collector, &[off]).run(&[]).exits(0);
        assert!(collector.take().is_empty(), "{off:?}");
    }
    flow(quick, &collector, &[("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")])
        .run(&[])
        .exits(0)
        .says("http/protobuf");
}

#[test]
fn a_collector_that_refuses_fails_no_run_and_gets_the_spans_next_time() {
    let mut statuses = [400, 200].into_iter();
    let collector = StandIn::start(move |_| (statuses.next().unwrap_or(500), String::new()));
    let flow = flow(FLOW, &collector, &[]);
    flow.run(&["x"]).exits(3).says("the trace was not sent");
    let refused = spans(&collector);
    flow.approve(&[]).exits(0);
    assert_eq!(spans(&collector)[..refused.len()], refused);
}

#[test]
fn a_killed_drivers_spans_are_sent_by_the_next_even_if_that_is_detached() {
    let collector = collector();
    let text = "steps: [{ id: slow, run: 'TRACE; until [ -e TOP/go ]; do sleep 0.05; done' }]";
    let flow = flow(text, &collector, &[]);
    let mut driver = flow.start(&[]);
    flow.await_trace("slow");
    eventually("the start to be on record", || flow.statuses() == "slow=running");
    driver.kill().unwrap();
    finish(driver);
    flow.touch("go");
    flow.kapell(&["resume", "--detach"]).exits(0);
    let mut sent = Vec::new();
    eventually("the trace", || {
        sent = spans(&collector);
        !sent.is_empty()
    });
    let statuses: Vec<_> = sent.iter().map(|span| attribute(span, "kapell.status")).collect();
    assert_eq!(statuses, ["interrupted", "interrupted", "done", "done"]);
}

#[test]
fn the_manual_lists_every_event_of_the_stream_with_its_fields() {
    let flow = Flow::new(Scratch::new(env!("CARGO_BIN_EXE_kapell")), FLOW);
    flow.run(&["x"]).exits(3);
    flow.edit(&FLOW.replace("exit 1", "exit 2"));
    flow.kapell(&["resume", "--reload"]).exits(3);
    flow.approve(&[]).exits(0);
    let manual = std::fs::read_to_string(repository().join("docs/runs.md")).unwrap();
    let mut seen = BTreeSet::new();
    for event in flow.events() {
        let name = event["event"].as_str().unwrap().to_owned();
        let row = manual.lines().find(|row| row.starts_with(&format!("| `{name}` |")));
        let row = row.unwrap_or_else(|| panic!("{name} is not in the manual"));
        for field in event
            .as_object()
            .unwrap()
            .keys()
            .filter(|field| !["time", "event"].contains(&&***field))
        {
            assert!(
                row.contains(&format!("`{field}`")),
                "{name} has `{field}`, and the manual does not say so"
            );
        }
        seen.insert(name);
    }
    assert!(seen.len() >= 9, "{seen:?}");
}

#[test]
fn the_manuals_example_sends_a_trace() {
    let (collector, scratch) = (collector(), Scratch::new(env!("CARGO_BIN_EXE_kapell")));
    copy_examples(&scratch, "shop", ".");
    let commands =
        example("telemetry", "export OTEL").with("http://localhost:4318", &collector.url);
    commands.run(&scratch).exits(0);
    assert_eq!(step(&spans(&collector), "")["name"], "kapell triage");
}
