//! What comes along when YAML, JSON or TOML is copied from a web page or a chat.

/// The likely cause of a syntax error in `text`, ready to follow the parser's message. Empty if none is seen.
pub fn pasting_fault(text: &str) -> String {
    let spoils_layout = |line: &str| {
        let before = line.split_once('\u{a0}').map(|(before, _)| before.trim_end());
        before.is_some_and(|before| before.is_empty() || before.ends_with([':', '-', '=', ',']))
    };
    if text.trim_start().starts_with("```") {
        "; remove the code fence around the text".to_owned()
    } else if let Some(index) = text.lines().position(spoils_layout) {
        format!("; line {} has a no-break space, so type an ordinary one", index + 1)
    } else {
        String::new()
    }
}
