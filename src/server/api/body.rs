//! A request's body, read within limits.

use axum::body::Body;
use futures_util::TryStreamExt;
use serde_json::Value;
use tokio::time::timeout;

use crate::error::{Code, Refusal, ensure};
use crate::limits::{BODY_BYTES, BODY_DRAIN_BYTES, BODY_WAIT};
use crate::protocol::json;

/// The content type is not checked, since `curl -d` sends the wrong one.
pub async fn read_json(body: Body) -> Result<Value, Refusal> {
    json::parse(&read(body).await?)
}

pub async fn read(body: Body) -> Result<Vec<u8>, Refusal> {
    let announced = axum::body::HttpBody::size_hint(&body).lower() as usize;
    let (mut kept, mut length) = (Vec::new(), 0);
    let reading = timeout(BODY_WAIT, async {
        let mut chunks = body.into_data_stream();
        while announced.max(length) <= BODY_DRAIN_BYTES
            && let Some(chunk) = chunks.try_next().await?
        {
            length += chunk.len();
            if length <= BODY_BYTES {
                kept.extend_from_slice(&chunk);
            }
        }
        Ok::<(), axum::Error>(())
    });
    let reading = reading.await;
    ensure(announced.max(length) <= BODY_BYTES, || {
        Code::TooLarge
            .because(format!("the body has more than {BODY_BYTES} bytes, which is the limit"))
    })?;
    match reading {
        Ok(Ok(())) => Ok(kept),
        Ok(Err(_)) => Err(Code::InvalidJson.because("the body was cut short")),
        Err(_) => Err(Code::RequestTimeout
            .because(format!("the body did not arrive within {} seconds", BODY_WAIT.as_secs()))),
    }
}
