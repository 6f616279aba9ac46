//! From a folder to the workspace that it belongs to.

mod declared;
mod members;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::config::{self, Config, Discovery, Listed, Mode};
use crate::folder::{self, Folder};
use crate::{Absent, Error, Layout, Repo, Workspace};
pub(crate) use members::subfolders;
use members::{Evidence, is_git};

pub(crate) fn discover(dir: &Path) -> Result<Workspace, Error> {
    if is_configured(dir) {
        return configured(dir);
    }
    let found = scan(dir);
    // An initialised workspace further up wins, if `dir` is part of it.
    if let Some(root) = dir.ancestors().skip(1).find(|root| is_configured(root)) {
        let outer = configured(root);
        let holds = |outer: &Workspace| match &found {
            Some(found) => {
                found.root == root
                    || outer.repos.iter().any(|repo| repo.dir != root && dir.starts_with(&repo.dir))
            }
            None => true,
        };
        match outer {
            Ok(outer) if holds(&outer) => return Ok(outer),
            Err(error @ Error::Broken { .. }) => return Err(error),
            _ => {}
        }
    }
    found.ok_or_else(|| Error::NoRepository { dir: dir.to_owned() })
}

fn is_configured(dir: &Path) -> bool {
    dir.join(folder::CONFIG).exists() || dir.join(folder::REGISTRY).exists()
}

/// Looks at `dir` and then at each folder above it, as far as the top of its git work tree.
fn scan(dir: &Path) -> Option<Workspace> {
    let top = git_root(dir);
    let mut found: Option<(&Path, Vec<PathBuf>)> = None;
    for root in dir.ancestors() {
        let evidence = if root == dir || Some(root) == top.as_deref() {
            Evidence::Layout
        } else {
            // Two projects side by side in a home folder do not make it a monorepo.
            Evidence::Declared
        };
        let members = members::of(root, evidence);
        let inner = found.as_ref().map_or(dir, |(inner, _)| inner);
        let holds = members.iter().any(|member| inner.starts_with(member));
        // `services/` belongs to the monorepo above it.
        let groups = members.iter().any(|member| member.parent() == Some(inner));
        let first = found.is_none() && (root == dir || top.is_some());
        if !members.is_empty() && (first || holds || groups) {
            found = Some((root, members));
        }
        if Some(root) == top.as_deref() {
            break;
        }
    }
    match found {
        Some((root, members)) => Some(assemble(root, members)),
        None => {
            let root = top.or_else(|| members::has_manifest(dir).then(|| dir.to_owned()))?;
            Some(assemble(&root, Vec::new()))
        }
    }
}

fn configured(root: &Path) -> Result<Workspace, Error> {
    let Config { discovery } = Folder(root).read_json(folder::CONFIG)?.unwrap_or_default();
    let workspace = match discovery.mode {
        Mode::Auto => scanned(root, &discovery)?,
        Mode::List => listed(root, &discovery.repos)?,
    };
    if workspace.repos.is_empty() && workspace.absent.is_empty() {
        return Err(Error::NoRepository { dir: root.to_owned() });
    }
    Ok(workspace)
}

fn scanned(root: &Path, discovery: &Discovery) -> Result<Workspace, Error> {
    let base = root.join(&discovery.root).canonicalize().map_err(|_| {
        let problem = format!("the discovery root {:?} is not a folder", discovery.root);
        Error::broken(&root.join(folder::CONFIG), problem)
    })?;
    let mut members = members::of(&base, Evidence::Layout);
    let alone = members.is_empty();
    members.retain(|member| {
        let excluded = |name: &String| member.ends_with(name.trim_start_matches("./"));
        may_read(root, member) && !discovery.exclude.iter().any(excluded)
    });
    let is_project = git_root(root).is_some() || members::has_manifest(root);
    let keep_none = members.is_empty() && !(alone && base == root && is_project);
    let mut workspace = assemble(root, members);
    if keep_none {
        workspace.repos.clear();
    }
    keep_registered_names(&mut workspace);
    Ok(workspace)
}

fn listed(root: &Path, listed: &[Listed]) -> Result<Workspace, Error> {
    let broken = |problem: String| Error::broken(&root.join(folder::CONFIG), problem);
    let (mut repos, mut absent) = (Vec::<Repo>::new(), Vec::new());
    for (position, entry) in listed.iter().enumerate() {
        let Listed { name, path } = entry;
        if !config::is_name(name) {
            return Err(broken(format!("{name:?} cannot be the name of a repository")));
        }
        if listed[..position].iter().any(|earlier| earlier.name.eq_ignore_ascii_case(name)) {
            return Err(broken(format!("two repositories are named {name:?}")));
        }
        let folder = root.join(entry.folder());
        if !folder.is_dir() {
            absent.push(Absent { name: name.clone(), path: path.clone(), is_url: entry.is_url() });
        } else if may_read(root, &folder) {
            repos.push(repo(root, &folder, name.clone()));
        } else {
            return Err(broken(format!(
                "{path:?} is outside the workspace and is not a git repository beside it"
            )));
        }
    }
    repos.sort_by(|a, b| a.name.cmp(&b.name));
    let layout = layout(root, &repos);
    let shared = remainder(root, layout, &repos);
    Ok(Workspace { root: root.to_owned(), layout, repos, shared, absent })
}

/// Agents read whatever is named here, and a cloned workspace must not name `~/.ssh`.
fn may_read(root: &Path, folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| {
        let hidden = real.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        real == root
            || !hidden && (real.starts_with(root) || is_git(&real) && !root.starts_with(&real))
    })
}

/// A registry may know `./My_Repo` as `my-repo`, and its files go by that name.
fn keep_registered_names(workspace: &mut Workspace) {
    #[derive(Deserialize)]
    struct Names {
        repos: Vec<Listed>,
    }
    // `sync` and `status` report a broken registry. Finding repositories does not depend on it.
    let Ok(Some(Names { repos })) = workspace.folder().read_json(folder::REGISTRY) else { return };
    for Listed { name, path } in repos {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let path = if path.is_empty() { "." } else { path };
        let free = config::is_name(&name) && workspace.all().all(|repo| repo.name != name);
        if let Some(repo) = workspace.repos.iter_mut().find(|repo| free && repo.path == path) {
            repo.name = name;
        }
    }
    workspace.repos.sort_by(|a, b| a.name.cmp(&b.name));
}

fn assemble(root: &Path, members: Vec<PathBuf>) -> Workspace {
    let mut uses = BTreeMap::<String, usize>::new();
    for member in &members {
        *uses.entry(folder_name(member)).or_default() += 1;
    }
    let named = |member: &PathBuf| {
        let name = folder_name(member);
        let name = if uses[&name] > 1 { relative(root, member).replace('/', "-") } else { name };
        repo(root, member, name)
    };
    let mut repos: Vec<Repo> = members.iter().map(named).collect();
    let layout = layout(root, &repos);
    let mut shared = remainder(root, layout, &repos);
    let is_project = layout != Layout::Repositories || is_git(root);
    if repos.is_empty() || is_project && members::has_own_source(root, &members) {
        repos.extend(shared.take());
    }
    repos.sort_by(|a, b| a.name.cmp(&b.name));
    Workspace { root: root.to_owned(), layout, repos, shared, absent: Vec::new() }
}

fn layout(root: &Path, repos: &[Repo]) -> Layout {
    let mut inner = repos.iter().filter(|repo| repo.dir != root).peekable();
    if inner.peek().is_none() {
        Layout::Single
    } else if inner.all(|repo| is_git(&repo.dir)) {
        Layout::Repositories
    } else {
        Layout::Monorepo
    }
}

/// The root as a repository of its own, if it holds anything of interest.
fn remainder(root: &Path, layout: Layout, repos: &[Repo]) -> Option<Repo> {
    let wanted = layout != Layout::Repositories || is_git(root) || members::has_compose_file(root);
    if !wanted || repos.iter().any(|repo| repo.dir == root) {
        return None;
    }
    let mut name = folder_name(root);
    while repos.iter().any(|repo| repo.name == name) {
        name.push_str("-root");
    }
    Some(repo(root, root, name))
}

fn repo(root: &Path, folder: &Path, name: String) -> Repo {
    let dir = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    // A link to a clone elsewhere is known by the link's name.
    let linked = folder.starts_with(root) && folder.is_symlink();
    let path = relative(root, if linked { folder } else { &dir });
    Repo { name, git_root: git_root(&dir), path, dir }
}

fn folder_name(dir: &Path) -> String {
    let name = dir.file_name().map_or("root".into(), |name| name.to_string_lossy());
    name.replace(|c: char| c.is_control() || c == '\\', "-")
}

fn relative(root: &Path, dir: &Path) -> String {
    let way = kapell_base::paths::relative(root, dir).to_string_lossy().into_owned();
    if way.is_empty() { ".".into() } else { way }
}

fn git_root(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().find(|dir| is_git(dir)).map(Path::to_owned)
}
