//! A user's checkout, under their own git configuration, and the GitHub repositories of its remotes.

use std::path::Path;
use std::process::Command;

use kapell_base::git;
use kapell_jobs::ticket::is_name;

use super::{PATIENCE, Repository, is_users_host, run};
use crate::{Env, Error};

#[derive(Clone, Copy)]
pub(crate) struct Checkout<'a> {
    pub env: &'a Env,
    pub dir: &'a Path,
}

#[derive(Debug, Clone)]
pub(crate) struct Remote {
    pub name: String,
    pub repository: Repository,
}

impl Checkout<'_> {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut git = git::users(self.dir);
        let vars =
            self.env.vars.iter().filter(|(name, _)| !git::HOOK_VARIABLES.contains(&name.as_str()));
        git.env_clear().envs(vars).args(args);
        git
    }

    /// It has no time limit: a push may be large, or wait for a passphrase.
    pub fn feed(&self, command: Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut words = command.get_args().skip(2).map(|word| word.display().to_string());
        let verb = words.find(|word| word != "-c" && !word.contains('=')).unwrap_or_default();
        drop(words);
        let output = run(command, input, None)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let (dir, said) = (self.dir.display(), String::from_utf8_lossy(&output.stderr));
        Err(Error::failed(format!("git {verb} failed in {dir}: {}", said.trim())))
    }

    pub fn line(&self, command: Command, input: &[u8]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.feed(command, input)?).trim().to_owned())
    }

    pub fn git(&self, args: &[&str]) -> Result<String, Error> {
        self.line(self.command(args), &[])
    }

    /// Where branches are pushed: `wanted`, else git's own default, `origin`, or the only remote.
    pub fn own_remote(&self, wanted: Option<&str>) -> Result<Remote, Error> {
        let all = self.git(&["remote"])?;
        let (all, default): (Vec<&str>, _) =
            (all.lines().collect(), self.git(&["config", "remote.pushDefault"]).ok());
        let usual = if let [only] = all[..] { only } else { "origin" };
        let name = wanted.or(default.as_deref()).unwrap_or(usual);
        if !all.contains(&name) {
            return Err(Error::usage(format!("{} has no remote `{name}`", self.dir.display()))
                .hint("add it with `git remote add`"));
        }
        self.remote(name)
    }

    /// Where issues and pull requests are. For a fork that is `upstream`, as it is for gh.
    pub fn main_remote(&self, wanted: Option<&str>) -> Result<Remote, Error> {
        let upstream = self.remote("upstream").ok().filter(|_| wanted.is_none());
        upstream.map_or_else(|| self.own_remote(wanted), Ok)
    }

    fn remote(&self, name: &str) -> Result<Remote, Error> {
        // `insteadOf` may expand a short form, or lead to a mirror.
        let written = self.git(&["config", &format!("remote.{name}.url")])?;
        let urls = [written, self.git(&["remote", "get-url", "--", name])?];
        let repository = urls.iter().find_map(|url| self.repository_at(url)).ok_or_else(|| {
            // The address is left out, since it may hold a token.
            Error::usage(format!("the remote `{name}` of {} is not on GitHub", self.dir.display()))
                .hint("for GitHub Enterprise, run `gh auth login --hostname HOST` or set GH_HOST")
        })?;
        Ok(Remote { name: name.to_owned(), repository })
    }

    fn repository_at(&self, url: &str) -> Option<Repository> {
        let (host, name) = split(url)?;
        let aliased = || {
            let mut ssh = Command::new("ssh");
            ssh.env_clear().envs(&self.env.vars).args(["-G", "--", &host]);
            let settings = String::from_utf8(run(ssh, &[], Some(PATIENCE)).ok()?.stdout).ok()?;
            settings.lines().find_map(|line| Some(line.strip_prefix("hostname ")?.to_owned()))
        };
        let known = |host: String| {
            let host = if host == "ssh.github.com" { "github.com".to_owned() } else { host };
            is_users_host(self.env, &host).then_some(host)
        };
        let host =
            known(host.clone()).or_else(|| known((!url.starts_with("http")).then(aliased)??))?;
        Some(Repository { host, name })
    }
}

/// The host and the `OWNER/NAME` of a remote's address.
fn split(url: &str) -> Option<(String, String)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.trim_matches('/');
    let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
    let is_sound = [host, owner, name].into_iter().all(is_name);
    is_sound.then(|| (host.to_lowercase(), format!("{owner}/{name}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_address_names_its_repository() {
        for url in [
            "git@github.com:acme/shop.git",
            "ssh://git@GitHub.com:22/acme/shop",
            "https://me:token@github.com/acme/shop.git/",
        ] {
            assert_eq!(super::split(url), Some(("github.com".into(), "acme/shop".into())), "{url}");
        }
        for url in ["/srv/acme/shop.git", "file:///acme/shop", "https://github.com/a/b/c", "h:../x"]
        {
            assert_eq!(super::split(url), None, "{url}");
        }
    }
}
