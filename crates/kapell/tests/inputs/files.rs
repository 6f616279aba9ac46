//! Every format that kapell reads, as editors save it: the same result, or a message that names the cause.

use std::fs;

use kapell_testkit::{Ran, Scratch};

use crate::{PLACES, furnish, sample, scratch, workspace};

type Saving = (&'static str, fn(&str) -> Vec<u8>);

const HARMLESS: [Saving; 7] = [
    ("CRLF", |text| crlf(text).into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("a byte order mark", |text| format!("\u{feff}{text}").into()),
    ("UTF-16", |text| utf16(&crlf(text), u16::to_le_bytes)),
    ("big-endian UTF-16", |text| utf16(text, u16::to_be_bytes)),
    ("no last line end", |text| text.trim_end().into()),
    ("blank lines at the end", |text| format!("{text}\n\n").into()),
];

fn crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).expect("a Latin-1 letter")).collect()
}

/// What becomes of a file in Latin-1.
#[derive(Clone, Copy, PartialEq)]
enum Latin1 {
    Refused,
    /// It belongs to another program, and what kapell wants of it is ASCII.
    Same,
}

struct Format {
    sample: &'static str,
    command: &'static str,
    /// The part of the command's JSON that is compared.
    pointer: &'static str,
    /// It shows that the file was understood.
    gives: &'static str,
    latin1: Latin1,
}

const fn own(
    sample: &'static str,
    command: &'static str,
    pointer: &'static str,
    gives: &'static str,
) -> Format {
    Format { sample, command, pointer, gives, latin1: Latin1::Refused }
}

const fn source(sample: &'static str, gives: &'static str) -> Format {
    Format { sample, command: "map", pointer: "", gives, latin1: Latin1::Same }
}

const RUN: &str = "run flow.yaml --stubs stubs.yaml";

impl Format {
    fn run(&self, scratch: &Scratch) -> Ran {
        scratch.kapell(&self.command.split(' ').chain(["--json"]).collect::<Vec<_>>())
    }

    fn holds(&self, scratch: &Scratch, place: &str) {
        let text = sample(self.sample);
        let result = |how: &str, bytes: Vec<u8>| {
            scratch.write(place, bytes);
            let ran = self.run(scratch);
            assert_eq!(ran.code, Some(0), "{place} with {how}: {ran:?}");
            let part = ran.json().pointer(self.pointer).map(ToString::to_string);
            // A prompt's own last lines are part of it.
            part.unwrap_or_default().replace("\\n\\n\\n\"", "\\n\"")
        };
        let clean = result("nothing", text.clone().into());
        assert!(clean.contains(self.gives), "{place} gives {clean}");
        for (how, save) in HARMLESS {
            assert_eq!(result(how, save(&text)), clean, "{place} with {how}");
        }
        if self.latin1 == Latin1::Same {
            assert_eq!(result("Latin-1", latin1(&text)), clean, "{place} in Latin-1");
        } else {
            scratch.write(place, latin1(&text));
            let line = text.lines().position(|line| !line.is_ascii()).expect("an accent") + 1;
            let said = format!("{:?}", self.run(scratch));
            let name = place.rsplit('/').next().unwrap_or(place);
            let cause = format!("line {line} is not UTF-8");
            assert!(said.contains(&cause) && said.contains(name), "{place} in Latin-1: {said}");
        }
        scratch.write(place, text);
    }
}

fn all_hold(formats: &[Format]) {
    let scratch = workspace();
    for format in formats {
        let (_, place) = PLACES.iter().find(|(name, _)| *name == format.sample).expect("a place");
        format.holds(&scratch, place);
    }
}

#[test]
fn workflows_and_their_files() {
    all_hold(&[
        own("flow.yaml", RUN, "/result", "Café serves\\ncrème and soup"),
        own("prompt.md", RUN, "/report", "# Menu à la carte\\n\\n- Café 0\\n"),
        own("stubs.yaml", RUN, "/result", "crème and soup"),
        // The workflow knows it by the name in its front matter.
        own("role.md", "check flow.yaml", "", "\"ok\":true"),
        own("protocol.md", "check protocol.md", "", "\"steps\":3"),
    ]);
}

#[test]
fn skills_chains_and_sessions() {
    all_hold(&[
        own("skill.md", "skills list", "", "Cooks a crème brûlée."),
        own("chain.json", "chain cook x --dry-run", "/phases", "Stir the crème"),
        own("allowlist.json", "skills list", "", "\"allowed\":true"),
        own(
            "session.json",
            "tasks dispatch --dry-run --session session.json",
            "/inputs/tasks",
            "Cook the crème.",
        ),
    ]);
}

#[test]
fn documents() {
    all_hold(&[
        own(
            "backlog.md",
            "deliver CAF-1 --dry-run",
            "/inputs/item",
            "crème\\n\\nWarm.\\n\\n- With a spoon\"",
        ),
        own(
            "spec.md",
            "run read.yaml --input kind=spec",
            "/result",
            r##""gaps":[],"files":[],"title":"# Crème""##,
        ),
        own(
            "plan.md",
            "run read.yaml --input kind=plan",
            "/result",
            r#"[],"files":[["orders/server.js","orders/crème.js"],["orders/test.js"]]"#,
        ),
        own("envelope.json", "check envelope.json", "", "\"version\":3"),
    ]);
}

#[test]
fn workspace_files() {
    all_hold(&[
        own("context.md", "route crème", "/candidates", "it owns \\\"crème\\\""),
        own("registry.json", "status", "/repos", "2027-01-04T12:00:00Z"),
    ]);
    own("discovery.json", "map", "/repos", "crèmerie")
        .holds(&workspace(), ".repo-orchestrator/config.json");
}

#[test]
fn settings() {
    for place in ["kapell.toml", "../home/.config/kapell/config.toml"] {
        let scratch = workspace();
        fs::remove_file(scratch.dir.join("kapell.toml")).expect("it is there");
        own("settings.toml", "chain cook x --dry-run", "/budget", "5").holds(&scratch, place);
    }
}

#[test]
fn source_files() {
    all_hold(&[
        source("orders.proto", "Kitchen/Cook"),
        source("openapi.yaml", "GET /dishes/{id}"),
        source("manifest.json", r#""name":"@shop/orders","path":"package.json","line":2"#),
        source("server.js.txt", r#""GET /orders/{id}","path":"server.js","line":3"#),
        source("compose.yaml", r#""path":"compose.yaml","line":8"#),
        source("deployment.yaml", r#""path":"deployment.yaml","line":14"#),
    ]);
}

#[test]
fn tickets() {
    let (scratch, ticket) = (workspace(), sample("ticket.txt"));
    own("ticket.txt", "deliver ticket.txt --dry-run", "/inputs/work", "The crème is missing")
        .holds(&scratch, "ticket.txt");
    let route = |bytes| scratch.kapell_with_stdin(&["route", "-"], bytes);
    let clean = route(ticket.clone().into_bytes()).prints("passes through server.js:4").stdout;
    for (how, save) in HARMLESS {
        assert_eq!(route(save(&ticket)).stdout, clean, "{how}");
    }
    route(latin1(&ticket)).exits(0).says("Line 1 of standard input is not UTF-8");
    let rotated = route([b"\0\0", ticket.as_bytes()].concat()).exits(0);
    assert_eq!(rotated.stdout, clean);
    let script = "printf %s \"$1\" | kapell route /dev/fd/0";
    let piped = scratch.shell(script).args(["sh", &ticket]).output().unwrap();
    assert_eq!(kapell_testkit::Ran::from(piped).exits(0).stdout, clean);
    scratch.kapell(&["route", "mistyped.log"]).exits(2).says("there is no file mistyped.log");
    scratch.kapell(&["route", "The server is wrong in README.md"]).exits(0);
}

#[test]
fn tabs_indent_json_and_markdown_and_are_named_in_yaml() {
    let scratch = workspace();
    let with_tabs = |name: &str, indent: &str| {
        let tabbed = sample(name).replace(&format!("\n{indent}"), "\n\t");
        scratch.write(name, tabbed);
        scratch.kapell(&["check", name])
    };
    with_tabs("session.json", "  ").exits(0).prints("Tasks: 2");
    with_tabs("protocol.md", "   ").exits(0).prints("Steps: 3");
    let refused = with_tabs("flow.yaml", "  ").exits(2);
    assert!(format!("{refused:?}").contains("tab"), "{refused:?}");
}

#[test]
fn text_pasted_from_a_web_page() {
    let scratch = workspace();
    let unbroken = |name: &str, mark: &str| {
        sample(name).replace(&format!("{mark} "), &format!("{mark}\u{a0}"))
    };
    let check = |name: &str, text: String, cause: &str| {
        scratch.write(name, text);
        let refused = format!("{:?}", scratch.kapell(&["check", name]).exits(2));
        assert!(refused.contains(cause), "{refused}");
    };
    check("flow.yaml", unbroken("flow.yaml", ":"), "line 1 has a no-break space");
    check("flow.yaml", format!("```yaml\n{}```", sample("flow.yaml")), "remove the code fence");
    check(
        "session.json",
        format!("```json\n{}```", sample("session.json")),
        "remove the code fence",
    );

    let plan = |text: String| {
        scratch.write("plan.md", text);
        scratch.kapell(&["run", "read.yaml", "--input", "kind=plan"]).exits(0)
    };
    assert_eq!(plan(unbroken("plan.md", "#")).stdout, plan(sample("plan.md")).stdout);
    plan(sample("plan.md").replace("### Task 2", "## Task 2")).prints("starts no task");
    let route = |ticket| scratch.kapell(&["route", ticket]).stdout;
    assert_eq!(route("cre\u{300}me"), route("crème"));
    check("kapell.toml", unbroken("settings.toml", "="), "line 1 has a no-break space");
}

#[test]
fn a_file_that_kapell_updates_stays_as_it_was_saved() {
    let (scratch, place) = (workspace(), ".repo-orchestrator/context/orders.md");
    let edited = |saved: Vec<u8>| {
        scratch.write(place, saved);
        scratch.kapell(&["edit", "orders", "--add", "owns=thé"]).exits(0);
        scratch.read(place)
    };
    let text = sample("context.md");
    let windows = format!("\u{feff}{}", crlf(&edited(text.clone().into())));
    assert!(windows.contains("thé") && windows.contains("# ours"));
    assert_eq!(edited(format!("\u{feff}{}", crlf(&text)).into()), windows);
    assert_eq!(edited(utf16(&crlf(&text), u16::to_le_bytes)), windows);
}

#[test]
fn spaces_and_accents_in_every_path() {
    let mut scratch = scratch();
    let odd = ["mon café (2)", "Zoë O'Neil", "état 100%#?"].map(|name| scratch.top.join(name));
    odd.iter().for_each(|folder| fs::create_dir(folder).expect("a folder"));
    [scratch.dir, scratch.user_home, scratch.home] = odd;
    furnish(&scratch);
    let prints = |command: &str, text: &str| {
        scratch.kapell(&command.split(' ').collect::<Vec<_>>()).exits(0).prints(text);
    };
    prints(RUN, "Menu à la carte");
    prints("map", "GET /dishes/{id}");
    prints("chain cook x --dry-run", "Stir the crème");
    prints("triage --no-model crème", "orders");

    fs::remove_dir_all(&scratch.dir).expect("it is there");
    scratch.repo("crème brûlée", &[("la carte.txt", "un\n")]);
    scratch.repo("thé vert", &[("main.js", "function infuse() {}\n")]);
    let step = "steps: [{ repo: crème brûlée, write: '**', run: echo deux >> 'la carte.txt'; echo trois > 'à part.txt' }]";
    scratch.write("mes étapes.yaml", step);
    prints("init --yes", "thé vert");
    prints("route infuse", "thé vert");
    scratch.kapell(&["run", "mes étapes.yaml"]).exits(0);
    prints("diff", "+deux");
    prints("apply", "à part.txt");
    assert_eq!(scratch.read("crème brûlée/la carte.txt"), "un\ndeux\n");
    assert_eq!(scratch.read("crème brûlée/à part.txt"), "trois\n");
}
