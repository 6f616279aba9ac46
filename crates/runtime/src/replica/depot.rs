//! Where things lie in the store. This is a stored format, and `docs/temporal.md` lists its keys.

use std::collections::BTreeSet;

use kapell_engine::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::Error;

/// Starts every key, so that a later format can live beside this one.
const VERSION: &str = "v1";
pub const INDEX: &str = "index";

/// One run's view of the store.
pub struct Depot<'a> {
    pub cluster: &'a dyn Cluster,
    pub run: &'a str,
}

/// An object that a listing found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    /// What follows the folder.
    pub name: String,
    /// Changes with its content.
    pub tag: String,
}

impl Depot<'_> {
    pub fn own(&self, name: &str) -> String {
        format!("runs/{}/{name}", self.run)
    }

    pub fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        let bytes = self.cluster.get(&versioned(key))?;
        let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        parsed.map_err(|error| self.damaged(&format!("{key} cannot be read: {error}")))
    }

    pub fn write(&self, key: &str, content: &impl Serialize) -> Result<(), Error> {
        self.cluster.put(&versioned(key), json(content))
    }

    /// False if someone else has put something there.
    pub fn create(&self, key: &str, content: &impl Serialize) -> Result<bool, Error> {
        let (key, bytes) = (versioned(key), json(content));
        // A request whose answer was lost is sent again, and then meets itself.
        Ok(self.cluster.create(&key, bytes.clone())? || self.cluster.get(&key)? == Some(bytes))
    }

    pub fn list(&self, folder: &str, most: usize) -> Result<Vec<Listed>, Error> {
        self.cluster.list(&versioned(folder), most)
    }

    pub fn delete(&self, key: &str) -> Result<(), Error> {
        self.cluster.delete(&versioned(key))
    }

    pub fn put(&self, bytes: Vec<u8>) -> Result<Hash, Error> {
        self.put_in(&self.own("objects"), bytes)
    }

    pub fn get(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        self.get_from(&self.own("objects"), hash)
    }

    pub fn put_shared(&self, bytes: Vec<u8>) -> Result<Hash, Error> {
        self.put_in("packs", bytes)
    }

    pub fn get_shared(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        self.get_from("packs", hash)
    }

    pub fn history<T: DeserializeOwned>(
        &self,
        shelf: &str,
        head: &str,
    ) -> Result<Option<T>, Error> {
        self.read(&format!("history/{shelf}/{head}"))
    }

    pub fn histories(&self, shelf: &str) -> Result<BTreeSet<String>, Error> {
        let found = self.list(&format!("history/{shelf}"), usize::MAX)?;
        Ok(found.into_iter().map(|found| found.name).collect())
    }

    /// The first to file it stands, and any would do.
    pub fn file_history(&self, shelf: &str, head: &str, it: &impl Serialize) -> Result<(), Error> {
        self.create(&format!("history/{shelf}/{head}"), it).map(drop)
    }

    pub fn damaged(&self, cause: &str) -> Error {
        Error::Cluster(format!(
            "the store's copy of run {} is damaged ({cause}); restore {} from a backup, or start a new run",
            self.run,
            self.cluster.address().store
        ))
    }

    fn put_in(&self, folder: &str, bytes: Vec<u8>) -> Result<Hash, Error> {
        let hash = Hash::of(&bytes);
        self.cluster.put(&versioned(&format!("{folder}/{hash}")), bytes).map(|()| hash)
    }

    fn get_from(&self, folder: &str, hash: Hash) -> Result<Vec<u8>, Error> {
        let bytes = self.cluster.get(&versioned(&format!("{folder}/{hash}")))?;
        let whole = bytes.filter(|bytes| Hash::of(bytes) == hash);
        whole.ok_or_else(|| self.damaged(&format!("the object {hash:.12} is missing or altered")))
    }
}

fn versioned(key: &str) -> String {
    format!("{VERSION}/{key}")
}

fn json(content: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(content).expect("it is plain data")
}
