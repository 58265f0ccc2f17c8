//! The listening socket and its connections, with a limit on how long and how many.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::arrival::LocalAddress;
use crate::clock::Clock;
use crate::engine::address_limits::{AddressLimits, most_connections};
use crate::error::Refusal;
use crate::limits;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(limits::CONNECTION_BACKLOG)
}

/// Serves until `stopping`, then gives open requests a moment to finish.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    addresses: Option<Arc<AddressLimits>>,
    stopping: CancellationToken,
) {
    let open = GracefulShutdown::new();
    let slots = Arc::new(Semaphore::new(most_connections()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits::HEADER_WAIT)
        .max_buf_size(limits::HEADER_BYTES);

    let accepting = async {
        loop {
            let (stream, peer) = accept(&listener).await;
            let share =
                addresses.as_ref().map(|limits| limits.admit_connection(peer.ip())).transpose();
            let overloaded =
                |_| Refusal::unavailable("the server has all the connections that it can hold");
            let slot = match share.and_then(|share| {
                Ok((share, slots.clone().try_acquire_owned().map_err(overloaded)?))
            }) {
                Ok(slot) => slot,
                Err(refusal) => {
                    turn_away(stream, refusal);
                    continue;
                }
            };
            let (router, local) = (router.clone(), LocalAddress(stream.local_addr().ok()));
            let service = service_fn(move |mut request: hyper::Request<_>| {
                request.extensions_mut().insert(ConnectInfo(peer));
                request.extensions_mut().insert(local);
                router.clone().oneshot(request)
            });
            let connection = open.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move {
                // An error here is a client that went away or spoke no HTTP.
                let _ = connection.await;
                drop(slot);
            });
        }
    };
    stopping.run_until_cancelled(accepting).await;
    drop(listener);
    let _ = timeout(limits::DRAIN_WAIT, open.shutdown()).await;
}

/// Answers without waiting for the request, so that it holds nothing.
fn turn_away(stream: TcpStream, refusal: Refusal) {
    let refusal = refusal.retry_after(limits::UNAVAILABLE_RETRY);
    let (status, body) = (refusal.code.status(), refusal.answer(Clock::System.now()).to_string());
    let answer = format!(
        "HTTP/1.1 {status} \r\nretry-after: {}\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        limits::UNAVAILABLE_RETRY.as_secs(),
        body.len()
    );
    let _ = stream.into_std().and_then(|mut stream| stream.write(answer.as_bytes()));
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) if tune(&stream).is_ok() => return (stream, peer),
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(limits::ACCEPT_RETRY_WAIT).await;
            }
        }
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::socket::setsockopt;
        use nix::sys::socket::sockopt::TcpUserTimeout;
        // Best effort: some sandboxed kernels lack the option.
        let _ =
            setsockopt(stream, TcpUserTimeout, &(limits::STALLED_READER_WAIT.as_millis() as u32));
    }
    stream.set_nodelay(true)
}
