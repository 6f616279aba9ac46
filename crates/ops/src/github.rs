//! The one comment that kapell keeps on a GitHub issue or pull request.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::{Client, Trouble};
use crate::{Env, Error};

/// In UTF-16 units. GitHub takes 65,536 characters, and the mark needs some.
pub const LONGEST_COMMENT: usize = 65_000;
const PAGE: usize = 100;

pub struct Comments(Client);

pub struct Comment<'a> {
    /// `OWNER/NAME`.
    pub repo: &'a str,
    pub number: u64,
    /// Hidden in the comment, to find it again by.
    pub mark: &'a str,
    /// Whose comment it must be, where others could guess the mark.
    pub author: Option<&'a str>,
    pub markdown: &'a str,
}

#[derive(Deserialize)]
struct Posted {
    id: u64,
    #[serde(default)]
    body: String,
    #[serde(default)]
    user: Value,
}

impl Comments {
    pub fn new(env: &Env, api: &str, token: &str) -> Result<Self, Error> {
        let headers = vec![
            ("Authorization", format!("Bearer {token}")),
            ("Accept", "application/vnd.github+json".to_owned()),
        ];
        Client::new(env, api, headers).map(Self)
    }

    /// Replaces the first comment with this mark, or else adds one.
    pub fn keep(&self, comment: &Comment) -> Result<(), Trouble> {
        let Comment { repo, number, mark, markdown, .. } = comment;
        let body = json!({ "body": format!("<!-- {mark} -->\n{markdown}") });
        match self.find(comment)? {
            Some(id) => self.0.send("PATCH", &format!("/repos/{repo}/issues/comments/{id}"), &body),
            None => self.0.send("POST", &format!("/repos/{repo}/issues/{number}/comments"), &body),
        }
    }

    pub fn find(&self, comment: &Comment) -> Result<Option<u64>, Trouble> {
        let Comment { repo, number, mark, author, .. } = comment;
        let is_own = |posted: &&Posted| {
            posted.body.starts_with(&format!("<!-- {mark} -->"))
                && author.is_none_or(|author| posted.user["login"] == author)
        };
        for page in 1.. {
            let path =
                format!("/repos/{repo}/issues/{number}/comments?per_page={PAGE}&page={page}");
            let found: Vec<Posted> = self.0.get(&path)?;
            let own = found.iter().find(is_own);
            if own.is_some() || found.len() < PAGE {
                return Ok(own.map(|posted| posted.id));
            }
        }
        Ok(None)
    }
}
