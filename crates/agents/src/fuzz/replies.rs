use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use serde_json::json;
use ureq::http::Response;

use super::{Bench, endless, harmed, harms, seeded};
use crate::service::{Request, Service, fixed};
use crate::wire::{Reply, Stop};
use crate::{Cause, Failure};

const EVENTS: &str = "text/event-stream";
const AMAZON: &str = "application/vnd.amazon.eventstream";

const SAMPLES: [(&str, Stop); 6] = [
    (include_str!("../../tests/samples/llama-messages.sse"), Stop::Length),
    (include_str!("../../tests/samples/llama-completions.sse"), Stop::Length),
    (include_str!("../../tests/samples/llama-responses.sse"), Stop::Finished),
    (include_str!("../../tests/samples/scripted-messages.sse"), Stop::Finished),
    (include_str!("../../tests/samples/scripted-completions.sse"), Stop::Finished),
    (include_str!("../../tests/samples/scripted-responses.sse"), Stop::Finished),
];

/// Gives at most so many bytes at a time.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = buffer.len().min(self.1);
        self.0.read(&mut buffer[..count])
    }
}

fn read(
    bench: &Bench,
    kind: &str,
    body: impl Read + Send + Sync + 'static,
) -> Result<Reply, Failure> {
    let base = "http://model.invalid".parse().unwrap();
    let service = Service::new("any", &bench.settings, base, "", fixed(Vec::new()))?;
    let (target, model) = Default::default();
    let request =
        Request { target, model, headers: vec![], body: vec![], generates: true, has_tools: true };
    let body = ureq::Body::builder().reader(body);
    let response = Response::builder().header("content-type", kind).body(body).unwrap();
    bench.line.read(&service, &request, response, &mut |_| {})
}

/// The events' data as Bedrock frames it. The checksums are not read.
fn for_amazon(events: &[u8]) -> Vec<u8> {
    let data = events.split(|byte| *byte == b'\n').filter_map(|it| it.strip_prefix(b"data: "));
    let messages = data.flat_map(|data| {
        let payload = json!({ "bytes": BASE64_STANDARD.encode(data) }).to_string();
        [&(payload.len() as u32 + 16).to_be_bytes()[..], &[0; 8], payload.as_bytes(), &[0; 4]]
            .concat()
    });
    messages.collect()
}

#[test]
fn each_sample_gives_its_words_its_reason_and_its_count() {
    let framed = (for_amazon(SAMPLES[0].0.as_bytes()), AMAZON, SAMPLES[0].1);
    let plain = SAMPLES.map(|(sample, stop)| (Vec::from(sample), EVENTS, stop));
    for (body, kind, stop) in plain.into_iter().chain([framed]) {
        let reply = read(&Bench::new(), kind, Cursor::new(body)).unwrap();
        let found = (&*reply.text, reply.calls.len(), reply.usage.tokens());
        assert!([("Hello! How", 0, 34), ("Let me look: é.", 1, 120)].contains(&found), "{found:?}");
        assert_eq!(reply.stop, Some(stop));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_reply_reads_the_same_however_it_is_cut(
        sample in 0..SAMPLES.len(),
        harms in harms(),
        is_amazons in prop::bool::weighted(0.2),
        size in 1..64_usize,
    ) {
        let body = harmed(SAMPLES[sample].0, &harms);
        let (kind, body) = if is_amazons { (AMAZON, for_amazon(&body)) } else { (EVENTS, body) };
        let [whole, cut] = [usize::MAX, size].map(|size| {
            let bench = Bench::new();
            let reply = read(&bench, kind, Trickle(Cursor::new(body.clone()), size)).ok()?;
            assert!(reply.stop.is_some(), "a reply that broke off is a failure");
            assert_eq!(bench.line.counted().tokens(), reply.usage.tokens());
            Some(format!("{:?}", (reply.text, reply.calls, reply.native, reply.usage, reply.stop)))
        });
        prop_assert_eq!(whole, cut);
    }

    #[test]
    fn damaged_framing_of_amazons_is_survived(at in any::<prop::sample::Index>(), byte: u8) {
        let mut body = for_amazon(SAMPLES[3].0.as_bytes());
        *at.get_mut(&mut body) = byte;
        let outcome = read(&Bench::new(), AMAZON, Cursor::new(body));
        prop_assert!(outcome.map_or(true, |reply| reply.stop.is_some()));
    }
}

#[test]
fn a_reply_that_never_stops_is_refused() {
    let event = |delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }));
    let calls: Vec<_> = (0..2000).map(|id| json!({ "id": id.to_string() })).collect();
    for (kind, start, piece, reason) in [
        (EVENTS, "data: ", "x".to_owned(), "one reply came to over 16 MiB"),
        (EVENTS, ": ", "x".to_owned(), "the stream of one reply"),
        (EVENTS, "", event(json!({ "content": "x".repeat(60_000) })), "one reply came"),
        (EVENTS, "", event(json!({ "tool_calls": calls })), "over 1000 tool calls"),
        ("application/json", "[", "0,".to_owned(), "one reply came"),
        (AMAZON, "", "\0".to_owned(), "one reply came"),
    ] {
        let failure = read(&Bench::new(), kind, endless(start, &piece)).err().unwrap();
        assert!(failure.cause == Cause::TooLarge && failure.message.contains(reason), "{failure}");
    }
}
