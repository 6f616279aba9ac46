//! JSON files that people edit: faults have a line and column, and an update keeps comments and layout.

use std::fmt::Display;

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, ast};
use kapell_base::text::pasting_fault;
use kapell_engine::{Found, Problem, Problems};
use serde::de::DeserializeOwned;
use serde_json::Value;

const DEEPEST: usize = 64;
/// Keys and values. Each takes some hundred bytes once it is parsed.
const MOST_PARTS: usize = 1_000_000;

pub struct Document<'a> {
    file: &'a Found,
    tree: ast::Value<'a>,
    pub value: Value,
}

/// Comments and trailing commas are taken. What may be a slip of the hand is not.
fn options() -> ParseOptions {
    ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    }
}

impl<'a> Document<'a> {
    pub fn parse(file: &'a Found) -> Result<Self, Problem> {
        let problem = |at: usize, message| Problem::new(&file.path, &file.text, at..at, message);
        check_size(&file.text).map_err(|(at, excess)| problem(at, excess))?;
        let parsed = jsonc_parser::parse_to_ast(&file.text, &Default::default(), &options())
            .map_err(|it| {
                problem(
                    it.range().start,
                    format!("this is not JSON: {}{}", it.kind(), pasting_fault(&file.text)),
                )
            })?;
        let tree = parsed.value.ok_or_else(|| problem(0, "the file is empty".to_owned()))?;
        Ok(Self { file, value: tree.clone().into(), tree })
    }

    /// A problem at a JSON pointer, or at the nearest value above it.
    pub fn problem(&self, pointer: &str, message: impl Display) -> Problem {
        let mut node = &self.tree;
        for key in pointer.split('/').skip(1) {
            let child = match node {
                ast::Value::Object(object) => object.get(key).map(|field| &field.value),
                ast::Value::Array(list) => {
                    key.parse().ok().and_then(|at: usize| list.elements.get(at))
                }
                _ => None,
            };
            let Some(child) = child else { break };
            node = child;
        }
        Problem::new(
            &self.file.path,
            &self.file.text,
            node.start()..node.end(),
            message.to_string(),
        )
    }

    /// Fails with these faults, each at its pointer, if there are any.
    pub fn verdict(
        &self,
        faults: impl IntoIterator<Item = (String, String)>,
    ) -> Result<(), Problems> {
        let problems: Problems = faults.into_iter().map(|(at, it)| self.problem(&at, it)).collect();
        if problems.0.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// The value at `pointer`. A field of it that is null counts as left out.
    pub fn read<T: DeserializeOwned>(&self, pointer: &str) -> Result<T, Problem> {
        let mut value = self.value.pointer(pointer).cloned().unwrap_or_default();
        let is_missing = value.is_null();
        value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
        serde_path_to_error::deserialize(value).map_err(|error| {
            let inner = error.path().iter().map(|key| format!("/{key}").replace(['[', ']'], ""));
            let at = format!("{pointer}{}", inner.collect::<String>());
            match at.rsplit('/').find(|key| key.parse::<usize>().is_err()).unwrap_or_default() {
                "" => self.problem(&at, error.inner()),
                key if is_missing => self.problem(&at, format!("`{key}` is missing")),
                key => self.problem(&at, format!("in `{key}`: {}", error.inner())),
            }
        })
    }

    /// The list at `pointer`, or the first fault of each item that has one.
    pub fn read_list<T: DeserializeOwned>(
        &self,
        pointer: &str,
        most: usize,
    ) -> Result<Vec<T>, Problems> {
        let length = self.read::<Option<Vec<Value>>>(pointer)?.unwrap_or_default().len();
        if length > most {
            return Err(self
                .problem(
                    pointer,
                    format!("the list has {length} items; the limit is {most}, so split the work"),
                )
                .into());
        }
        let (mut items, mut problems) = (Vec::new(), Vec::new());
        for index in 0..length {
            match self.read(&format!("{pointer}/{index}")) {
                Ok(item) => items.push(item),
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() { Ok(items) } else { Err(Problems(problems)) }
    }
}

/// Gives the place where a limit is passed. Faults of syntax are the parser's to report.
fn check_size(text: &str) -> Result<(), (usize, String)> {
    let (mut scanner, mut depth, mut parts) = (Scanner::new(text, &Default::default()), 0, 0);
    while let Ok(Some(token)) = scanner.scan() {
        match token {
            Token::Comma | Token::Colon => {}
            Token::OpenBrace | Token::OpenBracket => (depth, parts) = (depth + 1, parts + 1),
            Token::CloseBrace | Token::CloseBracket => depth = usize::saturating_sub(depth, 1),
            _ => parts += 1,
        }
        let excess = if depth > DEEPEST {
            format!("the JSON is nested more than {DEEPEST} deep; flatten it")
        } else if parts > MOST_PARTS {
            format!("the JSON has more than {MOST_PARTS} parts; keep the data in a file of its own")
        } else {
            continue;
        };
        return Err((scanner.token_start(), excess));
    }
    Ok(())
}

/// `text` with `wanted` as its content. What is the same already keeps its bytes.
pub fn update(text: &str, wanted: &Value) -> String {
    match CstRootNode::parse(text, &options()) {
        Ok(root) if root.value().is_some_and(|node| adjust(&node, wanted)) => root.to_string(),
        _ => format!("{wanted:#}\n"),
    }
}

/// False if the node has to be replaced as a whole.
fn adjust(node: &CstNode, wanted: &Value) -> bool {
    match (node.as_object(), node.as_array(), wanted) {
        _ if node.to_serde_value().as_ref() == Some(wanted) => true,
        (Some(object), _, Value::Object(fields)) => {
            let mut kept = Vec::new();
            // Of two fields with one name, the last is the one that counts.
            for field in object.properties().into_iter().rev() {
                let name = field.name().and_then(|it| it.decoded_value().ok()).unwrap_or_default();
                match fields.get(&name).filter(|_| !kept.contains(&name)) {
                    Some(value) if field.value().is_some_and(|node| adjust(&node, value)) => {}
                    Some(value) => field.set_value(input(value)),
                    None => field.remove(),
                }
                kept.push(name);
            }
            for (name, value) in fields.iter().filter(|(name, _)| !kept.contains(name)) {
                object.append(name, input(value));
            }
            true
        }
        (_, Some(list), Value::Array(items)) if list.elements().len() == items.len() => {
            list.elements().iter().zip(items).all(|(node, item)| adjust(node, item))
        }
        _ => false,
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, it)| (name.clone(), input(it))).collect(),
        ),
    }
}
