//! Cuts a body into its JSON values.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::json::text;

pub struct Frames {
    framing: Framing,
    rest: Vec<u8>,
}

enum Framing {
    /// Server-sent events or plain JSON. Some servers do not say which, so the first byte does.
    Text,
    /// Amazon's binary event stream.
    Amazon,
}

impl Frames {
    pub fn new(content_type: &str) -> Self {
        let amazon = content_type.starts_with("application/vnd.amazon.eventstream");
        Self { framing: if amazon { Framing::Amazon } else { Framing::Text }, rest: Vec::new() }
    }

    /// The values that these bytes complete. No bytes mean the end of the body.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Value> {
        self.rest.extend(bytes);
        match self.framing {
            Framing::Amazon => std::iter::from_fn(|| self.amazon_message()).collect(),
            _ if !matches!(self.rest.trim_ascii_start().first(), Some(b'{' | b'[')) => {
                self.events(bytes)
            }
            _ if !bytes.is_empty() => Vec::new(),
            Framing::Text => match serde_json::from_slice(&std::mem::take(&mut self.rest)) {
                Ok(Value::Array(values)) => values,
                value => value.into_iter().collect(),
            },
        }
    }

    /// Every API puts an event's data on one line.
    fn events(&mut self, new: &[u8]) -> Vec<Value> {
        let unfinished = match new.iter().rev().position(|byte| *byte == b'\n') {
            Some(length) => length,
            None if new.is_empty() => 0,
            None => return Vec::new(),
        };
        let whole: Vec<u8> = self.rest.drain(..self.rest.len() - unfinished).collect();
        let data = whole.split(|byte| *byte == b'\n').filter_map(|it| it.strip_prefix(b"data:"));
        data.filter_map(|data| serde_json::from_slice(data).ok()).collect()
    }

    /// Two lengths and a checksum, headers, a payload, and another checksum.
    fn amazon_message(&mut self) -> Option<Value> {
        let length = |at| Some(u32::from_be_bytes(*self.rest.get(at..)?.first_chunk()?) as usize);
        let (total, headers) = (length(0)?, length(4)?);
        let payload = self.rest.get(..total)?.get(12 + headers..total.checked_sub(4)?)?;
        let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
        self.rest.drain(..total);
        let event = BASE64_STANDARD.decode(text(&payload["bytes"])).unwrap_or_default();
        Some(serde_json::from_slice(&event).unwrap_or_else(|_| json!({ "error": payload })))
    }
}
