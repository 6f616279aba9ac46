//! `triage`, `deliberate` and `ask`, through the real Claude Code.

mod ask;
mod deliberate;
mod team;

use kapell_testkit::{Model, Reply, Request, Rule, Scratch};
use serde_json::{Value, json};

/// Matches `api` and `web` alike, and says nothing of `mobile`.
const TICKET: &str = "The loyalty balance is shown without its pennies";

const API: &str = "const express = require('express');
const app = express();
// The loyalty balance, in pennies.
app.get('/members/:id', (req, res) => res.json({ points: Math.round(total / 100) }));
";
const WEB: &str = "const axios = require('axios');
// The loyalty balance, in pennies.
const show = async (id) => (await axios.get(`http://api:3000/members/${id}`)).data.points;
";
const MOBILE: &str = "import requests

def member(id):
    return requests.get(f'http://api:3000/members/{id}').json()['points']
";

/// `web` and `mobile` call `api`.
fn system(model: &Model) -> Scratch {
    let scratch = crate::support::with_claude(model);
    let secret = ("deploy/password.txt", "correct-horse");
    let source = ("token.service.js", "exports.lifetime = 900;\n");
    scratch.repo("api", &[("server.js", API), secret, source]);
    scratch.repo("web", &[("page.js", WEB)]);
    scratch.repo("mobile", &[("client.py", MOBILE)]);
    scratch
}

fn is_for(repo: &str) -> String {
    format!("Your repository is \"{repo}\"")
}

/// One specialist's replies, in order.
fn specialist<const N: usize>(repo: &str, replies: [Reply; N]) -> Rule {
    Rule::new(replies).contains(is_for(repo))
}

fn requests_of(model: &Model, repo: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| request.text().contains(&is_for(repo))).collect()
}

/// A true citation in `repo`.
fn proof(repo: &str) -> Value {
    let (path, line, quote) = match repo {
        "api" => ("server.js", 4, "Math.round(total / 100)"),
        "web" => ("page.js", 3, ".data.points"),
        _ => ("client.py", 4, "['points']"),
    };
    json!([{"path": path, "line": line, "quote": quote}])
}

fn not_mine(repo: &str) -> Value {
    json!({"verdict": "NOT_RESPONSIBLE", "confidence": 90, "summary": "It shows what it is given.",
        "evidence": proof(repo)})
}

fn fix(repo: &str, what: &str) -> Value {
    json!({"verdict": "RESPONSIBLE", "confidence": 95, "summary": "The pennies are lost here.",
        "evidence": proof(repo), "baseline": "It rounds.",
        "changes": [{"what": what, "why": "It rounds.", "files": [proof(repo)[0]["path"]],
            "evidence": proof(repo)}],
        "rollout": {"rolling_safe": "yes", "blast_radius": "Members.",
            "roll_back_if": "balances jump", "roll_back_by": "Revert it."},
        "validation": ["npm test"]})
}

fn says(message: Value) -> Reply {
    Reply::structured(message)
}

fn reports(report: Value) -> Reply {
    says(json!({"report": report}))
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}
