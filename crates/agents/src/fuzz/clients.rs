use std::io::{self, Cursor, Read};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Bench, endless, harmed, harms, seeded};
use crate::acp::session::Session;
use crate::client::Client;
use crate::gateway::Gateway;
use crate::toolbox::Toolbox;
use crate::{Answer, Cause, Event, Failure, Turn, claude, codex};

const SAMPLES: [(&str, &str); 4] = [
    ("claude", include_str!("../../tests/samples/claude.jsonl")),
    ("codex", include_str!("../../tests/samples/codex.jsonl")),
    ("opencode", include_str!("../../tests/samples/opencode.jsonl")),
    ("acp", include_str!("../../tests/samples/acp.jsonl")),
];

/// A typed turn, with a client that prints this.
fn play(bench: &Bench, name: &str, printed: impl Read + Send + 'static) -> Result<Answer, Failure> {
    let mut turn = Turn { schema: Some(json!({})), ..Turn::default() };
    turn.conversation.folder = bench.folder.path().to_owned();
    let (client, line) = (&mut Client::over(name, io::sink(), printed), &bench.line);
    let outcome = match name {
        "claude" => claude::listen(client, &turn, line),
        "codex" => {
            let toolbox = Toolbox::new(&turn, &[], &bench.launcher, &line.stop)?;
            codex::thread::run(client, json!({}), "", (&turn, &toolbox, line))
        }
        _ => {
            let gateway = &Gateway::new(line, &turn, Vec::new());
            let session = Session { turn: &turn, line, gateway, instructions: None, model: None };
            session.talk(client, "/project".as_ref())
        }
    };
    line.conclude(outcome)?
}

fn replay(name: &str, printed: impl Into<Vec<u8>>) -> Result<Answer, Failure> {
    play(&Bench::new(), name, Cursor::new(printed.into()))
}

#[test]
fn each_sample_gives_its_answer_whatever_surrounds_its_lines() {
    for (name, sample) in SAMPLES {
        let noisy = sample.replace('\n', "\r\n\nwarning: [x]\n[1]\n{broken\n");
        let halved = sample.replace("é", r"\ud83d").replace("✓", r"\ude00");
        for printed in [sample, &noisy, &halved] {
            assert_eq!(replay(name, printed).unwrap().structured, Some(json!({ "n": 42 })));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_stream_ends_the_turn_and_can_be_journalled(
        sample in 0..SAMPLES.len(),
        harms in harms(),
    ) {
        let (bench, (name, sample)) = (Bench::new(), SAMPLES[sample]);
        let outcome = play(&bench, name, Cursor::new(harmed(sample, &harms)));
        prop_assert!(outcome.as_ref().map_or(true, |answer| answer.structured.is_some()));
        let events = bench.heard.0.lock().unwrap();
        let answer = outcome.ok().and_then(|answer| answer.structured);
        let row = json!({ "in": { "an": { "entry": [*events, answer] } } }).to_string();
        prop_assert!(serde_json::from_str::<Value>(&row).is_ok());
        let costs = events.iter().filter_map(|event| match event {
            Event::Usage(usage) => usage.cost_usd,
            _ => None,
        });
        prop_assert!((0.0..1e10).contains(&costs.sum::<f64>()));
    }

    #[test]
    fn a_stream_that_stops_before_its_result_gives_no_answer(
        sample in 0..SAMPLES.len(),
        cut in any::<prop::sample::Index>(),
    ) {
        let (name, sample) = SAMPLES[sample];
        let marks = [r#""type":"result""#, "turn/completed", "stopReason"];
        let end = marks.iter().find_map(|mark| sample.find(mark)).unwrap();
        let failure = replay(name, &sample.as_bytes()[..cut.index(end)]).unwrap_err();
        prop_assert_eq!(failure.cause, Cause::Crashed);
    }
}

#[test]
fn a_result_that_is_no_object_is_an_empty_one() {
    let (_, rest) = SAMPLES[2].1.split_once('\n').unwrap();
    assert!(replay("acp", format!("{{\"id\":1,\"result\":true}}\n{rest}")).is_ok());
}

#[test]
fn a_client_that_never_stops_is_refused() {
    let opening = "{\"id\":1,\"result\":{}}\n{\"id\":2,\"result\":{}}\n";
    let text = "x".repeat(1 << 20);
    let update = |it: Value| json!({ "method": "session/update", "params": { "update": it } });
    let said = json!({ "sessionUpdate": "agent_message_chunk", "content": { "text": text } });
    let call = json!({ "sessionUpdate": "tool_call", "rawInput": vec![0; 100_000] });
    for (name, piece, reason) in [
        ("claude", "x".to_owned(), "one line"),
        ("codex", "\n".to_owned(), "all that the agent printed"),
        ("claude", format!("{{\"a\":{}\n", "[".repeat(101)), "nested"),
        ("acp", format!("{}\n", update(said)).repeat(5), "the answer"),
        ("acp", format!("{}\n", update(call)).repeat(20), "text and tool calls"),
    ] {
        // Where it is the turn that is given up, a real client is killed, and so its output ends.
        let length = if name == "acp" { opening.len() + piece.len() } else { usize::MAX };
        let printed = endless(opening, &piece).take(length as u64);
        let failure = play(&Bench::new(), name, printed).unwrap_err();
        assert!(failure.cause == Cause::TooLarge && failure.message.contains(reason), "{failure}");
    }
}

#[test]
fn a_client_that_reads_nothing_is_refused() {
    let (_unread, input) = io::pipe().unwrap();
    let mut client = Client::over("deaf", input, endless("", "{}\n"));
    client.send(json!("x".repeat(crate::limits::UNREAD.bytes)));
    assert_eq!(client.next(false).unwrap_err().cause, Cause::TooLarge);
}
