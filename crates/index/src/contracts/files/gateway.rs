//! Gateways and reverse proxies: which paths go to which service.

use std::collections::{BTreeMap, HashMap};

use super::tree::Node;
use crate::contracts::facts::{Role, Setting, Site};
use crate::contracts::value::Value;

/// Requests under `prefix` go to `target`, with `rewrite` in the prefix's place.
fn proxy(prefix: &str, target: &str, rewrite: Option<&str>, line: u32) -> Site {
    let target =
        if target.contains("://") { target.to_owned() } else { format!("http://{target}") };
    Site {
        target: Value::Text(target),
        base: rewrite.map_or(Value::Unknown, Value::text),
        ..Site::named(Role::Proxy, literal_start(prefix), line)
    }
}

/// `/a/` of `/a/**`, `^/a/(.*)` or `/a/{rest}`.
fn literal_start(path: &str) -> &str {
    path.trim_start_matches('^').split(['*', '{', '(', '$', '[']).next().unwrap_or_default()
}

pub fn routes(document: &Node) -> Vec<Site> {
    let readers = [envoy, yarp, spring, ocelot, kong, ingress];
    readers.iter().flat_map(|read| read(document)).collect()
}

fn envoy(document: &Node) -> Vec<Site> {
    let address_of = |name: &str| {
        let mut clusters = document.items_at("static_resources.clusters");
        let cluster = clusters.find(|cluster| cluster.text_at("name") == Some(name))?;
        cluster.find_all("socket_address").first()?.text_at("address")
    };
    let hosts = document.find_all("virtual_hosts").into_iter().flat_map(Node::entries);
    let routes = hosts.flat_map(|(_, host)| host.items_at("routes")).filter_map(|route| {
        let prefix = route.text_at("match.prefix").or(route.text_at("match.path"))?;
        let cluster = route.at("route.cluster")?;
        let target = address_of(&cluster.text).unwrap_or(&cluster.text);
        Some(proxy(prefix, target, route.text_at("route.prefix_rewrite"), cluster.line))
    });
    routes.collect()
}

fn yarp(document: &Node) -> Vec<Site> {
    let routes = document.items_at("ReverseProxy.Routes").filter_map(|route| {
        let path = route.at("Match.Path")?;
        let cluster = document.at("ReverseProxy.Clusters")?.get(route.text_at("ClusterId")?)?;
        let address = *cluster.find_all("Address").first()?;
        let prefix = format!("/{}", literal_start(&path.text).trim_start_matches('/'));
        let transform = |key| route.find_all(key).first().map(|value| value.text.as_str());
        let rewrite =
            transform("PathRemovePrefix").and_then(|removed| prefix.strip_prefix(removed));
        let rewrite = rewrite.or(transform("PathPattern").map(literal_start));
        Some(proxy(&prefix, &address.text, rewrite, address.line))
    });
    routes.collect()
}

/// Spring Cloud Gateway, and Zuul before it.
fn spring(document: &Node) -> Vec<Site> {
    let mut sites = Vec::new();
    let lists = document.at("spring.cloud.gateway").map(|gateway| gateway.find_all("routes"));
    for (_, route) in lists.into_iter().flatten().flat_map(Node::entries) {
        let Some(uri) = route.get("uri") else { continue };
        let options = route.items_at("predicates").chain(route.items_at("filters"));
        let options: Vec<String> = options.map(short_form).collect();
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        sites.extend(spring_route(&uri.text, uri.line, &options));
    }
    for (name, route) in document.entries_at("zuul.routes") {
        let target = route.text_at("url").or(route.text_at("serviceId")).unwrap_or(&name.text);
        let strips =
            route.text_at("stripPrefix").or(route.text_at("strip-prefix")) != Some("false");
        let prefix = route.text_at("path").unwrap_or(&route.text);
        sites.push(proxy(prefix, target, strips.then_some("/"), name.line));
    }
    sites
}

/// `Path=/a/**` of a predicate or filter that is written with `name` and `args`.
fn short_form(option: &Node) -> String {
    let Some(name) = option.text_at("name") else { return option.text.clone() };
    let args =
        option.items_at("args").flat_map(|arg| arg.entries().map(|(_, item)| item).chain([arg]));
    let args: Vec<&str> = args.map(|arg| &*arg.text).filter(|text| !text.is_empty()).collect();
    format!("{name}={}", args.join(","))
}

/// The same routes in a `.properties` file.
pub fn spring_properties(settings: &[Setting]) -> Vec<Site> {
    let mut routes = BTreeMap::<&str, Vec<&Setting>>::new();
    for setting in settings.iter().filter(|own| own.key.starts_with("spring.cloud.gateway")) {
        routes.entry(setting.key.split(']').next().unwrap_or_default()).or_default().push(setting);
    }
    let sites = routes.values().filter_map(|route| {
        let uri = route.iter().find(|own| own.key.ends_with("].uri"))?;
        let options: Vec<&str> = route.iter().map(|own| own.value.as_str()).collect();
        Some(spring_route(&uri.value, uri.line, &options))
    });
    sites.flatten().collect()
}

/// `options` are the route's predicates and filters.
fn spring_route(uri: &str, line: u32, options: &[&str]) -> Vec<Site> {
    let after = |start| options.iter().find_map(|option| option.strip_prefix(start));
    let stripped = after("StripPrefix=").and_then(|count| count.trim().parse::<usize>().ok());
    let rewritten =
        after("RewritePath=").and_then(|both| Some(literal_start(both.split_once(',')?.1.trim())));
    let site = |prefix: &str| {
        let rest = |count: usize| {
            literal_start(prefix)
                .split('/')
                .skip(count.saturating_add(1))
                .collect::<Vec<_>>()
                .join("/")
        };
        proxy(prefix, uri, stripped.map(rest).as_deref().or(rewritten), line)
    };
    after("Path=").unwrap_or("/").split(',').map(str::trim).map(site).collect()
}

fn ocelot(document: &Node) -> Vec<Site> {
    let routes =
        document.items_at("Routes").chain(document.items_at("ReRoutes")).filter_map(|route| {
            let host = route.find_all("Host").first().copied().or(route.get("ServiceName"))?;
            let rewrite = route.text_at("DownstreamPathTemplate").map(literal_start);
            Some(proxy(route.text_at("UpstreamPathTemplate")?, &host.text, rewrite, host.line))
        });
    routes.collect()
}

fn kong(document: &Node) -> Vec<Site> {
    let mut sites = Vec::new();
    for service in document.items_at("services") {
        let Some(target) = service.get("url").or(service.get("host")) else { continue };
        for route in service.items_at("routes") {
            let rewrite = (route.text_at("strip_path") != Some("false")).then_some("/");
            sites.extend(
                route
                    .items_at("paths")
                    .map(|path| proxy(&path.text, &target.text, rewrite, path.line)),
            );
        }
    }
    sites
}

/// An Ingress belongs to the cluster, so calls pass through it but it is nobody's dependency.
fn ingress(document: &Node) -> Vec<Site> {
    let paths = document.items_at("spec.rules").flat_map(|rule| rule.items_at("http.paths"));
    let routes = paths.filter_map(|path| {
        let service = path.at("backend.service.name").or(path.at("backend.serviceName"))?;
        Some(Site { weak: true, ..proxy(path.text_at("path")?, &service.text, None, service.line) })
    });
    routes.collect()
}

/// The words of each line that is not a comment.
fn directives(text: &str) -> impl Iterator<Item = (Vec<&str>, u32)> {
    text.lines().zip(1..).flat_map(|(text, line)| {
        let code = text.split('#').next().unwrap_or_default();
        let parts = code.split(';').flat_map(|part| part.split(" {"));
        parts.map(move |part| (part.split_whitespace().filter(|word| *word != "}").collect(), line))
    })
}

pub fn nginx(text: &str) -> Vec<Site> {
    let mut upstreams = HashMap::new();
    let (mut upstream, mut location, mut rewrite) = (None, "/", None);
    let mut passes = Vec::new();
    for (words, line) in directives(text) {
        match words[..] {
            ["upstream", name] => upstream = Some(name),
            ["server", address, ..] => {
                upstreams.extend(upstream.take().map(|name| (name, address)))
            }
            ["location", .., path] => (location, rewrite) = (path, None),
            ["rewrite", _, to, "break"] => rewrite = Some(literal_start(to)),
            ["proxy_pass" | "grpc_pass", url] => passes.push((location, url, rewrite, line)),
            _ => {}
        }
    }
    let sites = passes.into_iter().map(|(location, url, rewrite, line)| {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let rewrite = rewrite.or((!path.is_empty()).then(|| literal_start(path)));
        proxy(location, upstreams.get(host).unwrap_or(&host), rewrite, line)
    });
    sites.collect()
}

pub fn caddy(text: &str) -> Vec<Site> {
    let (mut prefix, mut rewrite) = ("/", None);
    let mut sites = Vec::new();
    for (words, line) in directives(text) {
        match words[..] {
            ["handle"] => (prefix, rewrite) = ("/", None),
            ["handle" | "route", path] => (prefix, rewrite) = (path, None),
            ["handle_path", path] => (prefix, rewrite) = (path, Some("/")),
            ["reverse_proxy", path, target, ..] if path.starts_with('/') => {
                sites.push(proxy(path, target, None, line))
            }
            ["reverse_proxy", target, ..] => sites.push(proxy(prefix, target, rewrite, line)),
            _ => {}
        }
    }
    sites
}
