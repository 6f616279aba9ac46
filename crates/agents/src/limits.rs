//! How much an agent or a model may send. Each is far above what real work gives, and together they
//! bound the memory of a turn.

use crate::{Cause, Failure};

const MIB: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: usize,
    what: &'static str,
}

/// A line can hold a document or an image, twice over.
pub const LINE: Limit = Limit { bytes: 64 * MIB, what: "one line from the agent" };
pub const PRINTED: Limit = Limit { bytes: 1024 * MIB, what: "all that the agent printed" };
pub const UNREAD: Limit = Limit { bytes: 64 * MIB, what: "the input that the agent left unread" };
pub const TRANSCRIPT: Limit = Limit { bytes: 128 * MIB, what: "the turn's text and tool calls" };
/// About a million tokens.
pub const ANSWER: Limit = Limit { bytes: 4 * MIB, what: "the answer" };
pub const REPLY: Limit = Limit { bytes: 16 * MIB, what: "one reply" };
/// A stream spends some hundreds of bytes on each token.
pub const STREAM: Limit = Limit { bytes: 256 * MIB, what: "the stream of one reply" };

/// In one JSON text. A value takes up to forty times its text in memory.
pub const MOST_VALUES: usize = 500_000;
/// The journal wraps a value in a few more levels, and cannot read back over 128.
pub const DEEPEST: usize = 100;
/// In one reply.
pub const MOST_CALLS: usize = 1000;

impl Limit {
    pub fn check(self, bytes: usize) -> Result<(), Failure> {
        if bytes <= self.bytes { Ok(()) } else { Err(self.failure()) }
    }

    pub fn failure(self) -> Failure {
        exceeded(format!("{} came to over {} MiB", self.what, self.bytes / MIB))
    }
}

pub fn exceeded(how: String) -> Failure {
    let remedy = "ask for less, or have the agent write it to files";
    Failure::new(Cause::TooLarge, format!("{how}, which is kapell's limit: {remedy}"))
}
