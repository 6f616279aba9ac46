//! The settings that name a Temporal server and a store.

use kapell_runtime::replica::Address;
use url::Url;

use crate::{Env, Error};

/// From the environment, where the flags are too, or else from the user's own file. A project's
/// file has no say: it would choose where the user's code is sent.
pub fn configured(env: &Env) -> Result<Option<Address>, Error> {
    let file = crate::settings::workers(env)?;
    let value = |name: &str, in_file: Option<String>| env.var(name).map(str::to_owned).or(in_file);
    let namespace = value("TEMPORAL_NAMESPACE", file.namespace).unwrap_or_else(|| "default".into());
    match (value("KAPELL_TEMPORAL", file.temporal), value("KAPELL_STORE", file.store)) {
        (None, None) => Ok(None),
        (Some(temporal), _) if temporal == "off" => Ok(None),
        (Some(temporal), Some(store)) => {
            Ok(Some(Address { temporal, namespace, store: as_url(store)? }))
        }
        _ => Err(Error::usage("a Temporal server and a store go together, and only one is set")
            .hint("give both --temporal HOST:PORT and --store URL")),
    }
}

fn as_url(store: String) -> Result<String, Error> {
    let url = Url::from_file_path(&store).ok().or_else(|| Url::parse(&store).ok());
    url.map(|url| url.as_str().trim_end_matches('/').to_owned()).ok_or_else(|| {
        Error::usage(format!("the store `{store}` is neither an absolute path nor a URL"))
            .hint("write it as /mnt/kapell or s3://BUCKET/PREFIX")
    })
}
