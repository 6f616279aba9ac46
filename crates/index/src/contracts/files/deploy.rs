//! Compose files and Kubernetes manifests: which host is which repository, and what it is told.

use super::config::{setting, useful};
use super::tree::Node;
use crate::contracts::facts::{Setting, Workload};
use crate::contracts::names::{file_name, folder};

/// The kinds of Kubernetes object that run containers, and the others that the map reads.
const RUNNERS: [&str; 7] =
    ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod", "Rollout"];
const OTHER_KINDS: [&str; 4] = ["ConfigMap", "Service", "Ingress", "List"];

/// Names a `kind` that is one slip away from one that the map reads.
pub fn misspelt_kind(document: &Node) -> Option<String> {
    // Other groups bring kinds of their own.
    let group = document.text_at("apiVersion")?.rsplit_once('/').map_or("", |(group, _)| group);
    let kind = document
        .text_at("kind")
        .filter(|_| ["", "apps", "batch", "networking.k8s.io"].contains(&group))?;
    let is_near =
        |known: &&str| strsim::osa_distance(&known.to_lowercase(), &kind.to_lowercase()) <= 1;
    let meant =
        RUNNERS.into_iter().chain(OTHER_KINDS).find(is_near).filter(|meant| *meant != kind)?;
    Some(format!("unknown kind `{kind}`; did you mean `{meant}`?"))
}

pub fn workloads(document: &Node) -> Vec<Workload> {
    match document.text_at("kind") {
        Some("List") => document.items_at("items").flat_map(workloads).collect(),
        Some(kind) => kubernetes(kind, document).into_iter().collect(),
        None => document
            .entries_at("services")
            .filter_map(|(name, service)| compose(&name.text, service))
            .collect(),
    }
}

fn compose(name: &str, service: &Node) -> Option<Workload> {
    if ["image", "build", "environment", "ports"].iter().all(|key| service.get(key).is_none()) {
        return None;
    }
    let named = ["container_name", "hostname"].into_iter().filter_map(|key| service.text_at(key));
    let aliases = service
        .find_all("aliases")
        .into_iter()
        .flat_map(Node::entries)
        .map(|(_, alias)| &*alias.text);
    let hosts = std::iter::once(name).chain(named).chain(aliases);

    let context = service.text_at("build.context").or(service.text_at("build"));
    let built = [service.text_at("build.dockerfile").map(folder), context];
    let folders = built.into_iter().flatten().flat_map(|path| path.rsplit('/'));
    let mut origins: Vec<&str> = folders.filter(|name| !matches!(*name, "" | "." | "..")).collect();
    origins.extend([name].into_iter().chain(service.text_at("image").map(image_name)));
    if matches!(context, Some("." | "./")) {
        origins.push(".");
    }

    let settings = service.entries_at("environment").filter_map(|(key, value)| match &*key.text {
        "" => value.text.split_once('=').map(|(key, text)| setting(key, text, value.line)),
        key => Some(setting(key, &value.text, value.line)),
    });
    // Other services on the same machine use the published port, which comes first.
    let ports = service.items_at("ports").filter_map(|port| {
        let text = port.text_at("published").unwrap_or(&port.text);
        text.split([':', '/']).find_map(|part| part.parse().ok())
    });
    Some(Workload {
        hosts: hosts.map(str::to_owned).collect(),
        origins: origins.into_iter().map(str::to_owned).collect(),
        ports: ports.collect(),
        settings: useful(settings.collect()),
    })
}

fn kubernetes(kind: &str, document: &Node) -> Option<Workload> {
    let name = document.text_at("metadata.name")?;
    let app_in = |path: &str| {
        let labels = document.at(path)?;
        let label = ["app", "app.kubernetes.io/name", "name", "service"]
            .iter()
            .find_map(|key| labels.get(key));
        label.map(|label| label.text.as_str())
    };
    let (hosts, origins, settings): (Vec<&str>, Vec<&str>, Vec<Setting>) = match kind {
        "ConfigMap" => {
            let data = document.entries_at("data");
            (
                vec![],
                vec![],
                data.map(|(key, value)| setting(&key.text, &value.text, value.line)).collect(),
            )
        }
        "Service" => {
            (vec![name], app_in("spec.selector").into_iter().chain([name]).collect(), vec![])
        }
        _ if RUNNERS.contains(&kind) => {
            let lists = document.find_all("containers");
            let containers: Vec<&Node> =
                lists.into_iter().flat_map(Node::entries).map(|(_, each)| each).collect();
            let hosts: Vec<&str> =
                [name].into_iter().chain(app_in("spec.template.metadata.labels")).collect();
            let image = containers.first().and_then(|first| first.text_at("image")).map(image_name);
            let variables = containers.iter().flat_map(|container| container.items_at("env"));
            let settings = variables.filter_map(|variable| {
                let name = variable.text_at("name")?;
                let referred = variable.at("valueFrom.configMapKeyRef.key");
                let referred =
                    referred.map(|key| setting(name, &format!("${{{}}}", key.text), key.line));
                variable
                    .get("value")
                    .map(|value| setting(name, &value.text, value.line))
                    .or(referred)
            });
            (hosts.clone(), hosts.into_iter().chain(image).collect(), settings.collect())
        }
        _ => return None,
    };
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    Some(Workload {
        hosts: owned(hosts),
        origins: owned(origins),
        ports: vec![],
        settings: useful(settings),
    })
}

/// `cart` of `registry.example/shop/cart:1.2`.
fn image_name(image: &str) -> &str {
    file_name(image).split([':', '@']).next().unwrap_or_default()
}
