//! Identifiers compared across spellings: `ORDERS_URL`, `ordersUrl` and `orders.url` are one name.

/// Lower-case letters and digits only.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The lower-case words of an identifier.
pub fn words(name: &str) -> Vec<String> {
    let found = pattern!("[A-Z]?[a-z][a-z0-9]*|[A-Z][A-Z0-9]*[a-z]*|[0-9]+");
    let mut words = Vec::new();
    for word in found.find_iter(name.as_bytes()) {
        let word = &name[word.range()];
        // In `APIHost`, the last capital starts the next word.
        let split = word.find(char::is_lowercase).filter(|&at| at > 1).map_or(0, |at| at - 1);
        let parts = [&word[..split], &word[split..]];
        words.extend(parts.iter().filter(|part| !part.is_empty()).map(|part| part.to_lowercase()));
    }
    words
}

/// Whether it is named like the address of a service.
pub fn is_address(name: &str) -> bool {
    let ending = pattern!(
        r"(?i)(url|uri|host|hostname|host_name|addr|address|endpoint|base|authority)([_.:]?(internal|external|base|https?))?$"
    );
    ending.is_match(name.as_bytes())
}

pub fn is_constant(name: &str) -> bool {
    name.len() > 2 && !name.contains(char::is_lowercase) && name.contains(char::is_uppercase)
}

/// `Client` of `a.b.Client<T>`, `*pb.Client` or `Client?`.
pub fn type_name(source: &str) -> &str {
    let plain = source.split(['<', '[', '(']).next().unwrap_or_default();
    let mut parts = plain.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
    parts.find(|part| !part.is_empty() && *part != "new").unwrap_or_default()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
