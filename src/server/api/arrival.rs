//! Where a request comes from, and whether that address may ask for more.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;

use crate::engine::address_limits::{Address, AddressLimits};
use crate::engine::log::{Arrival, Rights};
use crate::error::{Refusal, Result};
use crate::protocol::{BaseUrl, FORUM_PATH, emergency};
use crate::server::app::App;

/// A write over its address's limit, let through only for its handler to see whose it is.
#[derive(Clone)]
pub struct OverLimit(pub Refusal);

/// The end of the connection that is ours.
#[derive(Clone, Copy)]
pub struct LocalAddress(pub Option<SocketAddr>);

/// Counts the request against its address, and hands the handler an [`Arrival`].
pub async fn limit_address(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let arrival = arrival_of(&request, &app);
    let is_write = !request.method().is_safe();
    let has_priority = !app.writer.priority.is_empty()
        && [FORUM_PATH, emergency::PATH].contains(&request.uri().path());
    let quota = if is_write { &app.addresses.writes } else { &app.addresses.reads };
    match quota.take(arrival.address, app.site.clock.now()) {
        Ok(permit) => permit.spend(),
        Err(refusal) if is_write && has_priority => {
            drop(request.extensions_mut().insert(OverLimit(refusal)))
        }
        Err(refusal) => return Err(refusal.into()),
    }

    request.extensions_mut().insert(arrival);
    Ok(next.run(request).await)
}

/// It has no rights until the guard has admitted it.
pub fn arrival_of(request: &Request, app: &App) -> Arrival {
    let (host, public_urls) = (host_of(request), app.public_urls.clone());
    let is_asked_for =
        |url: &&BaseUrl| host.as_ref().is_some_and(|host| url.has_host(host.as_str()));
    let asked_for = public_urls.iter().find(is_asked_for).cloned();
    let host = host.filter(|_| public_urls.is_empty());
    let is_host_unproven = host
        .as_ref()
        .is_some_and(|host| !is_loopback_name(host) && !was_connected_to(host, request));
    let from_host = host.and_then(|host| format!("http://{host}").parse().ok());
    let base_url = asked_for.or(from_host).unwrap_or_else(|| app.site.base_url.clone());
    Arrival {
        address: client_address(request, &app.addresses),
        base_url,
        is_host_unproven,
        public_urls,
        rights: Rights::none(),
    }
}

pub fn host_of(request: &Request) -> Option<Authority> {
    request.headers().get(header::HOST)?.as_bytes().try_into().ok()
}

/// On any port, since a container's or a tunnel's differs from ours.
pub fn is_loopback_name(host: &Authority) -> bool {
    let last_label = host.host().trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    last_label.eq_ignore_ascii_case("localhost")
        || ip_of(host).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

fn was_connected_to(host: &Authority, request: &Request) -> bool {
    let local = request.extensions().get::<LocalAddress>().and_then(|local| local.0);
    local.is_some_and(|local| {
        ip_of(host) == Some(local.ip().to_canonical())
            && host.port_u16().unwrap_or(80) == local.port()
    })
}

fn ip_of(host: &Authority) -> Option<IpAddr> {
    host.host().trim_matches(['[', ']']).parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Each trusted proxy vouches for the hop to its left. What lies further left, a client can forge.
pub fn client_address(request: &Request, addresses: &AddressLimits) -> Address {
    let Some(ConnectInfo(peer)) = request.extensions().get::<ConnectInfo<SocketAddr>>() else {
        return Address::NONE;
    };
    let lines = request.headers().get_all("x-forwarded-for").iter();
    let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).rev();
    let mut client = peer.ip();
    while addresses.trusts(client)
        && let Some(hop) = hops.next().and_then(parse_hop)
    {
        client = hop;
    }
    client.into()
}

/// Some proxies write the port too.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().ok().or_else(|| hop.parse().ok().map(|socket: SocketAddr| socket.ip()))
}
