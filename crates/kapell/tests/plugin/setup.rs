//! `setup`, with programs that only stand on the PATH. `e2e/plugin` installs into the real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use kapell_testkit::Scratch;
use serde_json::{Value, json};

use crate::system::{new_system, repository};

fn with_clients() -> (Scratch, PathBuf) {
    let scratch = new_system();
    for client in ["claude", "opencode"] {
        let file = scratch
            .write(scratch.top.join("bin").join(client), "#!/bin/sh\necho too old >&2\nexit 1\n");
        fs::set_permissions(file, Permissions::from_mode(0o755)).expect("it is there");
    }
    let settings = scratch.user_home.join(".claude/settings.json");
    (scratch, settings)
}

fn state(survey: &Value, name: &str) -> Value {
    survey["checks"]
        .as_array()
        .expect("it is there")
        .iter()
        .find(|row| row["name"] == name)
        .expect("it is there")["state"]
        .clone()
}

#[test]
fn without_a_terminal_it_offers_each_change_and_makes_none() {
    let (scratch, settings) = with_clients();
    scratch.kapell(&["setup"]).prints("2 repositories").prints("--apply CHANGE");
    let survey = scratch.kapell(&["setup", "--json"]).json();
    let offered: Vec<_> =
        survey["changes"].as_array().unwrap().iter().map(|offer| &offer["change"]).collect();
    assert_eq!(json!(offered), json!(["claude-plugin", "claude-tools", "opencode-plugin"]));
    assert_eq!([state(&survey, "git"), state(&survey, "knowledge")], ["ok", "optional"]);
    assert!(!settings.exists() && !scratch.user_home.join(".config/kapell").exists());
}

#[test]
fn a_folder_with_no_repository_fails() {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    assert_eq!(
        state(&scratch.kapell(&["setup", "--json"]).exits(1).json(), "workspace"),
        "missing"
    );
}

#[test]
fn settings_that_do_not_parse_are_never_replaced() {
    let (scratch, settings) = with_clients();
    let texts: [&[u8]; 6] = [
        b"{ \"model\": \"opus\", }",
        b"// mine\n{}",
        b"[]",
        b"{\"permissions\": 3}",
        b"{\"permissions\": {\"allow\": \"Bash\"}}",
        b"{\"model\": \"caf\xe9\"}",
    ];
    for text in texts {
        scratch.write(&settings, text);
        scratch.kapell(&["setup", "--yes"]).exits(1).prints("was left as it is");
        scratch.kapell(&["setup", "--apply", "claude-tools"]).exits(1).says("was left as it is");
        assert_eq!(fs::read(&settings).unwrap(), text);
    }
    scratch.write(&settings, "{}");
    scratch.write(".claude/settings.json", "{ broken");
    scratch
        .kapell(&["setup", "--yes"])
        .exits(1)
        .prints("work/.claude/settings.json was left as it is");
    assert_eq!(scratch.read(".claude/settings.json"), "{ broken");
}

#[test]
fn a_change_to_settings_keeps_the_rest_with_their_link_and_mode() {
    let (scratch, settings) = with_clients();
    let text = "\u{feff}{\r\n\t\"z\": 1,\r\n\t\"permissions\": {\"allow\": [\"Bash(ls)\"], \"deny\": [\"Read(.env)\"]}}\r\n";
    let real = scratch.write(scratch.user_home.join("dotfiles/claude.json"), text);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(settings.parent().unwrap()).unwrap();
    symlink(&real, &settings).unwrap();

    let survey = scratch.kapell(&["setup", "--apply", "claude-tools", "--json"]).json();
    assert_eq!(state(&survey, "claude-tools"), "ok");
    let once = scratch.read(&real);
    assert!(
        once.starts_with("\u{feff}{\r\n  \"z\": 1,")
            && once.contains("Read(.env)")
            && once.contains("Bash(ls)")
    );
    assert!(once.contains("mcp__plugin_kapell_kapell__route") && !once.contains("start_run"));
    assert!(
        settings.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640
    );
    scratch.kapell(&["setup", "--apply", "claude-tools"]);
    assert_eq!(scratch.read(&real), once);
}

#[test]
fn a_change_that_fails_does_not_hold_the_others_back() {
    let (scratch, _) = with_clients();
    let survey = scratch.kapell(&["setup", "--yes", "--json"]).exits(1).says("too old").json();
    let states =
        ["claude-plugin", "claude-tools", "opencode-plugin"].map(|name| state(&survey, name));
    assert_eq!(states, ["optional", "ok", "ok"]);

    // What another release unpacked is offered again.
    scratch
        .write(scratch.user_home.join(".config/kapell/marketplace/plugin/commands/fix.md"), "old");
    assert_eq!(state(&scratch.kapell(&["setup", "--json"]).json(), "opencode-plugin"), "optional");
    let own =
        scratch.write(scratch.user_home.join(".config/opencode/plugins/kapell.js"), "// mine");
    scratch.kapell(&["setup", "--apply", "opencode-plugin"]).exits(1).says("is not kapell's");
    assert_eq!(scratch.read(own), "// mine");
}

#[test]
fn verify_checks_what_init_wrote() {
    let scratch = new_system();
    scratch.kapell(&["setup", "--verify"]).exits(1).prints("kapell init");
    scratch.kapell(&["init", "--yes"]).exits(0);
    scratch.kapell(&["setup", "--verify"]).exits(0);
    fs::remove_file(scratch.dir.join(".claude/agents/repo-web.md")).unwrap();
    scratch.kapell(&["setup", "--verify"]).exits(1).prints("no specialist");
    scratch.write(".repo-orchestrator/registry.json", "{");
    scratch.kapell(&["setup", "--verify"]).exits(1).prints("damaged");
}

#[test]
fn the_plugins_version_is_the_binarys() {
    let manifest = fs::read(repository().join("plugin/.claude-plugin/plugin.json")).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&manifest).unwrap()["version"],
        env!("CARGO_PKG_VERSION")
    );
}
