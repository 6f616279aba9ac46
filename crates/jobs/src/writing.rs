//! Writing workflow files, for the jobs that compile other formats.

use serde_json::Value;

/// A template that gives exactly `text`, whatever is put after it.
pub fn literal(text: &str) -> String {
    let mut template = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('{', Some('{' | '%' | '#') | None) => template.push_str("{{ '{' }}"),
            _ => template.push(character),
        }
    }
    template
}

/// YAML for a person to read. JSON is YAML too, and stands in where the readable form would not read back the same.
pub fn yaml(value: &Value) -> String {
    let reads_back =
        |text: &String| kapell_engine::yaml::parse::<Value>("", text).is_ok_and(|it| it == *value);
    serde_saphyr::to_string(value).ok().filter(reads_back).unwrap_or_else(|| format!("{value:#}\n"))
}
