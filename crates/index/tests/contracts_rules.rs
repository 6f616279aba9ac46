use kapell_index::contracts::Rules;

#[test]
fn every_built_in_rule_file_gives_what_its_examples_say() {
    let failures = Rules::load(&[]).unwrap().check_built_in_examples();
    let failures: Vec<String> = failures
        .iter()
        .map(|error| format!("{}: {}", error.path.display(), error.message))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
