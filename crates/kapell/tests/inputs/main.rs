//! What users bring: files however they were saved, sizes past each limit, damaged input, and escape codes.

mod escapes;
mod files;
mod fuzz;
mod limits;
mod servers;

use std::path::Path;

use kapell_testkit::Scratch;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

fn sample(name: &str) -> String {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/samples");
    std::fs::read_to_string(samples.join(name)).expect("the sample exists")
}

/// Each sample, and its place in a workspace of two services.
const PLACES: [(&str, &str); 23] = [
    ("flow.yaml", "flow.yaml"),
    ("prompt.md", "prompt.md"),
    ("stubs.yaml", "stubs.yaml"),
    ("read.yaml", "read.yaml"),
    ("role.md", ".claude/agents/taster.md"),
    ("skill.md", ".claude/skills/cook/SKILL.md"),
    ("chain.json", ".claude/skills/cook/config/chain_definition.json"),
    ("allowlist.json", "../home/.config/kapell/executable_skills.json"),
    ("protocol.md", "protocol.md"),
    ("session.json", "session.json"),
    ("settings.toml", "kapell.toml"),
    ("context.md", ".repo-orchestrator/context/orders.md"),
    ("registry.json", ".repo-orchestrator/registry.json"),
    ("backlog.md", "backlog.md"),
    ("spec.md", "spec.md"),
    ("plan.md", "plan.md"),
    ("envelope.json", "envelope.json"),
    ("orders.proto", "orders/orders.proto"),
    ("openapi.yaml", "orders/openapi.yaml"),
    ("manifest.json", "orders/package.json"),
    ("server.js.txt", "orders/server.js"),
    ("compose.yaml", "compose.yaml"),
    ("deployment.yaml", "web/deployment.yaml"),
];

fn workspace() -> Scratch {
    let scratch = scratch();
    furnish(&scratch);
    scratch
}

fn furnish(scratch: &Scratch) {
    for (name, place) in PLACES {
        match place.strip_prefix("../home/") {
            Some(place) => scratch.write(scratch.user_home.join(place), sample(name)),
            None => scratch.write(place, sample(name)),
        };
    }
    let manifest = r#"{"name": "web", "dependencies": {"@shop/orders": "1"}, "scripts": {"test": "node --test"}}"#;
    let calls = "fetch(`${process.env.ORDERS_URL}/orders/1`);\nfetch(`${process.env.STOCK_URL}/dishes/1`);\n";
    scratch.repo(".", &[("web/package.json", manifest), ("web/app.js", calls)]);
}
