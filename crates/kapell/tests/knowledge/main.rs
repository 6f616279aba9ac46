//! `route`, `init`, `sync`, `edit`, `graph` and `status`, through the binary.

#![allow(clippy::unwrap_used)]

mod cache;
mod discovery;
mod edit;
mod existing;
mod route;
mod sync;

use kapell_testkit::Scratch;
use serde_json::Value;

const ORDERS: &str = r#"from flask import Flask
app = Flask(__name__)

@app.route("/orders", methods=["POST"])
def place_order():
    if not basket():
        raise ValueError("an order needs at least one item")
    return reserve_stock()
"#;

const BILLING: &str = r#"const express = require("express");
const app = express();

app.get("/invoices/:id", (req, res) => {
  const vat = roundVat(req.params.id);
  if (!vat) throw new Error(`Ledger ${req.params.id} is closed for the period`);
  res.json({ vat });
});
"#;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

/// Two clones side by side.
fn shop() -> Scratch {
    let scratch = scratch();
    scratch.repo("orders", &[("shop/app.py", ORDERS), ("requirements.txt", "flask\n")]);
    let manifest = r#"{"dependencies": {"express": "5"}}"#;
    scratch.repo("billing", &[("src/server.js", BILLING), ("package.json", manifest)]);
    scratch
}

fn initialised() -> Scratch {
    let scratch = shop();
    scratch.kapell(&["init", "--yes"]).exits(0);
    scratch
}

fn route(scratch: &Scratch, ticket: &str) -> Value {
    scratch.kapell_with_stdin(&["route", "--json", "-"], ticket).exits(0).json()
}

/// The first lead of the first candidate, as `repo/path:line`, or nothing.
fn lead(scratch: &Scratch, ticket: &str) -> String {
    let routing = route(scratch, ticket);
    let (first, file) = (&routing["candidates"][0], &routing["candidates"][0]["files"][0]);
    match (first["repo"].as_str(), file["path"].as_str()) {
        (Some(repo), Some(path)) => format!("{repo}/{path}:{}", file["line"]),
        _ => String::new(),
    }
}

fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

const REGISTRY: &str = ".repo-orchestrator/registry.json";

fn entry(scratch: &Scratch, name: &str) -> Value {
    let registry: Value = serde_json::from_str(&scratch.read(REGISTRY)).unwrap();
    let mut entries = registry["repos"].as_array().unwrap().iter();
    entries.find(|entry| entry["name"] == name).cloned().unwrap_or_default()
}

fn context(name: &str) -> String {
    format!(".repo-orchestrator/context/{name}.md")
}
