//! The lines that the examples of rules are held against.

use std::collections::BTreeSet;

use super::{System, calls, routes};
use crate::contracts::facts::{RepoFacts, Role};

/// What one repository gives on its own, a line each.
pub fn findings(repo: &RepoFacts) -> BTreeSet<String> {
    let system = System::new(std::slice::from_ref(repo));
    let mut lines: BTreeSet<String> =
        routes::served(&system).iter().map(|served| format!("route {}", served.route)).collect();
    lines.extend(calls::requests(&system).iter().map(|request| {
        format!("call {} {}", request.method.unwrap_or("ANY"), request.urls[0].shown())
    }));
    let is_listed = |role| {
        !matches!(
            role,
            Role::Route
                | Role::Mount
                | Role::Remount
                | Role::Prefix
                | Role::ClassPrefix
                | Role::Call
                | Role::Pass
        )
    };
    for found in system.sites(is_listed) {
        let role = serde_json::to_value(found.site.role).unwrap_or_default();
        let names = system.evaluator(found).texts(&found.site.name);
        lines.extend(
            names
                .iter()
                .map(|name| format!("{} {}", role.as_str().unwrap_or_default(), name.shown())),
        );
    }
    lines
}
