//! Jira's issue events, and its comments. Version 2 of its API serves Cloud and Data Center alike.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::require_triggers;
use super::secret::{self, JIRA_SECRET, JIRA_TOKEN, Secret};
use super::service::{Incoming, Plan, Service, Ticket, Unwanted, ignore, listed, parse};
use super::wiki;
use crate::http::{Client, Trouble};
use crate::{Env, Error};

/// Jira takes 32,767 characters, and the mark needs some.
const LONGEST_COMMENT: usize = 32_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    url: String,
    /// The address that a Cloud token belongs to. Data Center's tokens need none.
    email: Option<String>,
    projects: Vec<String>,
    #[serde(default)]
    authors: Vec<String>,
    #[serde(default)]
    labels: Vec<String>,
}

pub struct Jira {
    settings: Settings,
    secret: Secret,
    client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    webhook_event: String,
    /// Absent when nobody was signed in.
    user: Option<User>,
    issue: Issue,
    changelog: Option<Changelog>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct User {
    account_id: Option<String>,
    /// Data Center's user name.
    name: Option<String>,
    account_type: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    key: String,
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    summary: String,
    #[serde(default)]
    description: Value,
    labels: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Changelog {
    items: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    field: String,
    from_string: Option<String>,
    to_string: Option<String>,
}

#[derive(Deserialize)]
struct Comments {
    total: usize,
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    id: String,
    body: String,
}

impl Jira {
    pub fn new(env: &Env, settings: Settings) -> Result<Self, Error> {
        require_triggers("jira", &settings.authors, &settings.labels)?;
        let is_key = |key: &String| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if settings.projects.is_empty() || !settings.projects.iter().all(is_key) {
            return Err(Error::usage("`projects` in [jira] must list project keys, such as SHOP"));
        }
        let token = secret::variable(env, JIRA_TOKEN, "a token that may add and edit comments")?;
        let authorization = match &settings.email {
            Some(email) => format!("Basic {}", BASE64_STANDARD.encode(format!("{email}:{token}"))),
            None => format!("Bearer {token}"),
        };
        let client = Client::new(env, &settings.url, vec![("Authorization", authorization)])?;
        Ok(Self { secret: Secret::of(env, JIRA_SECRET)?, client, settings })
    }

    fn own_comment(&self, comments: &str, mark: &str) -> Result<Option<u64>, Trouble> {
        let mut seen = 0;
        loop {
            let page: Comments =
                self.client.get(&format!("{comments}?startAt={seen}&maxResults=100"))?;
            seen += page.comments.len();
            let own = page.comments.iter().find(|comment| comment.body.trim_end().ends_with(mark));
            if own.is_some() || page.comments.is_empty() || seen >= page.total {
                return own.map(|comment| comment.id.parse().map_err(Trouble::new)).transpose();
            }
        }
    }
}

impl Settings {
    fn ticket(&self, event: Event) -> Result<Ticket, Unwanted> {
        let Event { webhook_event, user, issue: Issue { key, fields }, changelog } = event;
        let number = key.split_once('-').and_then(|(project, number)| {
            listed(&self.projects, project).and(number.parse::<u64>().ok())
        });
        if number.is_none() {
            return ignore(format!("{key} is not in one of `projects`"));
        }
        let User { account_id, name, account_type } = user.unwrap_or_default();
        let Some(actor) = account_id.or(name) else {
            return ignore("nobody was signed in");
        };
        let is_allowed = listed(&self.authors, &actor).is_some();
        let is_new = webhook_event == "jira:issue_created";
        let added =
            if is_new { fields.labels.unwrap_or_default() } else { labels_added(changelog) };
        let has_label = added.iter().any(|label| listed(&self.labels, label).is_some());
        // A service desk's form may let its customers choose labels.
        let may_label = is_allowed || account_type.as_deref() != Some("customer");
        if !(is_new && is_allowed || has_label && may_label) {
            return ignore(format!(
                "{actor} neither filed it as one of `authors`, nor gave it a label that counts"
            ));
        }
        Ok(Ticket::new(key, &fields.summary, &text_of(&fields.description)))
    }
}

fn labels_added(changelog: Option<Changelog>) -> Vec<String> {
    let changes = changelog.into_iter().flat_map(|changelog| changelog.items);
    let added = changes.filter(|change| change.field == "labels").flat_map(|change| {
        let [before, after] = [change.from_string, change.to_string].map(Option::unwrap_or_default);
        let is_new = |label: &&str| !before.split_whitespace().any(|had| had == *label);
        after.split_whitespace().filter(is_new).map(str::to_owned).collect::<Vec<_>>()
    });
    added.collect()
}

/// A description is wiki markup, or a tree in Atlassian Document Format.
fn text_of(node: &Value) -> String {
    let own = [node, &node["text"], &node["attrs"]["text"], &node["attrs"]["url"]];
    if let Some(text) = own.into_iter().find_map(Value::as_str) {
        return text.to_owned();
    }
    let inner: String = node["content"].as_array().into_iter().flatten().map(text_of).collect();
    if inner.ends_with('\n') { inner } else { inner + "\n" }
}

impl Service for Jira {
    fn secret(&self) -> &Secret {
        &self.secret
    }

    fn signature_header(&self) -> &'static str {
        "X-Hub-Signature"
    }

    fn read(&self, incoming: &Incoming) -> Result<Ticket, Unwanted> {
        let payload: Value = parse(incoming.content())?;
        match payload["webhookEvent"].as_str() {
            Some("jira:issue_created" | "jira:issue_updated") => {
                self.settings.ticket(parse(incoming.content())?)
            }
            _ => ignore("only an issue that is created or updated starts a triage"),
        }
    }

    fn post(&self, plan: &Plan) -> Result<(), Trouble> {
        // Jira has no hidden text that is sure to last, so the mark is shown.
        let mark = self.secret.mark(plan.ticket);
        let body = json!({
            "body": format!("{}\n\n{mark}", plan.fitted(LONGEST_COMMENT, wiki::from_markdown)),
            // A service desk would otherwise show it, and the code that it quotes, to the customer.
            "properties": [{ "key": "sd.public.comment", "value": { "internal": true } }],
        });
        let comments = format!("/rest/api/2/issue/{}/comment", plan.ticket);
        match self.own_comment(&comments, &mark)? {
            Some(id) => self.client.send("PUT", &format!("{comments}/{id}"), &body),
            None => self.client.send("POST", &comments, &body),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(edits: &[(&str, Value)]) -> Result<Ticket, Unwanted> {
        let settings =
            "url = ''\nprojects = ['SHOP']\nauthors = ['id-1', 'staff']\nlabels = ['triage']";
        let mut event = json!({
            "webhookEvent": "jira:issue_updated",
            "user": {"accountId": "id-2", "accountType": "atlassian"},
            "issue": {"key": "SHOP-7", "fields": {"summary": "Title", "description": null, "labels": ["triage"]}},
            "changelog": {"items": [{"field": "labels", "fromString": "bug", "toString": "bug triage"}]},
        });
        for (place, value) in edits {
            *event.pointer_mut(place).unwrap() = value.clone();
        }
        toml::from_str::<Settings>(settings).unwrap().ticket(serde_json::from_value(event).unwrap())
    }

    #[test]
    fn only_allowed_authors_and_labels_start_a_run() {
        assert_eq!(verdict(&[]), Ok(Ticket { name: "SHOP-7".into(), text: "Title".into() }));
        let created = ("/webhookEvent", json!("jira:issue_created"));
        let unlabelled = ("/issue/fields/labels", json!([]));
        for starts in [
            vec![created.clone()],
            vec![created.clone(), unlabelled.clone(), ("/user/accountId", json!("id-1"))],
            vec![created.clone(), unlabelled.clone(), ("/user", json!({"name": "staff"}))],
            vec![("/changelog/items/0/fromString", Value::Null)],
        ] {
            assert!(verdict(&starts).is_ok(), "{starts:?}");
        }
        for ignored in [
            vec![created.clone(), unlabelled],
            vec![created.clone(), ("/user/accountType", json!("customer"))],
            vec![created, ("/user", Value::Null)],
            vec![("/changelog/items/0/fromString", json!("triage"))],
            vec![("/changelog", Value::Null), ("/user/accountId", json!("id-1"))],
            vec![("/issue/key", json!("OTHER-7"))],
            vec![("/issue/key", json!("SHOP-7/../8"))],
        ] {
            assert!(matches!(verdict(&ignored), Err(Unwanted::Ignored(_))), "{ignored:?}");
        }
    }

    #[test]
    fn a_description_may_be_a_document() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let document = json!({"type": "doc", "content": [
            {"type": "paragraph", "content": [text("It "), text("fails"), {"type": "hardBreak"}, text("here:")]},
            {"type": "codeBlock", "content": [text("at pay.js:3")]},
        ]});
        let ticket = verdict(&[("/issue/fields/description", document)]).unwrap();
        assert_eq!(ticket.text, "Title\n\nIt fails\nhere:\nat pay.js:3");
    }
}
