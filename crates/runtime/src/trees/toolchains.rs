//! What build tools need in a worktree: caches of the run's own, in place of the user's.

use std::fs;

use super::Trees;
use super::checkout::Site;
use super::error::{At, Result};
use super::lanes::Access;
use super::layout::Target;

pub const OFFLINE: &[(&str, &str)] = &[("CARGO_NET_OFFLINE", "true"), ("UV_NO_SYNC", "1")];

/// Variables that name a cache, each with its folder.
const CACHES: [(&str, &str); 4] = [
    ("XDG_CACHE_HOME", ""),
    ("GOCACHE", "go"),
    ("npm_config_cache", "npm"),
    ("UV_CACHE_DIR", "uv"),
];

pub fn provide(trees: &Trees, _site: &Site, _target: &Target, access: &mut Access) -> Result<()> {
    let caches = trees.worktrees_dir().join("caches");
    fs::create_dir_all(&caches).at(&caches)?;
    let var = |(name, dir): (&str, &str)| (name.to_owned(), caches.join(dir).display().to_string());
    access.env.extend(CACHES.map(var));
    access.write.push(caches);
    Ok(())
}
