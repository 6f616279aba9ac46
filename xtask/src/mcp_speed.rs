//! Times `route` through a running MCP server and through the command line, turn about.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::{Outcome, USAGE};

const ROUNDS: usize = 51;

pub fn main(args: &[String]) -> Outcome {
    let [kapell, workspace, ticket] = args else { return Err(USAGE.into()) };
    let mut server = Command::new(kapell);
    server.args(["-C", workspace, "mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).ok_or("no pipes")?;
    let mut replies = BufReader::new(output).lines();
    let client = json!({"name": "mcp-speed", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    writeln!(
        input,
        "{}",
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
    )?;
    replies.next().ok_or("the server left")??;
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;

    let (mut served, mut started) = (Vec::new(), Vec::new());
    for round in 0..=ROUNDS {
        let params = json!({"name": "route", "arguments": {"text": ticket}});
        let call =
            json!({"jsonrpc": "2.0", "id": round + 1, "method": "tools/call", "params": params});
        let (line, began) = (format!("{call}\n"), Instant::now());
        input.write_all(line.as_bytes())?;
        let reply = replies.next().ok_or("the server left")??;
        served.push(began.elapsed());
        let began = Instant::now();
        let printed =
            Command::new(kapell).args(["-C", workspace, "route", "--json", ticket]).output()?;
        started.push(began.elapsed());
        let reply: Value = serde_json::from_str(&reply)?;
        if reply["result"]["content"][0]["text"] != str::from_utf8(&printed.stdout)?.trim() {
            return Err(format!("the two answers differ: {reply}").into());
        }
    }
    // The first round builds the index.
    let [served, started] = [served, started].map(|mut times| {
        times[1..].sort();
        times[1 + ROUNDS / 2].as_secs_f64() * 1000.0
    });
    println!(
        "MCP {served:.1} ms, command line {started:.1} ms: {:.2} times as fast",
        started / served
    );
    drop(input);
    Ok(server.wait().map(drop)?)
}
