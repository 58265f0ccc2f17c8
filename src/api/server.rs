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
use nix::sys::resource::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::limits;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(limits::CONNECTION_BACKLOG)
}

/// Serves until `stopping`, then gives open requests a moment to finish.
pub async fn serve(listener: TcpListener, router: Router, stopping: CancellationToken) {
    let open = GracefulShutdown::new();
    let slots = Arc::new(Semaphore::new(most_connections()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits::HEADER_WAIT)
        .max_buf_size(limits::HEADER_BYTES);

    let accepting = async {
        loop {
            let (stream, peer) = accept(&listener).await;
            let Ok(slot) = slots.clone().try_acquire_owned() else {
                turn_away(stream);
                continue;
            };
            let router = router.clone();
            let service = service_fn(move |mut request: hyper::Request<_>| {
                request.extensions_mut().insert(ConnectInfo(peer));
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

/// Running out of files would also cut the server off from its database.
fn most_connections() -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(soft, _)| soft as usize);
    limits::CONNECTIONS.min(files.saturating_sub(limits::RESERVED_FILES).max(files / 2))
}

/// Answers without waiting for the request, so that it holds nothing.
fn turn_away(stream: TcpStream) {
    const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    let _ = stream.into_std().and_then(|mut stream| stream.write(BUSY));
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
