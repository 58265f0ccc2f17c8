//! What one client address may use, counted in this process.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ipnet::IpNet;
use nix::sys::resource::{Resource, getrlimit};

use crate::engine::settings::Settings;
use crate::error::{Code, Refusal};
use crate::limits;
use crate::protocol::Time;

/// An IPv4 address, or an IPv6 /64, since one host is usually given a whole one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address(IpAddr);

impl Address {
    /// For what came over no network.
    pub const NONE: Self = Self(IpAddr::V4(std::net::Ipv4Addr::UNSPECIFIED));
}

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

pub struct AddressLimits {
    pub writes: Quota,
    pub reads: Quota,
    pub new_keys: Quota,
    pub streams: Quota,
    connections: Quota,
    /// In bytes.
    pub large_bodies: Quota,
    trusted_proxies: Vec<IpNet>,
}

/// Of all addresses together. Running out of files would also cut the server off from its database.
pub fn most_connections() -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(soft, _)| soft as usize);
    limits::CONNECTIONS.min(files.saturating_sub(limits::RESERVED_FILES).max(files / 2))
}

impl AddressLimits {
    pub fn new(settings: &Settings) -> Self {
        let (minute, hour) = (Some(Duration::from_mins(1)), Some(Duration::from_hours(1)));
        let quota = |limit, window, unit, flag| {
            let counts = settings.address_limits.then(Arc::default);
            Quota { limit, window, unit, flag, counts }
        };
        Self {
            writes: quota(
                settings.address_writes_per_minute,
                minute,
                "writes a minute",
                "--address-writes-per-minute",
            ),
            reads: quota(
                settings.address_reads_per_minute,
                minute,
                "reads a minute",
                "--address-reads-per-minute",
            ),
            new_keys: quota(
                settings.address_new_keys_per_hour,
                hour,
                "new keys an hour",
                "--address-new-keys-per-hour",
            ),
            streams: quota(settings.address_streams, None, "open streams", "--address-streams"),
            connections: quota(
                settings.address_connections.min(most_connections() as u32 / 2),
                None,
                "open connections",
                "--address-connections",
            ),
            large_bodies: quota(
                limits::ADDRESS_BODIES_BYTES as u32,
                None,
                "bytes of large bodies under way",
                "--address-limits",
            ),
            trusted_proxies: settings.trusted_proxies.clone(),
        }
    }

    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&peer.to_canonical()))
    }

    /// A trusted proxy's are its clients'.
    pub fn admit_connection(&self, peer: IpAddr) -> Result<Permit, Refusal> {
        match self.trusts(peer) {
            true => Ok(Permit(None)),
            false => self.connections.hold(peer.into(), 1),
        }
    }
}

type Counts = Arc<Mutex<HashMap<Address, Count>>>;

pub struct Quota {
    limit: u32,
    /// Starts at an address's first use. Without one, the quota is of what is held at once.
    window: Option<Duration>,
    unit: &'static str,
    flag: &'static str,
    /// None while address limits are off.
    counts: Option<Counts>,
}

struct Count {
    since: Time,
    used: u32,
}

/// A part of a quota, which goes back when this is dropped unless it was spent.
#[must_use]
pub struct Permit(Option<(Counts, Address, u32)>);

impl Quota {
    pub fn take(&self, address: Address, now: Time) -> Result<Permit, Refusal> {
        self.take_many(address, 1, now)
    }

    /// For a quota with no window, to which the time means nothing.
    pub fn hold(&self, address: Address, units: u32) -> Result<Permit, Refusal> {
        self.take_many(address, units, Time::from_millis(0))
    }

    fn take_many(&self, address: Address, units: u32, now: Time) -> Result<Permit, Refusal> {
        let Some(shared) = &self.counts else { return Ok(Permit(None)) };
        let mut counts = shared.lock().expect("no holder panics");
        if counts.len() >= limits::COUNTED_ADDRESSES {
            counts.retain(|_, count| self.is_current(count, now));
            if counts.len() > limits::COUNTED_ADDRESSES / 2 {
                // Against this many addresses the limit is no defence, and memory matters more.
                counts.clear();
            }
        }
        let count = counts.entry(address).or_insert(Count { since: now, used: 0 });
        if !self.is_current(count, now) {
            *count = Count { since: now, used: 0 };
        }
        if count.used.saturating_add(units) > self.limit {
            let Self { limit, unit, flag, .. } = self;
            let wait = self
                .window
                .map_or(limits::STREAM_WINDOW_DEFAULT, |window| (count.since + window).since(now));
            return Err(Code::RateLimited
                .because(format!("this address has reached its limit of {limit} {unit}, which the operator sets with {flag}"))
                .retry_after(wait));
        }
        count.used += units;
        Ok(Permit(Some((shared.clone(), address, units))))
    }

    /// A window that starts in the future is left from before the clock stepped back.
    fn is_current(&self, count: &Count, now: Time) -> bool {
        self.window.is_none_or(|window| (count.since..count.since + window).contains(&now))
    }
}

impl Permit {
    pub fn spend(mut self) {
        self.0 = None;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some((counts, address, units)) = self.0.take() else { return };
        let mut counts = counts.lock().expect("no holder panics");
        match counts.get_mut(&address) {
            Some(count) if count.used > units => count.used -= units,
            _ => drop(counts.remove(&address)),
        }
    }
}
