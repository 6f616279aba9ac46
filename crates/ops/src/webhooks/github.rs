//! GitHub's `issues` event, and its comments.

use serde::Deserialize;

use super::config::require_triggers;
use super::secret::{self, GITHUB_SECRET, GITHUB_TOKEN, Secret};
use super::service::{Incoming, Plan, Service, Ticket, Unwanted, ignore, listed, parse};
use crate::github::{Comment, Comments, LONGEST_COMMENT};
use crate::http::Trouble;
use crate::{Env, Error};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// It has no default, so that a token for one server never goes to another.
    api: String,
    repos: Vec<String>,
    #[serde(default)]
    authors: Vec<String>,
    #[serde(default)]
    labels: Vec<String>,
    /// Plans may be posted where anyone can read them.
    #[serde(default)]
    public: bool,
}

pub struct GitHub {
    settings: Settings,
    secret: Secret,
    comments: Comments,
}

#[derive(Deserialize)]
struct Event {
    action: String,
    issue: Issue,
    label: Option<Label>,
    repository: Repository,
    sender: User,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    /// Absent once the account is deleted.
    user: Option<User>,
    #[serde(default)]
    author_association: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    private: bool,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(default, rename = "type")]
    kind: String,
}

impl GitHub {
    pub fn new(env: &Env, settings: Settings) -> Result<Self, Error> {
        require_triggers("github", &settings.authors, &settings.labels)?;
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_repo = |repo: &String| {
            repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        };
        if settings.repos.is_empty() || !settings.repos.iter().all(is_repo) {
            return Err(Error::usage("`repos` in [github] must list repositories as OWNER/NAME"));
        }
        let token = secret::variable(env, GITHUB_TOKEN, "a token that may write issue comments")?;
        let comments = Comments::new(env, &settings.api, token)?;
        Ok(Self { secret: Secret::of(env, GITHUB_SECRET)?, comments, settings })
    }
}

impl Settings {
    fn ticket(&self, event: Event) -> Result<Ticket, Unwanted> {
        let Event { action, issue, label, repository, sender } = event;
        let Some(repo) = listed(&self.repos, &repository.full_name) else {
            return ignore(format!("{} is not among `repos`", repository.full_name));
        };
        if !repository.private && !self.public {
            return ignore(
                "the repository is public, and a plan quotes code; `public = true` allows it",
            );
        }
        let is_allowed = listed(&self.authors, &sender.login).is_some();
        match (&*action, label) {
            ("opened", _) if is_allowed => {}
            ("opened", _) => return ignore(format!("{} is not among `authors`", sender.login)),
            ("labeled", Some(Label { name })) if listed(&self.labels, &name).is_none() => {
                return ignore(format!("{name} is not among `labels`"));
            }
            // An issue template labels in the name of whoever used it, and a bot labels by what
            // they wrote. Any other labeller has a role in the repository.
            ("labeled", Some(_)) => {
                let is_own = issue.user.is_some_and(|author| author.login == sender.login);
                let is_inside =
                    ["OWNER", "MEMBER", "COLLABORATOR"].contains(&&*issue.author_association);
                if !is_allowed && (sender.kind == "Bot" || is_own && !is_inside) {
                    return ignore(format!("a label from {} does not count", sender.login));
                }
            }
            _ => return ignore(format!("the action {action} starts nothing")),
        }
        let body = issue.body.unwrap_or_default();
        Ok(Ticket::new(format!("{repo}#{}", issue.number), &issue.title, &body))
    }
}

impl Service for GitHub {
    fn secret(&self) -> &Secret {
        &self.secret
    }

    fn signature_header(&self) -> &'static str {
        "X-Hub-Signature-256"
    }

    fn read(&self, incoming: &Incoming) -> Result<Ticket, Unwanted> {
        if incoming.header("X-GitHub-Event") != "issues" {
            return ignore("only `issues` events start a triage");
        }
        // A new webhook sends a form, unless its owner chooses JSON.
        let event = match url::form_urlencoded::parse(incoming.content()).next() {
            Some((name, json)) if name == "payload" => parse(json.as_bytes()),
            _ => parse(incoming.content()),
        };
        self.settings.ticket(event?)
    }

    fn post(&self, plan: &Plan) -> Result<(), Trouble> {
        let (repo, number) = plan.ticket.split_once('#').unwrap_or_default();
        self.comments.keep(&Comment {
            repo,
            number: number.parse().map_err(Trouble::new)?,
            mark: &self.secret.mark(plan.ticket),
            author: None,
            markdown: &plan.fitted(LONGEST_COMMENT, str::to_owned),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn verdict(edits: &[(&str, Value)]) -> Result<Ticket, Unwanted> {
        let settings =
            "api = ''\nrepos = ['Acme/shop']\nauthors = ['Staff', 'ci[bot]']\nlabels = ['triage']";
        let mut event = json!({
            "action": "labeled",
            "label": {"name": "Triage"},
            "issue": {"number": 7, "title": "Title", "body": "One\r\nTwo", "user": {"login": "visitor"},
                "author_association": "NONE"},
            "repository": {"full_name": "acme/shop", "private": true},
            "sender": {"login": "maintainer", "type": "User"},
        });
        for (place, value) in edits {
            *event.pointer_mut(place).unwrap() = value.clone();
        }
        toml::from_str::<Settings>(settings).unwrap().ticket(serde_json::from_value(event).unwrap())
    }

    #[test]
    fn only_allowed_authors_and_labels_start_a_run() {
        let ticket = Ticket { name: "Acme/shop#7".into(), text: "Title\n\nOne\nTwo".into() };
        assert_eq!(verdict(&[]), Ok(ticket));
        let from = |login: &str| ("/sender/login", json!(login));
        let (opened, bot) = (("/action", json!("opened")), ("/sender/type", json!("Bot")));
        for starts in [
            vec![opened.clone(), from("staff")],
            vec![from("visitor"), ("/issue/author_association", json!("MEMBER"))],
            vec![bot.clone(), from("ci[bot]")],
            vec![("/issue/body", Value::Null), ("/issue/user", Value::Null)],
        ] {
            assert!(verdict(&starts).is_ok(), "{starts:?}");
        }
        for ignored in [
            vec![opened, from("visitor")],
            vec![from("visitor")],
            vec![bot],
            vec![("/label/name", json!("bug")), from("staff")],
            vec![("/action", json!("unlabeled")), from("staff")],
            vec![("/action", json!("edited")), from("staff")],
            vec![("/repository/private", json!(false))],
            vec![("/repository/full_name", json!("acme/other"))],
        ] {
            assert!(matches!(verdict(&ignored), Err(Unwanted::Ignored(_))), "{ignored:?}");
        }
    }
}
