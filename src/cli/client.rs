//! Reaches a home's node: the running one, or one opened inside this process for as long as the command needs it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;

use super::{Common, Usage, output};
use crate::access::Caller;
pub use crate::client::{Reply, segment, with_query};
use crate::embed::Pace;
use crate::http::router;
use crate::node::chores::Backlogs;
use crate::node::{Access, Node, access};

pub struct Client {
    calls: crate::client::Client,
    own: Option<(Runtime, Arc<Node>)>,
}

impl Common {
    pub(super) fn connect(&self) -> Result<Client> {
        ensure!(self.tenant.len() <= 1, Usage("only `peer add` takes several tenants"));
        let home = self.home()?;
        let (mut calls, own) = match access(&home)? {
            Access::Running(address) => {
                (crate::client::Client::remote(&format!("http://{address}"), home.token), None)
            }
            Access::Own(tenure) => {
                let node = Arc::new(Node::open(home, tenure)?);
                let runtime =
                    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
                let calls = crate::client::Client::inside(
                    runtime.handle().clone(),
                    router(node.clone()),
                    Caller::Owner,
                );
                (calls, Some((runtime, node)))
            }
        };
        (calls.tenant, calls.agent) = (self.tenant.first().cloned(), self.agent.clone());
        Ok(Client { calls, own })
    }
}

impl Deref for Client {
    type Target = crate::client::Client;

    fn deref(&self) -> &Self::Target {
        &self.calls
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.calls
    }
}

impl Client {
    /// Whether this process has the home, and another is waiting for it.
    pub fn is_awaited(&self) -> bool {
        self.own.as_ref().is_some_and(|(_, node)| node.tenure.is_awaited())
    }

    /// With no node running, does the embedding that one would: for at most `patience`, and only while no
    /// other command is waiting. What is left is done by the next command or node.
    pub fn embed_backlog(&self, patience: Duration) {
        let Some((_, node)) = &self.own else { return };
        let waiting =
            || node.tenants().iter().filter_map(|it| Some(it.index().ok()?.read().count_unembedded())).sum();
        if !node.minds.embedder.is_on() {
            return;
        }
        let (began, total, mut backlogs): (_, usize, _) = (Instant::now(), waiting(), Backlogs::default());
        let bar = output::progress("embedding", Some(total as u64));
        while backlogs.step(node, Pace::Foreground).unwrap_or(false) {
            if began.elapsed() > patience || node.tenure.is_awaited() {
                break;
            }
            if began.elapsed() > Duration::from_millis(500) {
                bar.set_position((total - waiting()) as u64);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some((_, node)) = &self.own {
            node.tenants()
                .iter()
                .for_each(|tenant| _ = (tenant.replica.maintain(), crate::passport::sweep(node, tenant)));
        }
    }
}
