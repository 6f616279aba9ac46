//! Inside one clone, an answer can only name that clone. The person may not expect that.

use std::path::Path;

use kapell_workspace::{Layout, Workspace};

use crate::Env;

/// A larger folder, such as /tmp, is nobody's folder of repositories.
const MOST_LOOKED_AT: usize = 500;

/// Says that the clones beside this one are left out, unless `init` has settled that.
pub fn neighbours_left_out(env: &Env) -> Option<String> {
    let is_clone = |dir: &Path| dir.join(".git").exists();
    let top = env.dir.ancestors().find(|dir| is_clone(dir))?;
    let above = top.parent()?;
    let entries = above.read_dir().ok()?.take(MOST_LOOKED_AT).flatten();
    let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let others = visible.map(|entry| entry.path()).filter(|dir| dir != top && is_clone(dir));
    let others = match others.count() {
        0 => return None,
        1 => "the repository".to_owned(),
        count => format!("the {count} repositories"),
    };
    let workspace = Workspace::discover(&env.dir).ok()?;
    let is_alone = workspace.root == top && workspace.layout == Layout::Single;
    let name = &workspace.repos.first().filter(|_| is_alone && !workspace.is_registered())?.name;
    Some(format!(
        "this covers {name} alone; to take in {others} beside it, run kapell in {}",
        above.display()
    ))
}
