//! Files that are not source code: schemas, manifests, configuration and gateways.

mod config;
mod deploy;
mod gateway;
pub(super) mod graphql;
mod manifest;
mod openapi;
mod proto;
mod tokens;
mod tree;

use std::cell::OnceCell;

use super::facts::{Facts, Role, Site};
use super::names::file_name;
use super::rules::Rules;
pub use tree::plain_yaml;

pub fn read(rules: &Rules, path: &str, text: &str) -> Facts {
    let name = file_name(path);
    let mut facts = Facts::default();
    // `nginx.conf.template` is read as `nginx.conf`.
    let plain = [".template", ".tmpl", ".tpl", ".j2", ".example", ".sample", ".dist"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(name);
    let ending = plain.rsplit_once('.').map_or("", |(_, ending)| ending);
    let outcome = match ending {
        _ if manifest::is_manifest(name) => manifest::read(rules, name, text, &mut facts),
        "proto" => proto::read(text, &mut facts),
        "graphql" | "graphqls" | "gql" => {
            facts.sites = graphql::read(text, 1);
            Ok(())
        }
        "yml" | "yaml" => structured(path, &plain_yaml(text), false, &mut facts),
        "json" => structured(path, text, true, &mut facts),
        _ => {
            line_based(plain, ending, text, &mut facts);
            Ok(())
        }
    };
    facts.problem = outcome.err();
    facts
}

fn line_based(name: &str, ending: &str, text: &str, facts: &mut Facts) {
    if ending == "conf" || name.contains("nginx") {
        facts.sites = gateway::nginx(text);
    } else if name == "Caddyfile" {
        facts.sites = gateway::caddy(text);
    } else if matches!(ending, "properties" | "env" | "ini" | "toml" | "cfg")
        || name.starts_with(".env")
    {
        let settings = config::assignments(text);
        facts.sites = gateway::spring_properties(&settings);
        config::keep(settings, facts);
    } else if name.starts_with("Dockerfile")
        || matches!(name, "Makefile" | "Procfile")
        || ending == "sh"
    {
        let port = pattern!(r"(?m)(?:^EXPOSE |--port[ =]|\brun -p |\b0\.0\.0\.0:)(\d{2,5})\b");
        facts.sites =
            captured(port, text).map(|(port, line)| Site::named(Role::Port, port, line)).collect();
        if name.starts_with("Dockerfile") {
            config::keep(config::docker_variables(text), facts);
        }
    }
}

fn structured(path: &str, text: &str, is_json: bool, facts: &mut Facts) -> Result<(), String> {
    let is_api =
        pattern!(r#"(?m)^[\s{]*"?(openapi|swagger)"?\s*:\s*["']?\d"#).is_match(text.as_bytes());
    let is_config =
        pattern!(r"(?i)config|settings|application|bootstrap|ocelot|env|values|gateway|kong");
    let is_deployment = pattern!(
        r#"(?m)^["']?(services|kind|static_resources|(spring|server|zuul|security|quarkus|micronaut)(\.[\w.-]+)?)["']? *:"#
    );
    let is_tooling =
        pattern!(r"(^|/)(\.github|\.circleci|\.vscode|locales?|i18n)/|[jt]sconfig|lock\b");
    let is_wanted =
        is_api || is_config.is_match(path.as_bytes()) || is_deployment.is_match(text.as_bytes());
    if !is_wanted || is_tooling.is_match(path.as_bytes()) {
        return Ok(());
    }
    let documents = match tree::parse(text, is_json) {
        // A Helm template is YAML only once it is filled in.
        Err(_) if path.contains("templates/") && text.contains("{{") && !is_api => return Ok(()),
        parsed => parsed?,
    };
    for document in &documents {
        if is_api {
            facts.sites.extend(openapi::routes(file_name(path), document));
            continue;
        }
        facts.sites.extend(gateway::routes(document));
        let workloads = deploy::workloads(document);
        if workloads.is_empty() && document.get("kind").is_none() {
            config::keep(config::flatten(document), facts);
        }
        facts.workloads.extend(workloads);
    }
    documents.iter().find_map(|document| deploy::misspelt_kind(document)).map_or(Ok(()), Err)
}

/// The first group that took part in each match, and its line.
fn captured<'a>(
    pattern: &'a regex::bytes::Regex,
    text: &'a str,
) -> impl Iterator<Item = (&'a str, u32)> {
    let lines = Lines::new(text);
    pattern.captures_iter(text.as_bytes()).filter_map(move |found| {
        let group = found.iter().skip(1).flatten().next()?;
        Some((text.get(group.range())?, lines.at(group.start()).0))
    })
}

/// Finds the line of an offset.
pub struct Lines<'a> {
    text: &'a [u8],
    breaks: OnceCell<Vec<usize>>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), breaks: OnceCell::new() }
    }

    /// The line's number, and its text before the offset.
    pub fn at(&self, offset: usize) -> (u32, &'a [u8]) {
        let breaks = self.breaks.get_or_init(|| memchr::memchr_iter(b'\n', self.text).collect());
        let before = breaks.partition_point(|&at| at < offset);
        let start = before.checked_sub(1).map_or(0, |last| breaks[last] + 1);
        (u32::try_from(before + 1).unwrap_or(u32::MAX), &self.text[start..offset])
    }
}
