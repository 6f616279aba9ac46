//! How much a listener takes at once. Bodies are read here, and nowhere else.
//!
//! A request is charged for bytes as they arrive, so merely announcing a large body holds no room.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::reply::refusal;

/// For the bodies of all requests that have not been answered.
const ROOM_BYTES: usize = 128 << 20;
const MOST_REQUESTS: usize = 512;
const PATIENCE: Duration = Duration::from_secs(30);

struct Room {
    bytes: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    largest_body: usize,
}

pub fn around(routes: Router, largest_body: usize) -> Router {
    let [bytes, requests] = [ROOM_BYTES, MOST_REQUESTS].map(|most| Arc::new(Semaphore::new(most)));
    let room = Arc::new(Room { bytes, requests, largest_body });
    routes.layer(DefaultBodyLimit::disable()).layer(from_fn_with_state(room, admit))
}

async fn admit(State(room): State<Arc<Room>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let (body, held) = match tokio::time::timeout(PATIENCE, room.receive(body)).await {
        Ok(Ok(received)) => received,
        Ok(Err(refusal)) => return *refusal,
        Err(_) => return refusal(StatusCode::REQUEST_TIMEOUT, "the body took over 30 seconds"),
    };
    // The work goes on if the caller hangs up, so its room must stay taken too.
    let answer = tokio::spawn(async move {
        let response = next.run(Request::from_parts(head, body.into())).await;
        drop(held);
        response
    });
    answer.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Room {
    async fn receive(
        &self,
        mut body: Body,
    ) -> Result<(Vec<u8>, [OwnedSemaphorePermit; 2]), Box<Response>> {
        let (mut received, mut held) = (Vec::new(), take(&self.bytes, 0)?);
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let frame =
                frame.map_err(|_| refusal(StatusCode::BAD_REQUEST, "the body was cut short"))?;
            let Some(data) = frame.data_ref() else { continue };
            if received.len() + data.len() > self.largest_body {
                let most = self.largest_body >> 20;
                let reason = format!("the body is over {most} MiB; send the part that matters");
                return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, &reason).into());
            }
            held.merge(take(&self.bytes, data.len())?);
            received.extend_from_slice(data);
        }
        Ok((received, [held, take(&self.requests, 1)?]))
    }
}

fn take(room: &Arc<Semaphore>, count: usize) -> Result<OwnedSemaphorePermit, Box<Response>> {
    room.clone().try_acquire_many_owned(u32::try_from(count).unwrap_or(u32::MAX)).map_err(|_| {
        let reason = "too many requests are waiting; send this one again in a few seconds";
        let busy = refusal(StatusCode::TOO_MANY_REQUESTS, reason);
        Box::new(([(header::RETRY_AFTER, "5")], busy).into_response())
    })
}
