//! What keeps webhooks from starting. Every address here is one that nothing is sent to.

use crate::scratch;

const GITHUB: &str = "[github]\napi = 'http://127.0.0.1:9'\nrepos = ['acme/shop']\n";
const SERVE: [&str; 5] = ["serve", "--port", "0", "--webhooks", "hooks.toml"];

#[test]
fn settings_that_are_unsafe_or_wrong_are_refused() {
    let mut scratch = scratch();
    scratch.kapell(&SERVE).exits(2).says("cannot use hooks.toml");
    scratch.set_var("KAPELL_GITHUB_TOKEN", "dummy");
    scratch.set_var("KAPELL_PLAIN_SECRET", "short");
    let labelled = format!("{GITHUB}labels = ['triage']");
    for (file, fault) in [
        ("", "it sets up no webhook"),
        (GITHUB, "has neither `authors` nor `labels`"),
        (&labelled, "KAPELL_GITHUB_SECRET is not set"),
        (&labelled.replace("api = ", "# "), "missing field `api`"),
        (&labelled.replace("127.0.0.1:9", "github.invalid"), "is not an https address"),
        (&labelled.replace("acme/shop", "shop"), "OWNER/NAME"),
        (&labelled.replace("labels", "label"), "unknown field `label`"),
        ("[plain]", "KAPELL_PLAIN_SECRET has fewer than 16 characters"),
        ("jobs = 0\n[plain]", "`jobs` must be from 1 to 32"),
        ("no_sandbox = true\n[plain]", "unknown field `no_sandbox`"),
    ] {
        scratch.write("hooks.toml", file);
        scratch.kapell(&SERVE).exits(2).says(fault);
    }
}

#[test]
fn a_weaker_sandbox_is_not_enough() {
    let mut scratch = scratch();
    scratch.set_var("KAPELL_PLAIN_SECRET", "a secret of some length");
    scratch.set_var("KAPELL_SANDBOX", "landlock");
    scratch.write("hooks.toml", "\u{feff}listen = '127.0.0.1:0'\r\nagents = false\r\n[plain]\r\n");
    scratch.kapell(&SERVE).exits(2).says("they need the full sandbox");
}
