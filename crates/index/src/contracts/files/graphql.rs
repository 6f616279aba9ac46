//! The root fields that a GraphQL schema offers or an operation selects.

use super::tokens;
use crate::contracts::facts::{Role, Site};

/// Reads to the end of the document, which in source code is the end of its string.
pub fn read(text: &str, first_line: u32) -> Vec<Site> {
    let token = pattern!(
        r##"(?s)(#[^\n]*|\$\{[^}]*\}|\\[nt])|"""|"[^"\n]*"|(?:\.\.\.\s*(?:on\s+)?|[@$])?\w+|[{}():`"';]"##
    );
    let mut tokens = tokens::split(token, text).peekable();
    let mut sites = Vec::new();
    let (mut braces, mut parentheses) = (0_u32, 0_u32);
    let (mut heading, mut root): (Vec<&str>, _) = (Vec::new(), None);
    let (mut after_colon, mut in_description) = (false, false);
    while let Some(token) = tokens.next() {
        match token.text {
            "\"\"\"" => in_description = !in_description,
            _ if in_description => {}
            "`" | "\"" | "'" | ";" => break,
            "(" => parentheses += 1,
            ")" => parentheses = parentheses.saturating_sub(1),
            _ if parentheses > 0 => {}
            "{" => {
                if braces == 0 {
                    root = root_of(&heading);
                }
                braces += 1;
            }
            "}" => {
                braces = braces.saturating_sub(1);
                heading.clear();
            }
            word if braces == 0 => heading.push(word),
            word if braces == 1 && word.starts_with(|c: char| c.is_alphabetic()) => {
                let is_alias = tokens.peek().is_some_and(|next| next.text == ":");
                match &root {
                    Some((Role::GraphqlField, _)) if after_colon => {}
                    Some((Role::GraphqlUse, _)) if is_alias => {}
                    Some((role, kind)) => {
                        sites.push(Site::named(
                            *role,
                            format!("{kind} {word}"),
                            first_line + token.line - 1,
                        ));
                    }
                    None => {}
                }
            }
            _ => {}
        }
        after_colon = token.text == ":";
    }
    sites
}

fn root_of(heading: &[&str]) -> Option<(Role, String)> {
    let is_root = |word: &str| matches!(word, "query" | "mutation" | "subscription");
    match heading {
        [] => Some((Role::GraphqlUse, "query".to_owned())),
        [kind, ..] if is_root(kind) => Some((Role::GraphqlUse, (*kind).to_owned())),
        _ => {
            let name = heading.iter().skip_while(|word| **word != "type").nth(1)?.to_lowercase();
            is_root(&name).then_some((Role::GraphqlField, name))
        }
    }
}
