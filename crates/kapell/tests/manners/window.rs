use super::*;

#[test]
fn tables_and_sentences_fit_eighty_columns() {
    let mut scratch = two_services();
    scratch.set_var("COLUMNS", "80");
    let ticket =
        "Refunds fail with a 500 since Tuesday, whenever the help desk sends POST /refunds";
    let commands: [&[&str]; 10] = [
        &["--help"],
        &["map"],
        &["map", "desk"],
        &["route", ticket],
        &["triage", ticket],
        &["runs"],
        &["show"],
        &["status"],
        &["ask", "why?"],
        &["eject", "nothing"],
    ];
    for command in commands {
        let ran = scratch.kapell(command);
        let text = ran.stdout + &ran.stderr;
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{command:?}\n{text}");
    }
    scratch.kapell(&["map"]).prints(&format!("POST /refunds\n    {CALLER}:2\n"));
}

#[test]
fn a_pipe_gets_a_row_on_one_line() {
    two_services().kapell(&["map"]).prints(&format!("POST /refunds  {CALLER}:2\n"));
}

#[test]
fn a_command_to_copy_is_never_folded() {
    let mut flow = new_flow("steps: [{ id: gate, approve: Go? }]");
    flow.0.set_var("COLUMNS", "30");
    let asked = flow.run(&[]).exits(3);
    asked.says(&format!(" --sha256 {}\n  kapell reject", flow.sha256()));
    let run = flow.show()["run"].as_str().unwrap().to_owned();
    flow.kapell(&["reject"]).exits(1).says(&format!("`kapell resume {run}`"));
}
