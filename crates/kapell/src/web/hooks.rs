//! The listener for webhooks. It is the one that faces strangers, so it serves nothing else.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use kapell_ops::webhooks::{Incoming, Receipt, Refusal, Webhooks};

use super::reply::{blocking, refusal};
use super::room;

const LARGEST_BODY: usize = 4 << 20;

pub fn routes(webhooks: Arc<Webhooks>) -> Router {
    room::around(
        Router::new().route("/{service}", post(receive)).with_state(webhooks),
        LARGEST_BODY,
    )
}

async fn receive(
    State(webhooks): State<Arc<Webhooks>>,
    Path(service): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let headers = headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let incoming = Incoming { headers: headers.collect(), body: body.into() };
    blocking(move || match webhooks.receive(&service, &incoming) {
        Ok(receipt @ Receipt::Accepted { .. }) => {
            (StatusCode::ACCEPTED, Json(receipt)).into_response()
        }
        Ok(receipt) => Json(receipt).into_response(),
        Err(reason) => {
            let status = match reason {
                Refusal::NoSuchService => StatusCode::NOT_FOUND,
                Refusal::Unsigned(_) => StatusCode::UNAUTHORIZED,
                Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
                Refusal::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
                Refusal::Full | Refusal::Unstored(_) => StatusCode::SERVICE_UNAVAILABLE,
            };
            refusal(status, &reason.to_string())
        }
    })
    .await
}
