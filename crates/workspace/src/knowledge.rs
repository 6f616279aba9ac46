//! What people and models have written about a repository.

use kapell_index::Hints;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::ledger::Ledger;
use crate::registry::Registry;
use crate::{Error, Layout, Profile, Repo, Summary, Workspace, discover, folder};

/// All of it is empty in a workspace that was never initialised.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Knowledge {
    /// The context file's frontmatter.
    pub profile: Profile,
    /// The rest of the context file.
    pub prose: Option<String>,
    /// The skill file, without its frontmatter.
    pub notes: Option<String>,
    pub summary: Option<Summary>,
}

impl Workspace {
    pub fn knowledge(&self, repo: &Repo) -> Result<Knowledge, Error> {
        let (profile, prose) = match self.context(&repo.name)? {
            Some(Context { profile, prose, .. }) => (profile, Some(prose)),
            None => (self.registered_profile(&repo.name), None),
        };
        let notes = self.folder().read(&folder::notes(&repo.name))?;
        let notes =
            notes.map(|text| kapell_base::text::without_front_matter(&text).trim().to_owned());
        Ok(Knowledge {
            profile,
            prose: prose.filter(|prose| !prose.is_empty()),
            notes: notes.filter(|notes| !notes.is_empty()),
            summary: self.summary(&repo.name),
        })
    }

    /// What people wrote that bears on routing. What `sync` filled in, the index knows already.
    pub fn hints(&self) -> Result<Vec<Hints>, Error> {
        let ledger = Ledger::load(self.folder())?;
        let mut hints = Vec::new();
        for repo in &self.repos {
            let Some(Context { mut profile, .. }) = self.context(&repo.name)? else { continue };
            let mut generated = ledger.of(&repo.name).generated;
            for (list, generated) in profile.lists().into_iter().zip(generated.lists()) {
                list.retain(|item| !generated.contains(item));
            }
            hints.push(hints_of(&repo.name, profile));
        }
        Ok(hints)
    }

    fn registered_profile(&self, name: &str) -> Profile {
        let registry = Registry::load(self.folder()).ok().flatten();
        registry
            .and_then(|registry| Some(registry.entry(name)?.profile.clone()))
            .unwrap_or_default()
    }

    /// Why the owner of a ticket may not be among the candidates.
    pub fn routing_warnings(&self, text: &str) -> Vec<String> {
        let absent = self.absent.iter().map(|absent| {
            format!(
                "{} is listed in config.json but is not on disk; run `kapell sync`",
                absent.name
            )
        });
        let mut warnings: Vec<String> = absent.collect();
        if self.layout == Layout::Repositories {
            let is_gap = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_');
            for folder in discover::subfolders(&self.root) {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                let known =
                    self.repos.iter().any(|repo| repo.path.split('/').next() == Some(&name));
                if !known && text.split(is_gap).any(|word| word.eq_ignore_ascii_case(&name)) {
                    warnings.push(format!(
                        "the ticket mentions the folder {name}, which is not one of the workspace's repositories"
                    ));
                }
            }
        }
        warnings
    }

    pub(crate) fn context(&self, name: &str) -> Result<Option<Context>, Error> {
        let file = folder::context(name);
        let text = self.folder().read(&file)?;
        text.map(|text| Context::parse(&self.folder().path(&file), &text)).transpose()
    }

    /// A malformed summary counts as none: `status` says so and `graph` writes it again.
    pub(crate) fn summary(&self, name: &str) -> Option<Summary> {
        self.folder().read_json(&folder::summary(name)).ok().flatten()
    }
}

fn hints_of(name: &str, profile: Profile) -> Hints {
    let auth = profile.auth_contracts.unwrap_or_default();
    let config = profile.config_contracts.unwrap_or_default();
    let data = profile.data_contracts.unwrap_or_default();
    Hints {
        repo: name.to_owned(),
        owns: profile.owns,
        endpoints: profile.endpoints,
        events: [profile.emits, profile.consumes].concat(),
        stack: [profile.languages, profile.frameworks].concat(),
        team: profile.owner.and_then(|owner| owner.team),
        error_codes: profile.error_contracts.unwrap_or_default().codes,
        claims: [auth.requires, auth.issues, auth.scopes].concat(),
        settings: [config.env_vars, config.feature_flags].concat(),
        data: [data.shared_tables, data.shared_cache_keys].concat(),
    }
}
