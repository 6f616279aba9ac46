//! An operation's result as a response.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use kapell_ops::{Error, ErrorKind};
use serde::Serialize;
use serde_json::json;

/// Runs it on a thread of its own. It goes on to its end even if the caller hangs up.
pub async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| of::<()>(Err(Error::failed(panic))))
}

pub fn refusal(status: StatusCode, reason: &str) -> Response {
    (status, Json(json!({ "error": reason }))).into_response()
}

pub fn of<T: Serialize>(result: Result<T, Error>) -> Response {
    match result {
        Ok(value) => Json(value).into_response(),
        Err(Error { kind, message, hint }) => {
            let status = match kind {
                ErrorKind::Usage => StatusCode::BAD_REQUEST,
                ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            };
            (status, Json(json!({ "error": message, "hint": hint }))).into_response()
        }
    }
}
