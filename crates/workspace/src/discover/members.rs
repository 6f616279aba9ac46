//! Which folders under a root are repositories or services of their own.

use std::fs;
use std::path::{Path, PathBuf};

use super::declared;

/// How much it takes for a folder to count as a workspace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// Clones or projects side by side are enough.
    Layout,
    /// It needs a list of members, or projects under `services/` and the like.
    Declared,
}

/// Folders whose children are services.
const SERVICE_GROUPS: &[&str] = &["services", "apps", "microservices", "applications"];
/// Folders whose children are members if they have a manifest.
const PROJECT_GROUPS: &[&str] = &["packages", "libs", "components", "modules", "projects"];
/// Folders whose clones are members even where other clones lie directly under the root.
const CLONE_GROUPS: &[&str] = &["backend", "backends", "frontend", "frontends"];
/// As deep as `src/Services/Catalog/Catalog.Api` lies under `src/Services`.
const GROUP_DEPTH: usize = 2;
/// Folders that hold manifests and are not services.
const SIDE_FOLDERS: &str = "bench benches benchmarks bin build buildSrc ci config coverage demo \
    demos deploy deployment dist doc docker docs e2e example examples fixtures fuzz gen hack infra \
    node_modules proto protos sample samples scripts target templates test testdata tests \
    third_party tools vendor venv website";
const CODE: &str = "c cpp cs dart ex go java js jsx kt php py rb rs scala swift ts tsx";
/// Deep enough for a Java package.
const CODE_DEPTH: usize = 7;
const MANIFESTS: &str = "package.json go.mod Cargo.toml pom.xml build.gradle build.gradle.kts \
    pyproject.toml requirements.txt setup.py Pipfile Gemfile composer.json mix.exs build.sbt \
    deno.json pubspec.yaml Package.swift Dockerfile";

/// The members of `root`, sorted. None means that it is not a workspace of several.
pub(super) fn of(root: &Path, evidence: Evidence) -> Vec<PathBuf> {
    let mut members = declared::members(root);
    let is_built_whole = has_manifest(root);
    for group in SERVICE_GROUPS {
        // In a single application, `services/` and `apps/` hold modules, not programs.
        let bare = evidence == Evidence::Layout && !is_built_whole && !root.ends_with("src");
        let is_service = |dir: &PathBuf| bare || is_project(dir) || dir.join("main.go").exists();
        members.extend(subfolders(&root.join(group)).into_iter().filter(is_service));
    }
    let mut clones = Vec::new();
    if evidence == Evidence::Layout || !members.is_empty() {
        let groups = PROJECT_GROUPS.iter().chain(&["src"]).map(|group| root.join(group));
        let (projects, rest): (Vec<_>, Vec<_>) =
            groups.flat_map(|group| subfolders(&group)).partition(|dir| is_project(dir));
        members.extend(projects);
        let children =
            subfolders(root).into_iter().filter(|dir| !is_side_folder(dir) || is_git(dir));
        let (git, plain): (Vec<_>, Vec<_>) = children.partition(|dir| is_git(dir));
        if git.is_empty() || is_git(root) {
            members.extend(plain.iter().filter(|dir| has_manifest(dir)).cloned());
        }
        // Deep inside a single application, a manifest is a plugin's or a fixture's.
        if !is_built_whole || members.len() > 1 {
            let services = SERVICE_GROUPS.iter().flat_map(|group| subfolders(&root.join(group)));
            let nested = rest.into_iter().chain(services).filter(|dir| !is_project(dir));
            members.extend(nested.flat_map(|dir| projects_in(&dir, GROUP_DEPTH)));
        }
        clones = git;
        if !is_built_whole && is_git(root) {
            let groups = plain.iter().filter(|dir| !is_project(dir));
            members.extend(groups.flat_map(|dir| projects_in(dir, 1)));
        } else if !is_built_whole {
            // Beside clones, another folder of them may be an archive or somebody's downloads.
            let is_alone = clones.is_empty();
            let groups = subfolders(root).into_iter().filter(|dir| {
                !is_project(dir)
                    && (is_alone || CLONE_GROUPS.iter().any(|name| dir.ends_with(name)))
            });
            clones.extend(groups.flat_map(|dir| subfolders(&dir)).filter(|dir| is_git(dir)));
        }
    }
    // What lies in a clone belongs to it, whatever the clone is called.
    members.retain(|member| {
        let inside = member.canonicalize().is_ok_and(|real| real.starts_with(root) && real != root);
        inside && !clones.iter().any(|clone| member.starts_with(clone))
    });
    members.sort();
    members.dedup();
    // A folder that only groups other members, such as a Maven parent, is not one.
    let groups: Vec<PathBuf> = (members.windows(2))
        .filter(|pair| pair[1].starts_with(&pair[0]) && !has_own_source(&pair[0], &members))
        .map(|pair| pair[0].clone())
        .collect();
    members.retain(|member| !groups.contains(member));
    if members.len() < 2 && clones.is_empty() {
        return Vec::new();
    }
    members.extend(clones);
    members.sort();
    members
}

/// The projects in a folder that only groups them, or the folder itself if its `src` is one.
fn projects_in(dir: &Path, depth: usize) -> Vec<PathBuf> {
    if is_side_folder(dir) || dir.ends_with("main") {
        Vec::new()
    } else if is_project(dir) || has_manifest(&dir.join("src")) {
        has_code(dir, CODE_DEPTH).then(|| dir.to_owned()).into_iter().collect()
    } else if depth == 0 || has_entry(dir, is_code) {
        Vec::new()
    } else {
        subfolders(dir).iter().flat_map(|dir| projects_in(dir, depth - 1)).collect()
    }
}

pub(super) fn is_git(dir: &Path) -> bool {
    let git = dir.join(".git");
    git.is_file() || git.join("HEAD").exists()
}

fn is_project(dir: &Path) -> bool {
    has_manifest(dir) || is_git(dir)
}

pub(super) fn has_manifest(dir: &Path) -> bool {
    has_entry(dir, |name| {
        MANIFESTS.split(' ').any(|manifest| manifest == name)
            || [".csproj", ".fsproj", ".gemspec"].iter().any(|end| name.ends_with(end))
    })
}

pub(super) fn has_compose_file(dir: &Path) -> bool {
    has_entry(dir, |name| {
        name.contains("compose") && (name.ends_with(".yml") || name.ends_with(".yaml"))
    })
}

/// Whether `root` is a program too, beside its members.
pub(super) fn has_own_source(root: &Path, members: &[PathBuf]) -> bool {
    let is_main = |name: &str| {
        is_code(name)
            && ["main.", "app.", "server.", "index.", "manage."]
                .iter()
                .any(|main| name.starts_with(main))
    };
    let is_own = |dir: &PathBuf| {
        !is_side_folder(dir) && !members.iter().any(|member| member.starts_with(dir))
    };
    // A repository with submodules need have no manifest that kapell knows.
    (has_manifest(root) || members.iter().all(|member| is_git(member)))
        && (has_entry(root, is_main)
            || subfolders(root).into_iter().filter(is_own).any(|dir| has_code(&dir, CODE_DEPTH)))
}

fn has_code(dir: &Path, depth: usize) -> bool {
    has_entry(dir, is_code)
        || depth > 0 && subfolders(dir).iter().any(|dir| has_code(dir, depth - 1))
}

fn is_code(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, extension)| CODE.split(' ').any(|known| known == extension))
}

fn is_side_folder(dir: &Path) -> bool {
    SIDE_FOLDERS.split(' ').any(|name| dir.ends_with(name))
}

fn has_entry(dir: &Path, wanted: impl Fn(&str) -> bool) -> bool {
    let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().is_some_and(&wanted))
}

pub(crate) fn subfolders(dir: &Path) -> Vec<PathBuf> {
    let is_folder = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let kind = entry.file_type();
        !name.starts_with('.')
            && !matches!(&*name, "node_modules" | "__pycache__" | "target")
            && kind.is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && is_git(&entry.path()))
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(is_folder).map(|entry| entry.path()).collect()
}
