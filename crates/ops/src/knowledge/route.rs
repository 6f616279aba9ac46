use kapell_index::Routing;
use kapell_workspace::Workspace;

use super::open_index;
use crate::{Env, Error};

/// Ranks the repositories that may own a ticket, with the lines to open in each.
pub fn route(env: &Env, text: &str) -> Result<Routing, Error> {
    if text.trim().is_empty() {
        return Err(Error::usage("the ticket is blank")
            .hint("describe the problem, or pass - and send it on standard input"));
    }
    let workspace = Workspace::discover(&env.dir)?;
    let hints = workspace.hints()?;
    let mut routing = open_index(env, &workspace)?.route(text, &hints);
    routing.warnings.extend(workspace.routing_warnings(text));
    routing.warnings.extend(super::neighbours_left_out(env));
    Ok(routing)
}
