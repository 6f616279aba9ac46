//! The routes of an OpenAPI or Swagger file.

use super::tree::Node;
use crate::contracts::facts::{Role, Site};
use crate::contracts::route::{method_in, split_url};
use crate::contracts::value::Value;

pub fn routes(file_name: &str, document: &Node) -> Vec<Site> {
    let server = document.items_at("servers").next().and_then(|server| server.text_at("url"));
    let (host, base) = split_url(server.unwrap_or_default());
    let base = document.text_at("basePath").unwrap_or(base);
    // A client may keep a copy of another service's file.
    let stem = file_name.split('.').next();
    let owners = [Some(host), document.text_at("host"), document.text_at("info.title"), stem];
    let owners =
        Value::any(owners.into_iter().flatten().filter(|name| !name.is_empty()).map(Value::text));
    let mut sites = Vec::new();
    for (path, operations) in document.entries_at("paths") {
        for (key, _) in operations.entries() {
            if let Some(method) = method_in(&key.text) {
                sites.push(Site {
                    method: Value::text(method),
                    base: Value::text(base),
                    target: owners.clone(),
                    ..Site::named(Role::DocumentedRoute, &path.text, key.line)
                });
            }
        }
    }
    sites
}
