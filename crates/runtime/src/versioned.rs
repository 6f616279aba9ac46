//! The small JSON files of a run's folder. Each has a `version` beside its own fields.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

pub fn encode(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { version: VERSION, value })
}

/// The error is the reason, for the caller to put beside the file's name.
pub fn decode<T: DeserializeOwned>(content: &[u8]) -> Result<T, String> {
    match serde_json::from_slice(content) {
        Ok(Versioned { version: VERSION, value }) => Ok(value),
        Ok(Versioned { version, .. }) => Err(format!("version {version}")),
        Err(error) => Err(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::Message;

    #[test]
    fn a_later_version_is_not_taken_for_this_one() {
        let now = encode(&Message::Cancel { by: "me".into() }).unwrap();
        assert!(decode::<Message>(&now).is_ok());
        let later = String::from_utf8(now).unwrap().replace("\"version\":1", "\"version\":2");
        assert_eq!(decode::<Message>(later.as_bytes()).unwrap_err(), "version 2");
    }
}
