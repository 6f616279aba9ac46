//! Settings. Only addresses, paths, ports and the names of topics are kept, so no secret is.

use super::tree::Node;
use crate::contracts::facts::{Facts, Role, Setting, Site};
use crate::contracts::names::{fold, is_address};

/// The lines of `.env`, `.properties` and `.ini` files.
pub fn assignments(text: &str) -> Vec<Setting> {
    let settings = text.lines().zip(1..).filter_map(|(text, line)| {
        let (key, value) = text.trim().trim_start_matches("export ").split_once('=')?;
        (!key.starts_with(['#', ';'])).then(|| setting(key, value, line))
    });
    settings.collect()
}

pub fn docker_variables(text: &str) -> Vec<Setting> {
    let settings = text.lines().zip(1..).filter_map(|(text, line)| {
        let (key, value) = text.strip_prefix("ENV ")?.trim().split_once(['=', ' '])?;
        Some(setting(key, value, line))
    });
    settings.collect()
}

pub fn setting(key: &str, value: &str, line: u32) -> Setting {
    let value = value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
    Setting { key: key.trim().to_owned(), value: value.to_owned(), line }
}

/// `a: {b: c}` as `a.b = c`.
pub fn flatten(document: &Node) -> Vec<Setting> {
    fn walk(key: &str, node: &Node, settings: &mut Vec<Setting>) {
        if !node.text.is_empty() {
            settings.push(setting(key, &node.text, node.line));
        }
        // An item of a list of variables.
        if let (Some(name), Some(value)) = (node.text_at("name"), node.get("value")) {
            return walk(&format!("{key}.{name}"), value, settings);
        }
        for (own, value) in node.entries() {
            walk(format!("{key}.{}", own.text).trim_matches('.'), value, settings);
        }
    }
    let mut settings = Vec::new();
    walk("", document, &mut settings);
    settings
}

pub fn keep(settings: Vec<Setting>, facts: &mut Facts) {
    for setting in useful(settings) {
        facts.sites.extend(meaning(&setting));
        facts.settings.push(setting);
    }
}

pub fn useful(mut settings: Vec<Setting>) -> Vec<Setting> {
    let telling = pattern!(
        r"(?i)(port|path|prefix|topics?|queues?|exchange|subject|channel|routing.?key|destination|service|servers?|application.name)(.?name)?$|(topics?|queues?)[._]"
    );
    let secret = pattern!(r"(?i)secret|passw|credential|webhook");
    // Where tokens come from is no secret.
    let is_token = |key: &str| {
        let is_place = pattern!(r"(?i)(ur[il]|host|addr(ess)?)$").is_match(key.as_bytes());
        fold(key).contains("token") && !is_place
    };
    settings.retain_mut(|Setting { key, value, .. }| {
        let credentials = pattern!(r"[^/@]*@|\?.*");
        *value =
            String::from_utf8_lossy(&credentials.replace_all(value.as_bytes(), b"")).into_owned();
        let is_wanted = is_address(key)
            || telling.is_match(key.as_bytes())
            || value.starts_with("http")
            || value.starts_with("${");
        is_wanted
            && !secret.is_match(key.as_bytes())
            && !is_token(key)
            && (1..300).contains(&value.len())
            && !value.contains(char::is_whitespace)
    });
    settings
}

/// Keys that frameworks act on without a line of code.
fn meaning(setting: &Setting) -> Option<Site> {
    let key = fold(&setting.key);
    let bound = |ends: &[&str]| {
        key.starts_with("springcloudstreambindings") && ends.iter().any(|end| key.ends_with(end))
    };
    let messaging = |side: &str| key.starts_with(side) && key.ends_with("topic");
    let authority = pattern!(
        r"^((spring)?securityoauth2\w*(token|userinfo|tokeninfo|jwkset|issuer|introspection)uri|quarkusoidcauthserverurl)$"
    );
    let mut value = setting.value.as_str();
    let role = match key.as_str() {
        "port" | "serverport" | "httpport" | "appport" | "quarkushttpport" => Role::Port,
        "springapplicationname" | "micronautapplicationname" => Role::Alias,
        "serverservletcontextpath"
        | "servercontextpath"
        | "springwebfluxbasepath"
        | "quarkushttprootpath" => Role::Prefix,
        _ if authority.is_match(key.as_bytes()) => Role::Address,
        _ if key.ends_with("applicationurl") => {
            value = value.rsplit(':').next()?.trim_end_matches('/');
            Role::Port
        }
        _ if bound(&["in0destination", "inputdestination"]) || messaging("mpmessagingincoming") => {
            Role::Receive
        }
        _ if bound(&["out0destination", "outputdestination"])
            || messaging("mpmessagingoutgoing") =>
        {
            Role::Send
        }
        _ => return None,
    };
    Some(Site::named(role, value, setting.line))
}
