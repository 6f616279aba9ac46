//! The store that workers share: a folder, or a bucket of S3.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kapell_runtime::Error;
use kapell_runtime::replica::Listed;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use url::Url;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    url: Arc<str>,
    /// S3 lists keys in order, so a listing of the first few need not fetch the rest.
    lists_in_order: bool,
}

impl Store {
    /// `vars` holds the usual `AWS_*` variables.
    pub fn open(address: &str, vars: &BTreeMap<String, String>) -> Result<Self, Error> {
        let wrong = |cause: &dyn std::fmt::Display| {
            Error::Unreachable(format!(
                "cannot use the store {address}: {cause}; --store takes a folder that exists, or s3://BUCKET/PREFIX"
            ))
        };
        let url = Url::parse(address).map_err(|error| wrong(&error))?;
        let objects: Arc<dyn ObjectStore> = match (url.scheme(), url.to_file_path()) {
            ("file", Ok(folder)) => {
                let files = LocalFileSystem::new_with_prefix(folder).map_err(|it| wrong(&it))?;
                Arc::new(files.with_fsync(true).with_automatic_cleanup(true))
            }
            ("s3", _) => Arc::new(bucket(&url, vars).map_err(|error| wrong(&error))?),
            _ => return Err(wrong(&"it is neither")),
        };
        Ok(Self { objects, url: address.into(), lists_in_order: url.scheme() == "s3" })
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        match async { self.objects.get(&key.into()).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let put = self.objects.put(&key.into(), bytes.into()).await;
        put.map(drop).map_err(|error| self.failure(&error))
    }

    pub async fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool, Error> {
        match self.objects.put_opts(&key.into(), bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        match self.objects.delete(&key.into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub async fn list(&self, folder: &str, most: usize) -> Result<Vec<Listed>, Error> {
        let found = self.objects.list(Some(&folder.into())).map_ok(|object| Listed {
            name: object.location.filename().unwrap_or_default().to_owned(),
            tag: object.e_tag.unwrap_or_else(|| object.last_modified.to_string()),
        });
        let found = found.take(if self.lists_in_order { most } else { usize::MAX });
        let mut found: Vec<Listed> = found.try_collect().await.map_err(|it| self.failure(&it))?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        found.truncate(most);
        Ok(found)
    }

    /// Proves that it answers, takes writes, and refuses to create a key twice, which is what keeps
    /// a worker that was overtaken from writing.
    pub async fn probe(&self) -> Result<(), Error> {
        let create = || self.create("probe", b"kapell".to_vec());
        if create().await? && create().await? {
            self.delete("probe").await?;
            return Err(Error::Unreachable(format!(
                "the store {} ignores conditional writes, which kapell needs; use one that honours If-None-Match",
                self.url
            )));
        }
        Ok(())
    }

    fn failure(&self, error: &object_store::Error) -> Error {
        Error::Unreachable(format!(
            "the store {} fails: {error}; check --store, and for S3 the AWS_* variables",
            self.url
        ))
    }
}

fn bucket(url: &Url, vars: &BTreeMap<String, String>) -> object_store::Result<impl ObjectStore> {
    // Callers that can wait try again themselves. A person should hear of a wrong address at once.
    let retry =
        RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(5), ..<_>::default() };
    let client = object_store::aws::AmazonS3ConfigKey::Client;
    let mut builder = AmazonS3Builder::new()
        .with_url(url.as_str())
        .with_retry(retry)
        .with_config(client(ClientConfigKey::Timeout), "10m");
    for (name, value) in vars.iter().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(key) = name.to_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    Ok(PrefixStore::new(builder.build()?, Path::from_url_path(url.path())?))
}
