//! Small systems, written as projects in each language write them.
//!
//! A file in `systems/` lists every edge, and then the files, each after a `-- repo/path --` line.

use std::collections::{BTreeMap, BTreeSet};

use crate::{edges, scratch};

fn check(system: &str) {
    let mut parts = system.split("\n-- ");
    let expected: BTreeSet<&str> = parts.next().unwrap().lines().collect();
    let mut repos = BTreeMap::<&str, Vec<(&str, &str)>>::new();
    for part in parts {
        let (path, text) = part.split_once(" --\n").unwrap();
        let (repo, path) = path.split_once('/').unwrap();
        repos.entry(repo).or_default().push((path, text));
    }
    let scratch = scratch();
    repos.iter().for_each(|(repo, files)| scratch.repo(repo, files));
    let map = scratch.kapell(&["map", "--json"]).exits(0).json();
    let found = edges(&map);
    let found: BTreeSet<&str> = found.iter().map(String::as_str).collect();
    let (missed, extra) = (&expected - &found, &found - &expected);
    assert!(
        missed.is_empty() && extra.is_empty(),
        "missed {missed:#?}\nextra {extra:#?}\nunmatched {:#}",
        map["unmatched"]
    );
}

macro_rules! systems {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("systems/", stringify!($name), ".txt")));
        }
    )*};
}

systems!(
    typescript,
    python,
    go,
    jvm,
    dotnet,
    rust,
    ruby_and_php,
    graphql_sockets_and_gateways,
    script_wrappers,
    typed_wrappers,
    settings_and_requests
);
