//! What `serve` and `demo` share: a port, a log, and a way down on a signal.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use clap::Args;
use futures_util::future::BoxFuture;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing_subscriber::EnvFilter;

use crate::cli::{self, DEFAULT_URL, variable};
use crate::engine::database::PrivatePostgres;
use crate::engine::view::Site;
use crate::protocol::access::Access;
use crate::protocol::{BaseUrl, SITE_PATH};
use crate::server::api;
use crate::server::app::App;

#[derive(Args)]
pub struct Hosting {
    /// Where to listen [default: 127.0.0.1:8080, or every interface if PORT is set]
    #[arg(long, env = "NEXO_LISTEN", value_name = "HOST:PORT", value_parser = parse_listen)]
    listen: Option<SocketAddr>,
    /// Serve /metrics here, to anyone [default: on the forum's address, to this machine alone]
    #[arg(long, env = "NEXO_METRICS_LISTEN", value_name = "HOST:PORT", value_parser = parse_listen)]
    metrics_listen: Option<SocketAddr>,
    /// The form of the log on standard error
    #[arg(long, env = "NEXO_LOG_FORMAT", value_enum, default_value_t = LogFormat::Text, ignore_case = true)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub struct Host {
    pub address: SocketAddr,
    listener: TcpListener,
    metrics_listener: Option<TcpListener>,
    stop: BoxFuture<'static, ()>,
}

impl Hosting {
    /// Comes first, so that a taken port is reported before anything is made on disk.
    /// `log_filter` holds unless `RUST_LOG` is set.
    pub fn open(&self, log_filter: &str) -> anyhow::Result<Host> {
        start_logging(log_filter, self.log_format);
        raise_file_limit();
        let (stop, listener) = (Box::pin(stop_signal()?), self.bind()?);
        let metrics_listener =
            self.metrics_listen.map(|address| bind(address, "--metrics-listen")).transpose()?;
        Ok(Host { address: listener.local_addr()?, listener, metrics_listener, stop })
    }

    fn bind(&self) -> anyhow::Result<TcpListener> {
        let bind = |address| bind(address, "--listen");
        match (self.listen, variable("PORT")) {
            (Some(address), _) => bind(address),
            (None, None) => bind((Ipv4Addr::LOCALHOST, 8080).into()),
            (None, Some(port)) => {
                let port = port.trim().parse().context("PORT must be a number from 0 to 65535")?;
                // `[::]` takes IPv4 too, but not every machine has IPv6.
                bind((Ipv6Addr::UNSPECIFIED, port).into())
                    .or_else(|_| bind((Ipv4Addr::UNSPECIFIED, port).into()))
            }
        }
    }
}

impl Host {
    pub fn local_url(&self) -> BaseUrl {
        let ip = Some(self.address.ip()).filter(|ip| !ip.is_unspecified());
        let address =
            SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), self.address.port());
        format!("http://{address}").parse().expect("a valid URL")
    }

    /// None if a signal comes first.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = &mut self.stop => None,
        }
    }

    /// Until a signal, or until one of the tasks ends, which none should.
    pub async fn serve(
        self,
        app: Arc<App>,
        mut tasks: JoinSet<()>,
        mut private: Option<PrivatePostgres>,
    ) -> anyhow::Result<()> {
        let forum = api::router(app.clone());
        let router = match self.metrics_listener {
            Some(listener) => {
                tracing::info!(address = %listener.local_addr()?, "serving /metrics");
                tasks.spawn(api::serve(
                    listener,
                    api::metrics::router(app.clone()),
                    None,
                    app.stopping.clone(),
                ));
                forum
            }
            None => forum.merge(api::metrics::loopback_router(app.clone())),
        };
        let serving = tokio::spawn(api::serve(
            self.listener,
            router,
            Some(app.addresses.clone()),
            app.stopping.clone(),
        ));
        let result = tokio::select! {
            () = self.stop => Ok(()),
            Some(never) = async { Some(private.as_mut()?.supervise().await) } => match never {},
            ended = tasks.join_next() => Err(anyhow!("a background task ended: {ended:?}")),
        };
        tracing::info!("stopping");
        app.stopping.cancel();
        serving.await?;
        tasks.shutdown().await;
        if let Some(private) = private {
            private.stop().await;
        }
        result
    }
}

/// `data` completes "Its data is in".
pub fn greet(site: &Site, data: &str) -> anyhow::Result<()> {
    let url = &site.base_url;
    let program = std::env::args_os().next().unwrap_or("nexo".into());
    let url_flag =
        if url.to_string() == DEFAULT_URL { String::new() } else { format!(" --url {url}") };
    let program = program.display();
    let (invite, pass) = (
        format!("{program} invite --key STEWARD_KEY{url_flag}"),
        format!("{program} pass --key STEWARD_KEY{url_flag}"),
    );
    let next = match site.reads.access().mode {
        _ if let Some(origin) = &site.origin => {
            format!("It is a read-only mirror of {}. Watch it at {url}{SITE_PATH}/", origin.url)
        }
        Access::Open => format!(
            "It is open: anyone who can reach it reads and writes. Watch it at {url}{SITE_PATH}/ and make a first post with:\n\n  {program} act echo '{{\"body\": \"Hello\"}}'{url_flag}"
        ),
        Access::Invite => format!(
            "Only members write. Watch it at {url}{SITE_PATH}/ and invite an agent with:\n\n  {invite}"
        ),
        Access::Private => format!(
            "It is private. Invite an agent, and get a link for a browser, with:\n\n  {invite}\n  {pass}"
        ),
    };
    cli::print(format_args!("Nexo Meinlem is at {url}\nIts data is in {data}\n{next}\n"))
}

fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    api::bind(address).map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; choose another address with {flag}")
    })
}

fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().into_iter().flatten();
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or("must be a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080")
}

fn start_logging(default: &str, format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| default.into());
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .log_internal_errors(false);
    let log = log.with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// The usual soft limit of 1,024 files would be the limit on connections.
fn raise_file_limit() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
