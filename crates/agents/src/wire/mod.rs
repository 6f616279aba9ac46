//! Reads a model's reply as it arrives, in any of the APIs' formats. Each is told by its shape, so
//! a compatible server needs no name.

mod chat;
mod frames;
mod gemini;
mod messages;
mod responses;

use serde_json::Value;

use crate::json::{text, weight, word};
use crate::limits::{MOST_CALLS, REPLY, exceeded};
use crate::{Failure, Usage};
pub use frames::Frames;

const LONGEST_NAME: usize = 2048;

#[derive(Default)]
pub struct Reply {
    pub model: Option<String>,
    pub text: String,
    pub calls: Vec<Call>,
    /// The reply's parts as the API wants them back in the next request.
    pub native: Vec<Value>,
    /// The running total.
    pub usage: Usage,
    /// Absent until the reply is whole.
    pub stop: Option<Stop>,
    /// What the service sent in place of the rest of the reply.
    pub error: Option<Value>,
    /// Nothing in it had the shape of any API. Absent until something has come.
    pub is_foreign: Option<bool>,
    refusing: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, if the model got it right.
    pub arguments: String,
    /// What the pieces of a streamed call name it by.
    index: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// The service wants to be asked to go on.
    Paused,
    Length,
    Refusal,
}

impl Reply {
    /// Takes one event of a stream, or a whole reply.
    pub fn take(&mut self, frame: &Value) {
        let kind = text(&frame["type"]);
        let signs = ["type", "model", "choices", "output", "candidates", "usageMetadata"];
        let is_foreign = signs.iter().all(|key| frame.get(key).is_none());
        self.is_foreign = Some(is_foreign && self.is_foreign != Some(false));
        if kind == "error" || !frame["error"].is_null() && frame["object"] != "response" {
            self.error = Some(frame.clone());
        } else if kind.starts_with("message") || kind.starts_with("content_block") {
            messages::take(self, frame);
        } else if kind.starts_with("response.") || frame["output"].is_array() {
            responses::take(self, frame);
        } else if frame["usageMetadata"].is_object() || frame["candidates"].is_array() {
            gemini::take(self, frame);
        } else {
            chat::take(self, frame);
        }
    }

    /// Refuses a reply that has outgrown the limits. It takes time in proportion to the reply.
    pub fn check(&self) -> Result<(), Failure> {
        if self.calls.len() > MOST_CALLS {
            return Err(exceeded(format!("one reply has over {MOST_CALLS} tool calls")));
        }
        let calls = self.calls.iter().map(|it| it.id.len() + it.name.len() + it.arguments.len());
        REPLY.check(self.text.len() + calls.chain(self.native.iter().map(weight)).sum::<usize>())
    }

    fn name_model(&mut self, model: &Value) {
        self.model = word(model).filter(|name| name.len() <= LONGEST_NAME).or(self.model.take());
    }

    /// Counts only grow, and a later event may leave some out.
    fn count(&mut self, total: Usage) {
        self.usage += total.beyond(self.usage);
    }

    /// For the APIs whose count of the prompt includes its cached part.
    fn count_inclusive(&mut self, counts: [&Value; 4]) {
        let total = Usage::of(counts);
        let input = total.input.saturating_sub(total.cache_read + total.cache_write);
        self.count(Usage { input, ..total });
    }

    /// A reason to stop that is not known to be a good one: servers each have their own for a fault.
    fn break_off(&mut self, reason: &str) {
        self.error =
            Some(serde_json::json!({ "message": format!("its reply ended with `{reason}`") }));
    }

    fn end(&mut self, stop: Stop) {
        self.stop = Some(if self.refusing { Stop::Refusal } else { stop });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(kind: &str, pieces: &[&[u8]]) -> Reply {
        let (mut frames, mut reply) = (Frames::new(kind), Reply::default());
        for piece in pieces.iter().filter(|piece| !piece.is_empty()).chain([&&b""[..]]) {
            frames.push(piece).unwrap().iter().for_each(|frame| reply.take(frame));
        }
        reply
    }

    const CHAT: &str = concat!(
        ": hello\r\n\r\n",
        r#"data: {"choices":[{"delta":{"content":"é","tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}}]}}]}"#,
        "\r\n\r\n",
        r#"data:{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}"#,
        "\n\n",
        r#"data: {"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}"#,
    );

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_stream_reads_the_same_however_it_is_cut(size in 1..CHAT.len()) {
            let reply = read("text/event-stream", &CHAT.as_bytes().chunks(size).collect::<Vec<_>>());
            prop_assert_eq!((&*reply.text, &*reply.calls[0].arguments), ("é", r#"{"n":1}"#));
            prop_assert_eq!((reply.usage.input, reply.usage.cache_read), (6, 4));
            prop_assert_eq!(reply.stop, Some(Stop::Finished));
        }

        #[test]
        fn noise_is_no_reply(bytes in proptest::collection::vec(0..4u8, 0..200)) {
            for kind in ["text/event-stream", "application/vnd.amazon.eventstream", ""] {
                prop_assert_eq!(read(kind, &[&bytes]).stop, None);
            }
        }
    }

    #[test]
    fn a_piece_goes_to_the_call_that_its_index_last_named() {
        for (first, second) in [(0, 0), (1, 2)] {
            let mut reply = Reply::default();
            for (index, id, more) in
                [(first, "a", "1"), (first, "", "2"), (second, "b", "3"), (second, "", "4")]
            {
                let piece = json!({ "index": index, "id": id, "function": { "arguments": more } });
                reply.take(&json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] }));
            }
            let calls: Vec<_> = reply.calls.iter().map(|it| (&*it.id, &*it.arguments)).collect();
            assert_eq!(calls, [("a", "12"), ("b", "34")]);
        }
    }

    #[test]
    fn events_are_read_in_each_form_that_the_standard_allows() {
        let [start, end] = [r#"{"choices":[{"delta":"#, r#"{"content":"hi"}}]}"#];
        for body in [
            format!("\u{feff}data: {start}{end}\n\n"),
            format!("data: {start}\ndata: {end}\n\n"),
            format!("event: chunk\rdata: {start}{end}\r\r"),
        ] {
            assert_eq!(read("text/event-stream", &[body.as_bytes()]).text, "hi", "{body}");
        }
    }

    #[test]
    fn a_piece_of_a_block_that_is_none_is_left_out() {
        let mut reply = Reply::default();
        reply.take(&json!({ "type": "message", "content": ["hi"] }));
        reply.take(&json!({ "type": "content_block_delta", "index": 0, "delta": { "text": "!" } }));
        assert!(reply.native.is_empty());
    }

    #[test]
    fn whole_replies_are_read_like_streams() {
        for (body, stop) in [
            (
                r#"{"type":"message","content":[{"type":"text","text":"hi"}],"stop_reason":"max_tokens","usage":{"input_tokens":3,"output_tokens":2}}"#,
                Stop::Length,
            ),
            (
                r#"{"choices":[{"message":{"content":"hi","refusal":"no"},"finish_reason":"stop"}],"usage":{"prompt_tokens":3,"completion_tokens":2}}"#,
                Stop::Refusal,
            ),
            (
                r#"{"object":"response","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]}],"usage":{"input_tokens":3,"output_tokens":2}}"#,
                Stop::Finished,
            ),
            (
                r#"[{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"hi"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":1,"thoughtsTokenCount":1}}]"#,
                Stop::Finished,
            ),
        ] {
            let reply = read("application/json", &[body.as_bytes()]);
            assert_eq!((&*reply.text, reply.usage.tokens(), reply.stop), ("hi", 5, Some(stop)));
        }
    }
}
