//! Finds peers' addresses by mDNS.
//!
//! An announcement holds a name that is random for each run, and a hash of that name with the node's id.
//! Only someone who already knows the id can tell whose it is.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::net::{SocketAddr, SocketAddrV6};
use std::sync::Arc;
use std::time::Duration;

use mdns_sd::{IfKind, ResolvedService, ScopedIp, ServiceDaemon, ServiceEvent, ServiceInfo};
use mnemo_crypto::NodeId;
use quinn::Endpoint;
use tokio::time::{Instant, sleep, sleep_until};

use super::Shared;
use super::dial::{self, Whereabouts};
use super::tls::Purpose;

const SERVICE: &str = "_mnemo._udp.local.";
const TAG_KEY: &str = "node";
const INTERFACE_CHECK_SECONDS: u32 = 2;
/// While a member is missing, this node announces itself again, after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TWIN_PROBE: Duration = Duration::from_secs(5);
const MAX_SIGHTINGS: usize = 1024;
const MAX_ADDRESSES: usize = 16;

/// Every announcement heard, by its name: a stranger's may yet turn out to be a member's.
#[derive(Default)]
pub(super) struct Sightings(BTreeMap<String, (String, Vec<SocketAddr>)>);

impl Sightings {
    pub fn of(&self, node: NodeId) -> BTreeSet<SocketAddr> {
        let own = self.0.iter().filter(|(name, (announced, _))| *announced == tag(node, name));
        own.flat_map(|(_, (_, addresses))| addresses).copied().collect()
    }

    fn add(&mut self, service: &ResolvedService) {
        let address = |ip: &ScopedIp| match ip {
            ScopedIp::V6(ip) => SocketAddrV6::new(*ip.addr(), service.port, 0, ip.scope_id().index).into(),
            other => SocketAddr::new(other.to_ip_addr(), service.port),
        };
        if self.0.len() >= MAX_SIGHTINGS {
            self.0.pop_first();
        }
        let addresses = service.addresses.iter().take(MAX_ADDRESSES).map(address).collect();
        let tag = service.get_property_val_str(TAG_KEY).unwrap_or_default().to_owned();
        self.0.insert(service.fullname.clone(), (tag, addresses));
    }
}

fn tag(node: NodeId, name: &str) -> String {
    let mut hasher = blake3::Hasher::new_derive_key("mnemo discovery tag 1");
    hasher.update(node.as_bytes()).update(name.as_bytes()).finalize().to_hex()[..32].to_owned()
}

/// Says goodbye and stops its thread when it is dropped.
struct Daemon(ServiceDaemon);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.shutdown();
    }
}

pub(super) async fn run(shared: Arc<Shared>, endpoint: Endpoint) {
    let Some(address) = endpoint.local_addr().ok().filter(|address| !address.ip().is_loopback()) else {
        return;
    };
    let discover = async {
        let mut complaint = String::new();
        loop {
            let Err(error) = announce_and_browse(&shared, address).await;
            if std::mem::replace(&mut complaint, error.to_string()) != complaint {
                tracing::warn!("discovery failed, so peers need their addresses given: {complaint}");
            }
            sleep(LONGEST_PAUSE).await;
        }
    };
    tokio::join!(discover, probe_twins(&shared, &endpoint));
}

async fn announce_and_browse(shared: &Shared, address: SocketAddr) -> mdns_sd::Result<Infallible> {
    let daemon = Daemon(ServiceDaemon::new()?);
    daemon.0.set_ip_check_interval(INTERFACE_CHECK_SECONDS)?;
    daemon.0.disable_interface(vec![IfKind::LoopbackV4, IfKind::LoopbackV6])?;
    if address.is_ipv4() {
        daemon.0.disable_interface(IfKind::IPv6)?;
    }
    let own = announcement(shared, address)?;
    daemon.0.register(own.clone())?;
    let (mut events, mut links) = (daemon.0.browse(SERVICE)?, shared.links.subscribe());
    let (mut pause, mut next, mut connected) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE, 0);
    loop {
        tokio::select! {
            event = events.recv_async() => match event {
                Ok(ServiceEvent::ServiceResolved(service)) if service.fullname != own.get_fullname() => {
                    shared.sightings.lock().add(&service);
                    shared.addresses.send_replace(());
                }
                Ok(ServiceEvent::ServiceRemoved(_, name)) => _ = shared.sightings.lock().0.remove(&name),
                Ok(_) => {}
                // The daemon ends a subscription that falls behind.
                Err(_) => events = daemon.0.browse(SERVICE)?,
            },
            _ = links.changed() => {
                let now = shared.members().into_iter().filter(|peer| shared.is_connected(*peer)).count();
                if now < std::mem::replace(&mut connected, now) {
                    (pause, next) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE);
                }
            }
            () = sleep_until(next) => {
                // A peer that slept or was cut off has missed the earlier announcements.
                if shared.members().into_iter().any(|peer| !shared.is_connected(peer)) {
                    daemon.0.register(own.clone())?;
                }
                pause = LONGEST_PAUSE.min(pause * 2);
                next = Instant::now() + pause;
            }
        }
    }
}

fn announcement(shared: &Shared, address: SocketAddr) -> mdns_sd::Result<ServiceInfo> {
    let name = format!("{:016x}", shared.instance);
    let properties = [(TAG_KEY, tag(shared.id(), &format!("{name}.{SERVICE}")))];
    let ips = Vec::from_iter(Some(address.ip()).filter(|ip| !ip.is_unspecified()));
    let host = format!("mnemo-{name}.local.");
    let mut info = ServiceInfo::new(SERVICE, &name, &host, &ips[..], address.port(), &properties[..])?;
    // A random name cannot clash, and probing for a clash would take most of a second.
    info.set_requires_probe(false);
    Ok(if ips.is_empty() { info.enable_addr_auto() } else { info })
}

/// Anyone can announce anything, so a twin is believed only once it has proved the key.
async fn probe_twins(shared: &Shared, endpoint: &Endpoint) {
    loop {
        sleep(TWIN_PROBE).await;
        let whereabouts = Whereabouts { given: None, seen: shared.sightings.lock().of(shared.id()) };
        let met = dial::connect(shared, endpoint, shared.id(), &whereabouts, Purpose::Knock).await;
        // An earlier run of this node may have announced the address that this run now has.
        if let Ok(connection) = met
            && super::knock::instance_at(&connection).await.is_ok_and(|instance| instance != shared.instance)
        {
            shared.met_twin();
        }
    }
}
