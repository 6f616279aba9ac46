//! `check FILE --to ROLE`.

use serde_json::{Value, json};

use crate::project;

fn envelope() -> Value {
    json!({"v": 3, "sys": {"ph": "impl", "c": "0000000", "s": "PROJ-42", "role": "code", "tk": "RW"},
        "ops": {"n": [], "f": ["a.js:M"], "scope": ["a.js"], "gate": "define_approved"},
        "mem": {"d": [], "x": []}})
}

#[test]
fn an_envelope_must_carry_the_gate_that_its_role_receives() {
    let scratch = project();
    scratch.write("e.json", format!("\u{feff}{}\r\n", envelope()));
    scratch.kapell(&["check", "e.json"]).exits(0).prints("valid SNAP v3");
    scratch.kapell(&["check", "e.json", "--to", "code"]).exits(0);
    scratch.kapell(&["check", "e.json", "--to", "qa"]).exits(2).says("SNAP_GATE_MISMATCH");
    scratch.kapell(&["check", "e.json", "--to", "cod"]).exits(2).says("`code`");
    scratch.kapell(&["check", "none.json", "--to", "code"]).exits(2).says("cannot read");
    let old = r#"{"v":1,"sys":{"ph":"spec","c":"abcdef0","s":"a"},"ops":{"n":[],"f":[]},"mem":{"d":[],"x":[]}}"#;
    scratch.write("e.json", old);
    scratch.kapell(&["check", "e.json"]).exits(0).prints("v1");
    let refused = scratch.kapell(&["check", "e.json", "--to", "spec", "--json"]).exits(2).json();
    assert_eq!(refused["code"], "SNAP_GATE_MISMATCH");
}

#[test]
fn each_rule_of_the_format_is_kept() {
    let scratch = project();
    let check = |text: String| {
        scratch.write("e.json", text);
        scratch.kapell(&["check", "e.json", "--to", "code"])
    };
    let with = |key: &str, value: Value| {
        let mut envelope = envelope();
        *key.split('.').fold(&mut envelope, |part, name| &mut part[name]) = value;
        envelope.to_string()
    };
    check(with("ops.n", json!(["\"".repeat(100)]))).exits(0);
    for (key, value, reason) in [
        ("v", json!(4), "SNAP_UNKNOWN_VERSION"),
        ("v", json!("3"), "v must be"),
        ("v", json!(2), "unexpected key: sys.role"),
        ("more", json!(1), "unexpected key: more"),
        ("sys", json!([]), "sys must be an object"),
        ("mem", json!({"d": []}), "missing: mem.x"),
        ("sys.c", json!("ABCDEF0"), "sys.c must be"),
        ("sys.s", json!("a b"), "sys.s must be"),
        ("sys.role", json!("ship"), "sys.role must be"),
        ("ops.gate", json!(null), "ops.gate must be"),
        ("ops.scope", json!([]), "missing: ops.scope"),
        ("ops.scope", json!(vec!["a"; 21]), "ops.scope exceeds cap"),
        ("ops.n", json!(["\"".repeat(101)]), "ops.n exceeds cap"),
        ("ops.f", json!(["a\\b:M"]), "no backslash"),
        ("mem.d", json!([" "]), "not blank"),
        ("mem.p", json!([]), "mem.p must be"),
        ("pr", json!("\u{fffd}"), "U+FFFD"),
    ] {
        check(with(key, value)).exits(2).says("SNAP_").says(reason);
    }
    check(format!("{:#}", envelope())).exits(2).says("several lines");
    check("{".to_owned()).exits(2).says("SNAP_ERROR: malformed JSON");
}
