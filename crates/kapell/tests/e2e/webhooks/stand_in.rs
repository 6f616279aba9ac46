//! The comment APIs of GitHub and Jira, and a plain receiver, on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

pub const TOKEN: &str = "dummy-token";
/// `bot@acme.test:dummy-token`.
const JIRA_LOGIN: &str = "Basic Ym90QGFjbWUudGVzdDpkdW1teS10b2tlbg==";
/// Jira may give fewer than were asked for.
const JIRA_PAGE: usize = 50;

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<Tracker>>,
}

#[derive(Default)]
pub struct Tracker {
    /// Each with its ticket. A comment's id is its position.
    pub comments: Vec<(String, Value)>,
    pub replies: Vec<(HeaderMap, String)>,
    pub requests: usize,
    /// Requests get no answer while this holds.
    pub is_stalled: bool,
    /// This many new comments are stored, and then answered with an error.
    pub lost_answers: usize,
}

impl StandIn {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let state = Arc::<Mutex<Tracker>>::default();
        let routes = Router::new().fallback(answer).with_state(state.clone());
        std::thread::spawn(move || {
            listener.set_nonblocking(true)?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
            })
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, Tracker> {
        self.state.lock().expect("the stand-in is sound")
    }

    pub fn comments_on(&self, ticket: &str) -> Vec<String> {
        self.state().on(ticket).map(|(_, body)| body.to_owned()).collect()
    }
}

impl Tracker {
    fn on(&self, ticket: &str) -> impl Iterator<Item = (usize, &str)> {
        let own = self.comments.iter().enumerate().filter(move |(_, (on, _))| on == ticket);
        own.map(|(id, (_, comment))| (id, comment["body"].as_str().unwrap_or_default()))
    }
}

async fn answer(
    State(state): State<Arc<Mutex<Tracker>>>,
    Query(query): Query<HashMap<String, usize>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: String,
) -> (StatusCode, Json<Value>) {
    let tracker = || state.lock().expect("the stand-in is sound");
    tracker().requests += 1;
    while tracker().is_stalled {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let mut tracker = tracker();
    let path: Vec<&str> = uri.path().split('/').skip(1).collect();
    let login = headers.get("authorization").and_then(|value| value.to_str().ok());
    let is_known = match path[0] {
        "repos" => login == Some(&format!("Bearer {TOKEN}")) && headers.contains_key("user-agent"),
        "rest" => login == Some(JIRA_LOGIN),
        _ => login.is_none(),
    };
    let comment = serde_json::from_str::<Value>(&body).unwrap_or_default();
    let (status, answer) = match (method.as_str(), &path[..]) {
        _ if !is_known => (StatusCode::UNAUTHORIZED, json!({"message": "Bad credentials"})),
        ("GET", ["repos", "acme", "shop", "issues", ticket, "comments"]) => {
            let size = query.get("per_page").map_or(30, |size| (*size).min(100));
            let page =
                tracker.on(ticket).skip(size * (query.get("page").unwrap_or(&1) - 1)).take(size);
            (StatusCode::OK, page.map(|(id, body)| json!({"id": id, "body": body})).collect())
        }
        ("GET", ["rest", "api", "2", "issue", ticket, "comment"]) => {
            let page = tracker.on(ticket).skip(*query.get("startAt").unwrap_or(&0)).take(JIRA_PAGE);
            let page: Value =
                page.map(|(id, body)| json!({"id": id.to_string(), "body": body})).collect();
            (StatusCode::OK, json!({"total": tracker.on(ticket).count(), "comments": page}))
        }
        (
            "POST",
            ["repos", "acme", "shop", "issues", ticket, "comments"]
            | ["rest", "api", "2", "issue", ticket, "comment"],
        ) => {
            tracker.comments.push(((*ticket).to_owned(), comment));
            let is_lost = tracker.lost_answers > 0;
            tracker.lost_answers -= usize::from(is_lost);
            (if is_lost { StatusCode::BAD_GATEWAY } else { StatusCode::CREATED }, json!({}))
        }
        ("PATCH", ["repos", "acme", "shop", "issues", "comments", id])
        | ("PUT", ["rest", "api", "2", "issue", _, "comment", id]) => {
            tracker.comments[id.parse::<usize>().expect("a comment's id")].1 = comment;
            (StatusCode::OK, json!({}))
        }
        ("POST", ["replies"]) => {
            tracker.replies.push((headers, body));
            (StatusCode::OK, json!({}))
        }
        _ => (StatusCode::NOT_FOUND, json!({"message": "Not Found"})),
    };
    (status, Json(answer))
}
