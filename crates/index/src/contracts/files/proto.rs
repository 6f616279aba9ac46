//! The RPCs and fields of a `.proto` file, in any syntax or edition.

use super::tokens::{self, Token};
use crate::contracts::facts::{Facts, Proto, ProtoField, Rpc};

pub fn read(text: &str, facts: &mut Facts) -> Result<(), String> {
    let token = pattern!(r#"(?s)(//[^\n]*|/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|-?[\w.]+|[{}();=\[\]]"#);
    let mut proto = Proto::default();
    let mut package = "";
    // The keyword and the name of each open block.
    let mut open: Vec<(&str, &str)> = Vec::new();
    let mut statement: Vec<Token> = Vec::new();
    let mut in_options = false;
    for token in tokens::split(token, text) {
        if in_options || token.text == "[" {
            in_options = token.text != "]";
            continue;
        }
        if !matches!(token.text, "{" | "}" | ";") {
            statement.push(token);
            continue;
        }
        let words: Vec<&str> = statement.iter().map(|token| token.text).collect();
        let line = statement.first().map_or(token.line, |first| first.line);
        let (block, owner) = open.last().copied().unwrap_or_default();
        match (block, &words[..]) {
            (_, ["package", name]) => package = name,
            ("service", ["rpc", name, rest @ ..]) => {
                let mut sides = rest.split(|word| *word == "returns").map(type_of);
                proto.rpcs.push(Rpc {
                    package: package.to_owned(),
                    service: owner.to_owned(),
                    name: (*name).to_owned(),
                    messages: [sides.next().unwrap_or_default(), sides.next().unwrap_or_default()],
                    line,
                });
            }
            ("message" | "oneof" | "enum", [kind @ .., name, "=", number])
                if words[0] != "option" =>
            {
                proto.fields.push(ProtoField {
                    message: owner.to_owned(),
                    name: (*name).to_owned(),
                    kind: type_of(kind),
                    number: (*number).to_owned(),
                    line,
                });
            }
            _ => {}
        }
        match (token.text, &words[..]) {
            ("{", ["oneof", _]) => open.push(("oneof", owner)),
            ("{", [keyword, name]) => open.push((keyword, name)),
            ("{", _) => open.push(("", "")),
            ("}", _) if open.pop().is_none() => {
                return Err(format!("line {} closes nothing", token.line));
            }
            _ => {}
        }
        statement.clear();
    }
    facts.proto = Some(Box::new(proto));
    open.last().map_or(Ok(()), |(keyword, name)| Err(format!("{keyword} {name} is never closed")))
}

/// `optional` changes nothing on the wire, and a namespace is only a way to write the name.
fn type_of(words: &[&str]) -> String {
    let words = words.iter().filter(|word| !matches!(**word, "(" | ")" | "optional"));
    words.filter_map(|word| word.rsplit('.').next()).collect::<Vec<_>>().join(" ")
}
