//! Package manifests: the package that a repository publishes, and those it depends on.

use super::{captured, tree};
use crate::contracts::facts::{Facts, Role, Site};
use crate::contracts::rules::Rules;

pub fn is_manifest(name: &str) -> bool {
    let known = pattern!(
        r"^(package\.json|composer\.json|go\.mod|pom\.xml|build\.gradle(\.kts)?|Cargo\.toml|pyproject\.toml|requirements.*\.(txt|in)|Pipfile|Gemfile|.*\.(gemspec|csproj))$"
    );
    known.is_match(name.as_bytes())
}

pub fn read(rules: &Rules, name: &str, text: &str, facts: &mut Facts) -> Result<(), String> {
    let (own, needed) = match name.rsplit('.').next().unwrap_or_default() {
        "json" => json(text)?,
        "toml" | "Pipfile" => toml(text)?,
        "xml" => maven(text),
        ending => by_pattern(name, ending, text),
    };
    facts.sites.extend(own.map(|(name, line)| Site::named(Role::Package, name, line)));
    for (package, line) in needed {
        facts.sites.extend(
            rules.frameworks_of(&package).map(|name| Site::named(Role::Framework, name, line)),
        );
        facts.sites.push(Site::named(Role::Dependency, package, line));
    }
    Ok(())
}

type Named = (String, u32);
type Packages = (Option<Named>, Vec<Named>);

fn json(text: &str) -> Result<Packages, String> {
    let document = tree::parse(text, true)?.pop().unwrap_or_default();
    let lists = ["dependencies", "devDependencies", "peerDependencies", "require"];
    let needed = lists
        .iter()
        .flat_map(|list| document.entries_at(list))
        .map(|(key, _)| (key.text.clone(), key.line));
    Ok((document.get("name").map(|name| (name.text.clone(), name.line)), needed.collect()))
}

fn toml(text: &str) -> Result<Packages, String> {
    use toml::de::{DeTable, DeValue};
    let document = DeValue::Table(
        DeTable::parse(text).map_err(|error| error.message().to_owned())?.into_inner(),
    );
    let at = |path: &str| {
        let mut keys = path.split('.');
        keys.try_fold(None, |found: Option<&toml::Spanned<DeValue>>, key| {
            found.map_or(&document, toml::Spanned::get_ref).get(key).map(Some)
        })?
    };
    let lines = super::Lines::new(text);
    let named = |requirement: &str, start: usize| {
        let end = requirement.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        (requirement[..end.unwrap_or(requirement.len())].to_owned(), lines.at(start).0)
    };
    let item =
        |value: &toml::Spanned<DeValue>| Some(named(value.get_ref().as_str()?, value.span().start));
    let own = ["package.name", "project.name", "tool.poetry.name"]
        .into_iter()
        .find_map(at)
        .and_then(item);
    let mut needed = Vec::new();
    for list in ["dependencies", "project.dependencies", "tool.poetry.dependencies", "packages"]
        .into_iter()
        .filter_map(at)
    {
        match list.get_ref() {
            DeValue::Table(table) => {
                needed.extend(table.keys().map(|key| named(key.get_ref(), key.span().start)))
            }
            DeValue::Array(items) => needed.extend(items.iter().filter_map(item)),
            _ => {}
        }
    }
    Ok((own, needed))
}

/// The project's own artifact is the first that is not its parent's.
fn maven(text: &str) -> Packages {
    let artifact = pattern!(
        r"(?s)<parent>.*?</parent>|<!--.*?-->|<modules>.*?</modules>|<artifactId>\s*([^<\s]+)"
    );
    let mut all = captured(artifact, text).map(|(name, line)| (name.to_owned(), line));
    (all.next(), all.collect())
}

fn by_pattern(name: &str, ending: &str, text: &str) -> Packages {
    let (own, needed) = match ending {
        "mod" => (
            Some(pattern!(r"(?m)^module\s+(\S+)")),
            pattern!(r"(?m)^(?:require)?[ \t]+(\S+) v\S+\r?$"),
        ),
        "gradle" | "kts" => {
            (None, pattern!(r#"["'][\w.-]+:([\w.-]+)[:"']|project\(["'][\w:-]*:([\w-]+)["']"#))
        }
        "Gemfile" | "gemspec" => (
            Some(pattern!(r#"\.name\s*=\s*["']([\w-]+)"#)),
            pattern!(r#"(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w-]+)"#),
        ),
        "csproj" => (
            None,
            pattern!(
                r#"Sdk="([\w.]+)"|PackageReference Include="([\w.-]+)|ProjectReference Include="[^"]*?([\w.-]+)\.csproj"#
            ),
        ),
        _ => (None, pattern!(r"(?m)#egg=([\w.-]+)|^([A-Za-z][\w.-]*)(?:[\s\[=<>~!;@]|$)")),
    };
    let owned = |(name, line): (&str, u32)| (name.to_owned(), line);
    let project = name.strip_suffix(".csproj").map(|project| (project, 1));
    let own = own.and_then(|own| captured(own, text).next()).or(project);
    (own.map(owned), captured(needed, text).map(owned).collect())
}
