//! Lenient readers for JSON that other programs wrote.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string that is not blank, without white space around it.
pub fn word(value: &Value) -> Option<String> {
    Some(text(value).trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The entries whose values are strings.
pub fn pairs(value: &Value) -> Vec<(String, String)> {
    let strings = entries(value).filter_map(|(key, value)| Some((key, value.as_str()?)));
    strings.map(|(key, value)| (key.clone(), value.to_owned())).collect()
}

/// The given keys of an object, where it has them.
pub fn only(value: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, value.get(key)?.clone()))).collect()
}

/// Lays `over` on `base`, object by object. A null changes nothing.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (base, over) => *base = over,
    }
}

/// Replaces each `open…}` in every string with what `lookup` gives for the part between.
pub fn expand(value: &mut Value, open: &str, lookup: &dyn Fn(&str) -> String) {
    match value {
        Value::String(whole) => {
            let mut parts = whole.split(open);
            let first = parts.next().unwrap_or_default().to_owned();
            *whole = parts.fold(first, |done, part| match part.split_once('}') {
                Some((name, rest)) => done + &lookup(name) + rest,
                None => done + open + part,
            });
        }
        Value::Array(items) => items.iter_mut().for_each(|item| expand(item, open, lookup)),
        Value::Object(map) => map.values_mut().for_each(|item| expand(item, open, lookup)),
        _ => {}
    }
}

/// About the memory that a value takes.
pub fn weight(value: &Value) -> usize {
    let members = entries(value).map(|(key, value)| key.len() + weight(value));
    size_of::<Value>() + text(value).len() + list(value).map(weight).chain(members).sum::<usize>()
}
