//! A bound on the memory that slow senders and slow readers of large bodies can hold.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::arrival::client_address;
use crate::engine::address_limits::{Address, AddressLimits, Permit};
use crate::error::{Error, Refusal, Result};
use crate::limits::{BODY_BYTES, LARGE_BODIES_BYTES, SMALL_BODY_BYTES};

/// One permit for each byte.
pub struct BodyBudget {
    arriving: Arc<Semaphore>,
    leaving: Arc<Semaphore>,
    addresses: Arc<AddressLimits>,
}

type Share = (Permit, OwnedSemaphorePermit);

impl BodyBudget {
    pub fn new(addresses: Arc<AddressLimits>) -> Self {
        let bytes = || Arc::new(Semaphore::new(LARGE_BODIES_BYTES));
        Self { arriving: bytes(), leaving: bytes(), addresses }
    }

    fn take(
        &self,
        budget: &Arc<Semaphore>,
        bytes: usize,
        address: Address,
    ) -> Result<Option<Share>, Refusal> {
        if bytes <= SMALL_BODY_BYTES {
            return Ok(None);
        }
        let own = self.addresses.large_bodies.hold(address, bytes as u32);
        let own = own.map_err(|_| {
            Refusal::unavailable("this address has too many large bodies under way")
        })?;
        let shared = budget.clone().try_acquire_many_owned(bytes as u32);
        Ok(Some((
            own,
            shared
                .map_err(|_| Refusal::unavailable("the server is overloaded with large bodies"))?,
        )))
    }
}

pub async fn bound_bodies(
    State(budget): State<Arc<BodyBudget>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let announced = request
        .body()
        .size_hint()
        .upper()
        .map_or(BODY_BYTES, |bytes| BODY_BYTES.min(bytes as usize));
    let address = client_address(&request, &budget.addresses);
    let _arriving = budget.take(&budget.arriving, announced, address)?;
    let response = next.run(request).await;

    // A stream has no size, and holds a few events at most.
    let size = response.body().size_hint().exact().unwrap_or(0) as usize;
    let Some(permit) = budget.take(&budget.leaving, size, address)? else { return Ok(response) };
    let (parts, body) = response.into_parts();
    let bytes =
        axum::body::to_bytes(body, size).await.map_err(|error| Error::Internal(error.into()))?;
    Ok(Response::from_parts(parts, Body::from(Bytes::from_owner(Held { bytes, _permit: permit }))))
}

/// Dropped when the last byte has left, or the connection has ended.
struct Held {
    bytes: Bytes,
    _permit: Share,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
