//! Where a request comes from, and whether that address may ask for more.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use ipnet::IpNet;

use crate::app::App;
use crate::error::{Refusal, Result};
use crate::log::Arrival;
use crate::protocol::{FORUM_PATH, emergency};

/// A write over its address's limit, let through only for its handler to see whose it is.
#[derive(Clone)]
pub struct OverLimit(pub Refusal);

/// Counts the request against its address, and hands the handler an [`Arrival`].
pub async fn limit_address(
    State(app): State<Arc<App>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let settings = &app.site.settings;
    let address = client_address(peer.ip(), request.headers(), &settings.trusted_proxies).into();
    let is_write = !request.method().is_safe();
    let has_priority = !app.writer.priority.is_empty()
        && [FORUM_PATH, emergency::PATH].contains(&request.uri().path());
    let quota = if is_write { &app.addresses.writes } else { &app.addresses.reads };
    match quota.take(address, app.site.clock.now()) {
        Ok(permit) => permit.spend(),
        Err(refusal) if is_write && has_priority => {
            drop(request.extensions_mut().insert(OverLimit(refusal)))
        }
        Err(refusal) => return Err(refusal.into()),
    }

    let from_host = || {
        let host: axum::http::uri::Authority =
            request.headers().get(header::HOST)?.as_bytes().try_into().ok()?;
        format!("http://{host}").parse().ok()
    };
    let base_url =
        settings.public_url.clone().or_else(from_host).unwrap_or_else(|| app.site.base_url.clone());
    request.extensions_mut().insert(Arrival { address, base_url });
    Ok(next.run(request).await)
}

/// Each trusted proxy vouches for the hop to its left. What lies further left, a client can forge.
fn client_address(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter();
    let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).rev();
    let mut client = peer;
    while trusted.iter().any(|network| network.contains(&client.to_canonical()))
        && let Some(hop) = hops.next().and_then(parse_hop)
    {
        client = hop;
    }
    client
}

/// Some proxies write the port too.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().ok().or_else(|| hop.parse().ok().map(|socket: SocketAddr| socket.ip()))
}
