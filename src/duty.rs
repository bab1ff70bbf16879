//! What the elected node does for a tenant, and when: upkeep each hour, and a dream each night or on request.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mnemo_sync::Rank;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::derived::pass::Work;
use crate::dream::{self, Latest, Settings};
use crate::error::{Error, Result};
use crate::node::{Node, Tenant};
use crate::{analyst, compact, memory};

pub const ROLE: &str = "dream";
const GLANCE: Duration = Duration::from_millis(10);
/// A body that has not come in this time may never.
const BODY_PATIENCE: Duration = Duration::from_secs(3);
/// How long a request waits for any node to be willing, since one may be connecting.
const ELECTION_PATIENCE: Duration = Duration::from_secs(3);
const DREAM_PATIENCE: Duration = Duration::from_secs(3600);

/// What this run of the node has seen to, for one tenant.
#[derive(Default)]
pub struct Duty {
    night: Option<Timestamp>,
    upkeep: Option<Timestamp>,
    /// Whether the night's work failed, and is to be tried again with the next upkeep.
    is_owed: bool,
}

/// The answer of `POST /dream`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Dreamt {
    /// False if there was nothing new.
    pub dreamt: bool,
    #[serde(flatten)]
    pub latest: Option<Latest>,
}

pub fn stand(tenant: &Tenant, settings: &Settings) {
    let rank = || Rank { is_equipped: tenant.llm_run().has_model(), priority: settings.priority };
    tenant.replica.election().stand(ROLE, settings.enabled.then(rank));
}

/// The last time that the clock showed the hour for dreaming.
fn last_night(settings: &Settings, now: Timestamp) -> Option<Timestamp> {
    let (zone, today) = (TimeZone::system(), now.to_zoned_datetime(TimeZone::system()).date());
    let nights = [today, today.yesterday().ok()?]
        .into_iter()
        .filter_map(|day| zone.to_timestamp(day.to_datetime(settings.at)).ok());
    nights.filter(|night| *night <= now).max()
}

/// A peer's ballot follows its changes, but large bodies follow after.
fn await_bodies(tenant: &Tenant) -> Result<()> {
    let (mut missing, mut since) = (0, Instant::now());
    while let count @ 1.. = tenant.replica.missing_bodies()? {
        if std::mem::replace(&mut missing, count) != count {
            since = Instant::now();
        } else if since.elapsed() > BODY_PATIENCE {
            break;
        }
        std::thread::sleep(10 * GLANCE);
    }
    Ok(())
}

impl Duty {
    /// Does what is due, if this node holds the lease. Until it `is_settled`, it does only what is asked for.
    pub fn step(&mut self, tenant: &Tenant, settings: &Settings, is_settled: bool) -> Result<()> {
        stand(tenant, settings);
        let (election, now) = (tenant.replica.election(), tenant.now());
        let pause = SignedDuration::from_secs(settings.upkeep_seconds.into());
        let is_upkeep_due =
            is_settled && self.upkeep.is_none_or(|last| now.duration_since(last).abs() >= pause);
        let is_open = |night: &Timestamp| self.night != Some(*night) || (self.is_owed && is_upkeep_due);
        let night = is_settled.then(|| last_night(settings, now)).flatten().filter(is_open);
        let is_due = election.is_asked(ROLE) || night.is_some() || is_upkeep_due;
        let Some(lease) = is_due.then(|| election.lease(ROLE)).flatten() else { return Ok(()) };
        let mut work = || {
            await_bodies(tenant)?;
            if lease.was_asked() {
                return dream_now(tenant, settings);
            }
            (self.upkeep, self.night, self.is_owed) = (Some(now), night.or(self.night), night.is_some());
            upkeep(tenant, settings)?;
            // A memory from a clock that runs ahead counts as old.
            let is_overdue = |night: Timestamp, saved: i64| {
                !(night.as_microsecond()..=tenant.now().as_microsecond()).contains(&saved)
            };
            let is_night = night.map(|night| {
                Ok::<_, Error>(dream::undreamt(tenant, false)?.iter().any(|it| is_overdue(night, it.saved)))
            });
            let is_night = is_night.transpose()? == Some(true);
            if is_night || (tenant.llm_run().has_model() && dream::has_redo(tenant)?) {
                dream::dream(tenant, settings, &mut tenant.llm_run(), !is_night)?;
            }
            self.is_owed = false;
            Ok(())
        };
        let done = work();
        // The next holder answers for a node that is stopping.
        if !tenant.minds.is_closing() {
            lease.answer();
        }
        done
    }
}

fn dream_now(tenant: &Tenant, settings: &Settings) -> Result<()> {
    if settings.analyst {
        analyst::distil(tenant, Work::Analyst, &mut tenant.llm_run())?;
    }
    memory::refine::refine(tenant, &mut tenant.llm_run().without_models())?;
    dream::dream(tenant, settings, &mut tenant.llm_run(), false).map(drop)
}

fn upkeep(tenant: &Tenant, settings: &Settings) -> Result<()> {
    let run = || {
        let mut run = tenant.llm_run();
        run.yields_to = Some(ROLE);
        run
    };
    for (work, _) in [(Work::Analyst, settings.analyst), (Work::Muse, settings.muse)]
        .into_iter()
        .filter(|(_, is_on)| *is_on)
    {
        analyst::distil(tenant, work, &mut run())?;
    }
    memory::refine::refine(tenant, &mut run())?;
    compact::compact(tenant, &mut run()).map(drop)
}

/// Has the elected node dream, and waits until its dream is here. If that node is lost, the next one takes over.
pub fn request(node: &Node, tenant: &Tenant) -> Result<Dreamt> {
    let (election, settings, began) = (tenant.replica.election(), &node.home.config.dream, Instant::now());
    let is_serving = node.http_address.get().is_some();
    let (known, waiting) = (tenant.dreams()?.read().len(), dream::undreamt(tenant, false)?);
    let (request, mut had_dreamer) = (election.ask(ROLE), Instant::now());
    while !election.is_answered(ROLE, request) {
        if election.chosen(ROLE).is_some() {
            had_dreamer = Instant::now();
        } else if !is_serving || had_dreamer.elapsed() > ELECTION_PATIENCE {
            return Err(Error::Unavailable(
                "no node that can be reached will dream; set `dream.enabled = true` on one".into(),
            ));
        }
        if began.elapsed() > DREAM_PATIENCE || tenant.minds.is_closing() {
            return Err(Error::Unavailable(
                "the dream is not here yet; `mnemo dream` shows it when it is".into(),
            ));
        }
        if is_serving { std::thread::sleep(GLANCE) } else { Duty::default().step(tenant, settings, false)? }
    }
    await_bodies(tenant)?;
    let dreamt = tenant.dreams()?.read().len() > known;
    if !dreamt && !waiting.is_empty() && dream::undreamt(tenant, false)?.starts_with(&waiting) {
        return Err(Error::Unavailable(
            "the elected node failed to dream; `mnemo status` names it, and its log has the cause".into(),
        ));
    }
    Ok(Dreamt { dreamt, latest: dream::latest(tenant)? })
}
