//! The listener for webhooks. It is the one that faces strangers, so it serves nothing else.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use kapell_ops::webhooks::{Incoming, Receipt, Refusal, Webhooks};
use serde_json::json;

use super::reply::blocking;

const LARGEST_BODY: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub fn routes(webhooks: Arc<Webhooks>) -> Router {
    Router::new().route("/{service}", post(receive)).with_state(webhooks)
}

async fn receive(
    State(webhooks): State<Arc<Webhooks>>,
    Path(service): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let body = match tokio::time::timeout(PATIENCE, to_bytes(body, LARGEST_BODY)).await {
        Ok(Ok(body)) => body.into(),
        Ok(Err(_)) => {
            return refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is over 4 MiB, or was cut short",
            );
        }
        Err(_) => return refuse(StatusCode::REQUEST_TIMEOUT, "the body took over 30 seconds"),
    };
    let headers = headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let incoming = Incoming { headers: headers.collect(), body };
    blocking(move || match webhooks.receive(&service, &incoming) {
        Ok(receipt @ Receipt::Accepted { .. }) => {
            (StatusCode::ACCEPTED, Json(receipt)).into_response()
        }
        Ok(receipt) => Json(receipt).into_response(),
        Err(refusal) => {
            let status = match refusal {
                Refusal::NoSuchService => StatusCode::NOT_FOUND,
                Refusal::Unsigned(_) => StatusCode::UNAUTHORIZED,
                Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
                Refusal::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
                Refusal::Full | Refusal::Unstored(_) => StatusCode::SERVICE_UNAVAILABLE,
            };
            refuse(status, &refusal.to_string())
        }
    })
    .await
}

fn refuse(status: StatusCode, reason: &str) -> Response {
    (status, Json(json!({ "error": reason }))).into_response()
}
