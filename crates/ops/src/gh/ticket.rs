//! `--ticket`: one issue, fetched once.

use kapell_jobs::Refusal;
use kapell_jobs::ticket::{Ticket, is_name, parse_url};

use super::{Checkout, Repository, is_users_host};
use crate::{Env, Error};

/// `item` is the backlog key that it belongs to, if there is one.
pub fn ticket(env: &Env, reference: &str, item: Option<&str>) -> Result<Ticket, Error> {
    let (repository, number) = locate(env, reference)?;
    let issue = repository.get(env, &format!("issues/{number}")).map_err(|error| Error {
        hint: error.hint,
        ..Error::usage(format!("TICKET_UNREACHABLE: {}", error.message))
    })?;
    Ok(Ticket::of(issue, item, jiff::Timestamp::now())?)
}

/// Reads `N`, `#N`, `OWNER/NAME#N` or an issue's address.
pub(crate) fn locate(env: &Env, reference: &str) -> Result<(Repository, u64), Error> {
    let reference = reference.trim();
    let invalid = |reason: String| {
        let hint = "give an issue's number, OWNER/NAME#NUMBER, or its address";
        Error::from(Refusal::new("TICKET_FLAG_INVALID", reason, hint))
    };
    if let Some((host, name, number)) = parse_url(reference) {
        let host = host.to_lowercase().trim_start_matches("www.").to_owned();
        if !is_users_host(env, &host) {
            return Err(invalid(format!("gh is not logged in to {host}")));
        }
        return Ok((Repository { host, name }, number));
    }
    let (name, digits) = reference.split_once('#').unwrap_or(("", reference));
    let number = digits.parse().ok().filter(|number| *number > 0 && !digits.starts_with('+'));
    match (number, name.split_once('/')) {
        (Some(number), Some((owner, rest))) if is_name(owner) && is_name(rest) => {
            let host = env.var("GH_HOST").unwrap_or("github.com").to_owned();
            Ok((Repository { host, name: name.to_owned() }, number))
        }
        (Some(number), None) if name.is_empty() => {
            let remote = Checkout { env, dir: &env.dir }.main_remote(None).map_err(|error| {
                invalid(format!("a number needs a GitHub repository here, but {}", error.message))
            })?;
            Ok((remote.repository, number))
        }
        _ => Err(invalid(format!("{reference:?} names no issue"))),
    }
}
