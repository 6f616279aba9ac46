//! Puts a reply on the wire, whole or with its fault.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Api, Fault, Reply, Request, anthropic, openai};

const JSON: &str = "application/json";

pub fn send(reply: &Reply, request: &Request, mut to: &TcpStream) -> io::Result<()> {
    std::thread::sleep(Duration::from_millis(reply.delay_ms));
    let (kind, body) = body(reply, request);
    let mut headers = reply.headers.clone();
    headers.entry("content-type".to_owned()).or_insert(kind.to_owned());
    let headers: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {} Scripted\r\ncontent-length: {}\r\nconnection: close\r\n{headers}\r\n",
        reply.status.unwrap_or(200),
        body.len(),
    );
    let whole = [head.as_bytes(), &body].concat();
    let sent = match reply.fault {
        None => whole.len(),
        Some(Fault::Reset) => 0,
        Some(Fault::Cut | Fault::Stall) => head.len() + body.len() / 4,
    };
    to.write_all(&whole[..sent])?;
    if reply.fault == Some(Fault::Stall) {
        io::copy(&mut to, &mut io::sink())?;
    }
    Ok(())
}

fn body(reply: &Reply, request: &Request) -> (&'static str, Vec<u8>) {
    let message = || anthropic::message(reply, request);
    match request.api().filter(|_| reply.status.is_none()) {
        _ if let Some(body) = &reply.json => (JSON, body.to_string().into()),
        None => (JSON, json!({ "type": "error", "error": reply.error }).to_string().into()),
        Some(Api::Messages) if request.body["stream"] != true => {
            (JSON, message().to_string().into())
        }
        Some(Api::Messages) => stream(anthropic::events(message()), ""),
        Some(Api::Chat) => stream(openai::chat(reply, request), "data: [DONE]\n\n"),
        Some(Api::Responses) => stream(openai::responses(reply, request), ""),
        Some(Api::Bedrock) => {
            let framed =
                anthropic::events(message()).iter().flat_map(anthropic::for_bedrock).collect();
            ("application/vnd.amazon.eventstream", framed)
        }
    }
}

fn stream(events: Vec<Value>, end: &str) -> (&'static str, Vec<u8>) {
    let events = events.iter().map(|data| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    });
    ("text/event-stream", (events.collect::<String>() + end).into())
}
