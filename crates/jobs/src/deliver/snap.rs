//! SNAP, the one line of JSON that a role is dispatched with and hands back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Refusal;

pub const MOST_BYTES: usize = 10_485_760;
const MOST_V1_CHARACTERS: usize = 4096;
const PHASES: [&str; 4] = ["spec", "plan", "impl", "rev"];
const GATES: [&str; 5] =
    ["boundary_routed", "define_approved", "build_executed", "verify_pass", "ship_released"];

/// The most entries of a list, and the most characters of each.
#[derive(Clone, Copy)]
pub struct Cap(pub usize, pub usize);

pub const NEXT: Cap = Cap(3, 200);
pub const FILES: Cap = Cap(20, 300);
pub const DECISIONS: Cap = Cap(10, 300);
pub const CONSTRAINTS: Cap = Cap(5, 200);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Spec,
    Plan,
    Code,
    Audit,
    Qa,
}

/// What a role is in an envelope.
pub struct Post {
    pub name: &'static str,
    pub phase: &'static str,
    pub toolkit: &'static str,
    pub receives: &'static str,
    pub hands_back: &'static str,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::Spec, Self::Plan, Self::Code, Self::Audit, Self::Qa];

    pub fn post(self) -> Post {
        let [routed, approved, built, verified, _] = GATES;
        let (name, phase, toolkit, receives, hands_back) = match self {
            Self::Spec => ("spec", "spec", "RW", routed, routed),
            Self::Plan => ("plan", "plan", "RW", routed, routed),
            Self::Code => ("code", "impl", "RW", approved, built),
            Self::Audit => ("audit", "rev", "R", built, built),
            Self::Qa => ("qa", "rev", "X", built, verified),
        };
        Post { name, phase, toolkit, receives, hands_back }
    }
}

impl Cap {
    /// Trims, drops blanks and repeats, keeps the latest, and shortens each to fit.
    pub fn fit<'a>(self, entries: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        for entry in entries {
            let whole = entry.replace('\u{fffd}', "?");
            let mut entry: String = whole.trim().chars().take(self.1).collect();
            while length(&entry) > self.1 {
                entry.pop();
            }
            if !entry.is_empty() && !kept.contains(&entry) {
                kept.push(entry);
            }
        }
        kept.split_off(kept.len().saturating_sub(self.0))
    }

    pub fn holds(self, entries: &[String]) -> bool {
        entries.len() <= self.0 && entries.iter().all(|entry| length(entry) <= self.1)
    }
}

/// As the format counts it: in UTF-16, after JSON's escapes.
fn length(text: &str) -> usize {
    Value::from(text).to_string().encode_utf16().count() - 2
}

/// Gives the envelope's version. With `to`, it must also carry the gate that this role receives.
pub fn validate(text: &str, to: Option<Role>) -> Result<u64, Refusal> {
    let hint = "docs/deliver.md lists the fields of an envelope";
    let invalid = |reason: String| Refusal::new("SNAP_ERROR", reason, hint);
    let line = text.trim();
    let snap = parse(line).map_err(invalid)?;
    let version = match snap.get("v").map(Value::as_u64) {
        None => return Err(invalid("missing: v".to_owned())),
        Some(Some(version @ 1..=3)) => version,
        Some(Some(version @ 4..)) => {
            let reason = format!("it is version {version}, and kapell reads 1 to 3");
            return Err(Refusal::new("SNAP_UNKNOWN_VERSION", reason, hint));
        }
        Some(_) => return Err(invalid("v must be 1, 2 or 3".to_owned())),
    };
    if version == 1 && line.encode_utf16().count() > MOST_V1_CHARACTERS {
        return Err(invalid("payload exceeds cap".to_owned()));
    }
    check(&snap, version).map_err(invalid)?;
    let Some(Post { name, receives, .. }) = to.map(Role::post) else { return Ok(version) };
    let reason = match snap["ops"]["gate"].as_str() {
        Some(gate) if gate == receives => return Ok(version),
        Some(gate) => format!("{name} receives {receives}, and this carries {gate}"),
        None => format!("{name} receives {receives}, and version {version} carries no gate"),
    };
    Err(Refusal::new("SNAP_GATE_MISMATCH", reason, hint))
}

fn parse(line: &str) -> Result<Map<String, Value>, String> {
    match line {
        "" => Err("the file is empty".to_owned()),
        _ if line.len() > MOST_BYTES => Err("payload exceeds cap".to_owned()),
        _ if line.contains('\u{fffd}') => Err("it is not UTF-8, or holds U+FFFD".to_owned()),
        _ if line.contains(['\n', '\r']) => Err("it has several lines, and must be one".to_owned()),
        _ => serde_json::from_str(line).map_err(|error| format!("malformed JSON: {error}")),
    }
}

fn check(snap: &Map<String, Value>, version: u64) -> Result<(), String> {
    let since = |first, keys: &'static [&'static str]| if version >= first { keys } else { &[] };
    keys("", snap, &["v", "sys", "ops", "mem"], since(2, &["pr"]))?;
    let block = |name: &str, required: &[&str], optional| {
        let block = snap[name].as_object().ok_or(format!("{name} must be an object"))?;
        keys(&format!("{name}."), block, required, optional)
    };
    block("sys", &[&["ph", "c", "s"], since(3, &["role", "tk"])].concat(), &[])?;
    block("ops", &[&["n", "f"], since(3, &["gate"])].concat(), since(3, &["scope"]))?;
    block("mem", &["d", "x"], since(3, &["p"]))?;

    let field = |key: &str| key.split_once('.').and_then(|(block, name)| snap[block].get(name));
    let must = |key: &str, what: &str, holds: &dyn Fn(&str) -> bool| match field(key) {
        Some(value) if !value.as_str().is_some_and(holds) => Err(format!("{key} must be {what}")),
        _ => Ok(()),
    };
    let one_of = |key, words: &[&str]| {
        must(key, &format!("one of {}", words.join(", ")), &|word| words.contains(&word))
    };
    one_of("sys.ph", &PHASES)?;
    one_of("sys.role", &Role::ALL.map(|role| role.post().name))?;
    one_of("sys.tk", &["R", "RW", "X"])?;
    one_of("ops.gate", &GATES)?;
    must("sys.c", "7 to 64 lower-case hex digits", &|commit| {
        (7..=64).contains(&commit.len()) && commit.chars().all(|it| "0123456789abcdef".contains(it))
    })?;
    must("sys.s", "letters, digits, `.`, `_` and `-`", &|slug| {
        !slug.is_empty() && slug.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
    })?;

    let list = |key: &str, cap: Cap| {
        let entries = field(key).map_or(Ok(Vec::new()), Vec::<String>::deserialize);
        let entries = entries.ok().filter(|all| all.iter().all(|it| !it.trim().is_empty()));
        let entries =
            entries.ok_or(format!("{key} must be a list of strings that are not blank"))?;
        let excess = || format!("{key} exceeds cap: {} entries of {} characters", cap.0, cap.1);
        cap.holds(&entries).then_some(entries).ok_or_else(excess)
    };
    for (key, cap) in [("ops.n", NEXT), ("mem.d", DECISIONS), ("mem.x", CONSTRAINTS)] {
        list(key, cap)?;
    }
    let is_marked = |entry: &String| {
        let parts = entry.rsplit_once(':').filter(|_| !entry.contains('\\'));
        parts.is_some_and(|(path, mark)| !path.is_empty() && matches!(mark, "C" | "M" | "D"))
    };
    if let Some(entry) = list("ops.f", FILES)?.iter().find(|entry| !is_marked(entry)) {
        return Err(format!(
            "ops.f has {entry:?}; write PATH:C, PATH:M or PATH:D, with no backslash"
        ));
    }
    if list("ops.scope", FILES)?.is_empty() && snap["sys"]["tk"] == "RW" {
        return Err("missing: ops.scope".to_owned());
    }
    if field("mem.p").is_some_and(|value| !value.is_object()) {
        return Err("mem.p must be an object".to_owned());
    }
    if snap.get("pr").is_some_and(|value| !value.is_string()) {
        return Err("pr must be a string".to_owned());
    }
    Ok(())
}

fn keys(
    block: &str,
    fields: &Map<String, Value>,
    required: &[&str],
    optional: &[&str],
) -> Result<(), String> {
    if let Some(key) = required.iter().find(|key| !fields.contains_key(**key)) {
        return Err(format!("missing: {block}{key}"));
    }
    let is_known = |key: &&String| required.iter().chain(optional).any(|known| known == *key);
    let stranger = fields.keys().find(|key| !is_known(key));
    stranger.map_or(Ok(()), |key| Err(format!("unexpected key: {block}{key}")))
}
