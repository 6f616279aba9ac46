//! Seatbelt, the sandbox of macOS. The profile is tested as text; it has never run on a Mac.

use std::path::Path;

use crate::view::{Access, View};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The keychain, the pasteboard and Launch Services are Mach services that this leaves closed.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;

const OPEN_NETWORK: &str = r#"(allow network-outbound (remote ip "*:*"))
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
"#;

/// Of the rules that match, the last wins, and the view lists a folder before its contents.
pub fn profile(view: &View, open_network: bool, local_ports: &[u16]) -> String {
    let mut text = BASE.to_owned();
    for (path, access) in view.changes() {
        let (allowed, denied) = match access {
            Access::Hidden => ("file-read-metadata", "file-read* file-write* network-outbound"),
            Access::Read => ("file-read* file-map-executable", "file-write* network-outbound"),
            Access::Write => ("file* network-bind network-inbound network-outbound", ""),
        };
        let path = quoted(path);
        if !denied.is_empty() {
            text += &format!("(deny {denied} (subpath {path}))\n");
        }
        text += &format!("(allow {allowed} (subpath {path}))\n");
    }
    if open_network {
        text += OPEN_NETWORK;
    }
    for port in local_ports {
        text += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    text
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(rules: &[(&str, Access)]) -> View {
        let rules = rules.iter().map(|(path, access)| (path.into(), *access)).collect();
        View { rules, ..View::default() }
    }

    #[test]
    fn inner_rules_follow_outer_ones() {
        let rules = [
            ("/usr/app/.git/objects", Access::Read),
            ("/usr/app", Access::Hidden),
            ("/usr", Access::Read),
        ];
        let text = profile(&view(&rules), false, &[]);
        let at = |rule: &str| text.find(rule).expect(rule);
        let hidden = at(r#"(deny file-read* file-write* network-outbound (subpath "/usr/app"))"#);
        assert!(at(r#"file-map-executable (subpath "/usr"))"#) < hidden);
        assert!(hidden < at(r#"file-map-executable (subpath "/usr/app/.git/objects"))"#));
        assert!(text.starts_with("(version 1)\n(deny default)") && !text.contains("(remote"));
    }

    #[test]
    fn a_path_cannot_add_a_rule() {
        let text = profile(&view(&[(r#"/a\")) (allow default"#, Access::Write)]), false, &[]);
        assert!(text.ends_with("(subpath \"/a\\\\\\\")) (allow default\"))\n"), "{text}");
    }

    #[test]
    fn a_closed_network_opens_only_the_proxy() {
        let text = profile(&View::default(), false, &[4100]);
        assert_eq!(
            &text[BASE.len()..],
            "(allow network-outbound (remote tcp \"localhost:4100\"))\n"
        );
    }
}
