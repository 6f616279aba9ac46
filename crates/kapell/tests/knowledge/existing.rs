//! A workspace that repo-orchestrator wrote, and that people have edited since.

use kapell_testkit::Scratch;
use serde_json::json;

use crate::{BILLING, REGISTRY, context, entry, route, scratch};

const CONTEXT: &str = "\u{feff}---\r\nname: my-billing\r\npath: ./My_Billing\r\n\
    owns: [dunning, 2fa]   # agreed with finance\r\nendpoints: [GET /invoices/:id]\r\nemits:\r\n\
    apiVersion: 1.10\r\nowner:\r\n  team: \"\"\r\nerrorContracts:\r\n  codes: [402, 409 duplicate]\r\n  \
    idempotent: null\r\n# userEdited: false\r\n---\r\n\r\n# my-billing\r\n";

fn existing() -> Scratch {
    let scratch = scratch();
    scratch.repo("My_Billing", &[("server.js", BILLING)]);
    scratch.write(context("my-billing"), CONTEXT);
    let entry = json!({
        "name": "my-billing", "path": "./My_Billing", "agentType": "repo-my-billing",
        "agentFile": ".claude/agents/repo-my-billing.md", "contextFile": context("my-billing"),
        "languages": [], "frameworks": [], "owns": ["dunning"], "endpoints": [], "emits": [],
        "consumes": [], "dependsOn": [], "providesTo": [], "owner": { "oncall": "only here" },
        "fingerprint": format!("sha256:{}", "0".repeat(64)),
        "lastIndexed": "2020-01-02T03:04:05.678Z", "userEdited": true,
    });
    scratch.write(
        REGISTRY,
        json!({ "version": 1, "generatedAt": "2020-01-02T03:04:05Z", "repos": [entry] })
            .to_string(),
    );
    scratch
}

#[test]
fn it_opens_as_it_is() {
    let scratch = existing();
    assert_eq!(route(&scratch, "dunning")["candidates"][0]["repo"], "my-billing");
    scratch.kapell(&["status"]).exits(0).prints("2020-01-02").prints("[stale]");
    assert_eq!(scratch.read(context("my-billing")), CONTEXT);
}

#[test]
fn sync_keeps_what_is_in_either_file() {
    let scratch = existing();
    scratch.kapell(&["sync"]).exits(0).prints("my-billing: updated");
    let entry = entry(&scratch, "my-billing");
    assert_eq!(entry["owns"], json!(["dunning", "2fa"]));
    assert_eq!(entry["endpoints"], json!(["GET /invoices/:id"]));
    assert_eq!(entry["apiVersion"], "1.10");
    assert_eq!(entry["owner"], json!({ "oncall": "only here" }));
    assert_eq!(entry["errorContracts"], json!({ "codes": ["402", "409 duplicate"] }));
    let text = scratch.read(context("my-billing"));
    assert!(
        text.contains("owns: [dunning, 2fa]   # agreed with finance\r\n")
            && text.contains("only here\r\n")
    );
}
