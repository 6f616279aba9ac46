use super::*;

#[test]
fn inside_one_clone_it_says_that_the_others_are_left_out() {
    let scratch = two_services();
    let note = format!(
        "this covers desk alone; to take in the repository beside it, run kapell in {}",
        scratch.dir.display()
    );
    let commands: [&[&str]; 4] =
        [&["map"], &["status"], &["route", "refund"], &["triage", "refund"]];
    for command in commands {
        scratch.kapell(&[&["-C", "desk/src"], command].concat()).exits(0).says(&note);
        assert!(!scratch.kapell(command).exits(0).stderr.contains("this covers"));
    }
    let routed = scratch.kapell(&["-C", "desk", "route", "refund", "--json"]).json();
    assert!(routed["warnings"].to_string().contains("desk alone"));
    scratch.kapell(&["-C", "desk", "init", "--yes"]).exits(0);
    assert!(!scratch.kapell(&["-C", "desk", "map"]).stderr.contains("this covers"));
}

#[test]
fn a_stack_trace_keeps_its_lines_and_its_last_one() {
    let frames = "  File \"/app/x.py\", line 2, in refund\n".repeat(9);
    let trace = format!("Traceback (most recent call last):\r\n{frames}KeyError: 'refunds'\n");
    two_services()
        .kapell_with_stdin(&["triage", "-"], trace)
        .exits(0)
        .prints("│ Traceback (most recent call last):\n│ File ")
        .prints("│ …\n│ KeyError: 'refunds'\n");
}

#[test]
fn impact_takes_a_file_as_a_stack_trace_names_it() {
    let scratch = two_services();
    scratch.kapell(&["impact", "server.js:2"]).exits(0).prints(&format!("desk/{CALLER}:2"));
    scratch.kapell(&["impact", "notes.txt"]).exits(2).says("  billing/notes.txt\n  desk/notes.txt");
    scratch.kapell_with_stdin(&["impact", "-"], "Error\n  at x").exits(2).says("`kapell route`");
}

#[test]
fn a_run_in_the_home_folder_is_given_its_repositories_and_no_documents() {
    let mut scratch = scratch();
    scratch.set_var("HOME", scratch.dir.display().to_string());
    scratch.write("Documents/tax.txt", "");
    scratch.write("diary.txt", "");
    let flow = "steps: [{ id: a, run: 'find . -name \"*.txt\"' }]\nresult: 'saw {{ a.stdout }}.'";
    scratch.write("flow.yaml", flow);
    let run = || scratch.kapell(&["run", "flow.yaml", "--no-sandbox"]).exits(0);
    run().prints("saw .").says("this is your home folder");
    scratch.repo("code/app", &[("own.txt", "")]);
    run().prints("saw ./code/app/own.txt\n.");
}

#[test]
fn a_first_workflow_in_another_tools_words_is_told_ours() {
    let flow = new_flow("steps: [{ name: a, command: ls }, { prompt: Hello }]");
    let checked = flow.kapell(&["check", "flow.yaml"]).exits(2);
    checked.says("mean `id`?").says("mean `run`?").says("mean `agent`?");
    flow.kapell(&["run", "flow"]).exits(2).says("did you mean the file flow.yaml?");
}

#[test]
fn a_dry_run_of_a_job_reads_as_a_plan() {
    let scratch = two_services();
    let dry =
        |args: &[&str]| scratch.kapell(&[args, &["--dry-run", "--backend", "claude"]].concat());
    let task = r#"{"tasks": [{"id": "read", "description": "List the calls."}, {"id": "old", "description": "Done.", "status": "completed"}]}"#;
    scratch.write("state/session.json", task);
    let jobs: [(&[&str], &str); 7] = [
        (&["triage", "refunds"], "3. The specialists question each other\n\nIt changes no code."),
        (&["deliberate", "refunds"], "2. They cross-examine"),
        (&["ask", "why?"], "1. One agent reads"),
        (&["do", "count"], "3. Write the answer\n\nIt may change files"),
        (&["graph"], "1. An agent reads each repository"),
        (&["fix", "refunds", "--test", "true"], "Find the root cause"),
        (&["tasks", "dispatch"], "List the calls."),
    ];
    for (job, expected) in jobs {
        let plan = dry(job).exits(0).prints(expected).stdout;
        assert!(!["{{", "length(", "Done."].iter().any(|raw| plan.contains(raw)), "{plan}");
    }
    dry(&["run", "ask", "why?"]).exits(0).prints("call: triage.answer");
}

#[test]
fn a_first_chain_is_told_where_skills_and_the_allowlist_go() {
    let scratch = scratch();
    scratch.kapell(&["chain", "tidy", "x"]).exits(2).says("~/.agents/skills/NAME/SKILL.md");
    let skill = "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.";
    scratch.write(scratch.user_home.join(".agents/skills/tidy/SKILL.md"), skill);
    let refusal = scratch.kapell(&["chain", "tidy", "x", "--dry-run"]).exits(2).stderr;
    let (file, content) = refusal.split_once("create ").unwrap().1.split_once(" with:").unwrap();
    scratch.write(file, content);
    scratch.kapell(&["chain", "tidy", "x", "--dry-run"]).exits(0);
}

#[test]
fn a_text_file_stands_for_its_ticket_and_a_source_file_for_itself() {
    let scratch = two_services();
    scratch.write("crash.log", "\u{feff}POST /refunds answers 500\r\n");
    let triaged = scratch.kapell(&["triage", "crash.log"]).exits(0);
    triaged.says("Reading crash.log.").prints("│ POST /refunds answers 500\n");
    scratch.kapell(&["route", "crash.log"]).exits(0).prints("POST /refunds");
    scratch.kapell(&["triage", "billing/src/server.js"]).prints("│ billing/src/server.js");
}

#[test]
fn with_no_agent_each_command_says_what_works_without_one() {
    let scratch = two_services();
    scratch.kapell(&["doctor"]).prints("`route`, `map` and `impact` work now");
    scratch.kapell(&["ask", "why?"]).exits(2).says("`kapell doctor` says how to add one");
    scratch.kapell(&["triage", "refunds", "--backend", "claude"]).exits(2).says("--no-model");
    let empty = super::scratch();
    empty.kapell(&["setup"]).exits(1).says("Mend what is missing");
}

#[test]
fn doctor_names_the_settings_that_a_project_may_not_make() {
    let scratch = two_services();
    scratch.write("kapell.toml", "allow = [\"registry.example\"]\n");
    scratch.kapell(&["doctor"]).prints("- settings  `allow` in ").prints("is ignored");
}
