//! Just enough of the shell's grammar to find the commands in a line. Nothing is confined by it.

/// One word, whatever it holds.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The words of each command, with those of the scripts that it gives to `sh -c` or `eval`.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut found = split(script);
    let is_script_next = |word: &str| {
        word == "eval" || word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
    };
    let mut next = 0;
    // A script is shorter than the command that holds it, so this ends.
    while let Some(words) = found.get(next) {
        let scripts = words.windows(2).filter(|pair| is_script_next(&pair[0]));
        let inner: Vec<_> = scripts.flat_map(|pair| split(&pair[1])).collect();
        found.extend(inner);
        next += 1;
    }
    found
}

fn split(script: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let (mut characters, mut open) = (script.chars(), None);
    while let Some(character) = characters.next() {
        match (open, character) {
            (Some(mark), _) if character == mark => open = None,
            (None | Some('"'), '\\') => {
                if let Some(escaped) = characters.next().filter(|escaped| *escaped != '\n') {
                    word.get_or_insert_default().push(escaped);
                }
            }
            (None, '\'' | '"') => {
                word.get_or_insert_default();
                open = Some(character);
            }
            (None, ' ' | '\t' | '<' | '>') => words.extend(word.take()),
            (None, '\n' | ';' | '&' | '|' | '(' | ')' | '`') => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    commands.push(words);
    commands
}
