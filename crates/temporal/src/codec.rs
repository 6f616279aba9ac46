//! Keeps large payloads out of Temporal: each goes to the store, and its hash takes its place.

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use kapell_engine::Hash;
use kapell_runtime::Error;
use temporalio_common::data_converters::{
    DataConverter, DefaultFailureConverter, PayloadCodec, PayloadConversionError, PayloadConverter,
    SerializationContextData,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::store::Store;

/// With the longest history that a workflow keeps, this stays far below Temporal's 50 MB.
const LARGEST: usize = 16 << 10;
const MARK: &str = "kapell-stored";

struct Codec(Store);

pub fn converter(store: Store) -> DataConverter {
    DataConverter::new(
        PayloadConverter::default(),
        DefaultFailureConverter::default(),
        Codec(store),
    )
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for Codec {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        all(payloads.into_iter().map(|payload| put_away(self.0.clone(), payload)))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        all(payloads.into_iter().map(|payload| bring_back(self.0.clone(), payload)))
    }
}

fn all<F>(conversions: impl Iterator<Item = F>) -> Converted
where
    F: Future<Output = Result<Payload, Error>> + Send + 'static,
{
    let failed = |error: Error| PayloadConversionError::EncodingError(error.into());
    try_join_all(conversions).map(move |all| all.map_err(failed)).boxed()
}

async fn put_away(store: Store, mut payload: Payload) -> Result<Payload, Error> {
    if payload.data.len() > LARGEST {
        let hash = Hash::of(&payload.data).to_string();
        store.put(&key(&hash), std::mem::take(&mut payload.data)).await?;
        payload.metadata.insert(MARK.to_owned(), hash.into_bytes());
    }
    Ok(payload)
}

async fn bring_back(store: Store, mut payload: Payload) -> Result<Payload, Error> {
    if let Some(hash) = payload.metadata.remove(MARK) {
        let key = key(&String::from_utf8_lossy(&hash));
        let missing =
            || Error::Cluster(format!("the store has no {key}; do all workers use the same one?"));
        payload.data = store.get(&key).await?.ok_or_else(missing)?;
    }
    Ok(payload)
}

fn key(hash: &str) -> String {
    format!("v1/payloads/{hash}")
}
