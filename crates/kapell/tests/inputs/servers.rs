//! The size and the rate of requests to the page and over MCP.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use kapell_testkit::flow::eventually;
use kapell_testkit::served::Served;
use serde_json::{Value, json};

use crate::workspace;

#[test]
fn the_page_limits_a_body_and_the_runs_of_a_minute() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let sized = |bytes: usize| json!({ "text": "a".repeat(bytes - r#"{"text":""}"#.len()) });
    served.post("route", &sized(8 << 20)).is(200);
    served.post("route", &sized((8 << 20) + 1)).is(413).says("over 8 MiB");
    // A blank ticket counts, and starts nothing.
    eventually("a refusal", || {
        served.post("triage", &json!({ "text": "" })).body.contains("wait a minute")
    });
    served.get("runs").is(200);
}

#[test]
fn mcp_limits_a_message_and_the_calls_and_goes_on() {
    let scratch = workspace();
    let mut command = scratch.command(&["mcp"]);
    let mut server =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it starts");
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).expect("pipes");
    let mut replies = BufReader::new(output);
    let mut ask = |method: &str, params: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        input.write_all(format!("{message}\n").as_bytes()).expect("it listens");
        let mut line = String::new();
        replies.by_ref().read_line(&mut line).expect("a reply");
        line
    };
    let client = json!({ "name": "test", "version": "1" });
    ask(
        "initialize",
        json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client }),
    );
    let mut call =
        |name, arguments| ask("tools/call", json!({ "name": name, "arguments": arguments }));
    let refused = call("route", json!({ "text": "a".repeat(16 << 20) }));
    assert!(refused.contains("\"error\""), "{refused}");
    assert!(call("route", json!({ "text": "crème" })).contains("orders"));
    eventually("a refusal", || call("start_run", json!({})).contains("wait a minute"));
    drop(input);
    assert!(server.wait().is_ok_and(|status| status.success()));
}
