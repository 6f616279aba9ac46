//! Cuts a body into its JSON objects.

use std::num::NonZeroUsize;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};

use crate::json::text;
use crate::limits::REPLY;
use crate::{Failure, parse};

pub enum Frames {
    /// Some servers do not say whether they send events or plain JSON, so the first byte does.
    Undecided,
    Events(SseDecoder),
    Plain(Vec<u8>),
    /// Amazon's binary event stream.
    Amazon(Vec<u8>),
}

impl Frames {
    pub fn new(content_type: &str) -> Self {
        let amazon = content_type.starts_with("application/vnd.amazon.eventstream");
        if amazon { Self::Amazon(Vec::new()) } else { Self::Undecided }
    }

    /// The objects that these bytes complete. No bytes mean the end of the body.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Value>, Failure> {
        match self {
            Self::Undecided => {
                let blank = " \t\r\n\u{feff}".as_bytes();
                let Some(start) = bytes.iter().position(|byte| !blank.contains(byte)) else {
                    return Ok(Vec::new());
                };
                let limit = NonZeroUsize::new(REPLY.bytes).expect("the limit is not zero");
                *self = match bytes[start] {
                    b'{' | b'[' => Self::Plain(Vec::new()),
                    _ => Self::Events(SseDecoder::with_limit(limit)),
                };
                self.push(&bytes[start..])
            }
            // Some servers leave out the blank line after their last event.
            Self::Events(decoder) if bytes.is_empty() => events(decoder, b"\n\n"),
            Self::Events(decoder) => events(decoder, bytes),
            Self::Plain(body) if bytes.is_empty() => parse::objects(&std::mem::take(body)),
            Self::Plain(body) => {
                body.extend(bytes);
                REPLY.check(body.len()).map(|()| Vec::new())
            }
            Self::Amazon(rest) => {
                rest.extend(bytes);
                REPLY.check(rest.len())?;
                std::iter::from_fn(|| amazon_payload(rest)).map(|it| amazon_event(&it)).collect()
            }
        }
    }
}

fn events(decoder: &mut SseDecoder, mut bytes: &[u8]) -> Result<Vec<Value>, Failure> {
    let mut objects = Vec::new();
    while let Some(event) = decoder.next(&mut bytes) {
        if let SseEvent::Message(message) = event.map_err(|_| REPLY.failure())? {
            objects.extend(parse::objects(message.data.as_bytes())?);
        }
    }
    Ok(objects)
}

/// A message is two lengths and a checksum, headers, a payload, and another checksum.
fn amazon_payload(rest: &mut Vec<u8>) -> Option<Vec<u8>> {
    let length = |at| Some(u32::from_be_bytes(*rest.get(at..)?.first_chunk()?) as usize);
    let (total, headers) = (length(0)?, length(4)?);
    let payload = rest.get(..total)?.get(12 + headers..total.checked_sub(4)?)?.to_vec();
    rest.drain(..total);
    Some(payload)
}

fn amazon_event(payload: &[u8]) -> Result<Value, Failure> {
    let payload = parse::one(payload)?.unwrap_or_default();
    let event = BASE64_STANDARD.decode(text(&payload["bytes"])).unwrap_or_default();
    Ok(parse::one(&event)?.unwrap_or_else(|| json!({ "error": payload })))
}
