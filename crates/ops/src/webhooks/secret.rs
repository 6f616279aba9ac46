//! Shared secrets, and the `sha256=HEX` signatures that GitHub and Jira make with them.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Env, Error};

pub const GITHUB_SECRET: &str = "KAPELL_GITHUB_SECRET";
pub const GITHUB_TOKEN: &str = "KAPELL_GITHUB_TOKEN";
pub const JIRA_SECRET: &str = "KAPELL_JIRA_SECRET";
pub const JIRA_TOKEN: &str = "KAPELL_JIRA_TOKEN";
pub const PLAIN_SECRET: &str = "KAPELL_PLAIN_SECRET";
pub const VARIABLES: [&str; 5] =
    [GITHUB_SECRET, GITHUB_TOKEN, JIRA_SECRET, JIRA_TOKEN, PLAIN_SECRET];

/// One signed delivery is enough to try guesses against, offline.
const SHORTEST: usize = 16;

pub struct Secret(Hmac<Sha256>);

/// A variable that must be set. One that was filled from a file often ends in a line break.
pub fn variable<'a>(env: &'a Env, name: &str, purpose: &str) -> Result<&'a str, Error> {
    let value = env.var(name).map(str::trim).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Error::usage(format!("{name} is not set")).hint(format!("set it to {purpose}"))
    })
}

impl Secret {
    pub fn of(env: &Env, name: &str) -> Result<Self, Error> {
        match variable(env, name, "the secret that the sender signs deliveries with")? {
            text if text.len() < SHORTEST => {
                Err(Error::usage(format!("{name} has fewer than {SHORTEST} characters"))
                    .hint("make one with `openssl rand -hex 32`"))
            }
            text => Ok(Self::new(text)),
        }
    }

    pub fn new(text: &str) -> Self {
        Self(Hmac::new_from_slice(text.as_bytes()).expect("HMAC takes a key of any length"))
    }

    pub fn sign(&self, body: &[u8]) -> String {
        format!("sha256={}", hex::encode(self.0.clone().chain_update(body).finalize().into_bytes()))
    }

    /// Compares in constant time.
    pub fn verifies(&self, body: &[u8], signature: &str) -> bool {
        let given = signature.trim().strip_prefix("sha256=").and_then(|hex| hex::decode(hex).ok());
        given.is_some_and(|given| self.0.clone().chain_update(body).verify_slice(&given).is_ok())
    }

    /// Marks kapell's comment on a ticket. Nobody can plant it on an earlier comment of their own.
    pub fn mark(&self, ticket: &str) -> String {
        let signature = self.sign(format!("mark\0{ticket}").as_bytes());
        format!("kapell:{}", &signature[signature.len() - 16..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_test_values_of_github_and_atlassian() {
        let secret = Secret::new("It's a Secret to Everybody");
        let github = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let atlassian = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9";
        assert_eq!(secret.sign(b"Hello, World!"), github);
        assert!(secret.verifies(b"Hello World!", atlassian));
        for wrong in
            ["", "sha256=", &github[7..], &github[..69], &github.replace("256=", "1="), atlassian]
        {
            assert!(!secret.verifies(b"Hello, World!", wrong), "{wrong}");
        }
    }
}
