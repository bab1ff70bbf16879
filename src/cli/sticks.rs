//! `courier watch`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use mnemo_courier::Stick;
use sysinfo::{DiskRefreshKind, Disks};

use super::Common;
use super::courier::{call, describe, embed_arrivals};
use super::output::note;
use crate::courier::Carried;

#[derive(Args)]
pub struct Watch {
    /// Watch only these folders [default: every drive that is mounted]
    dirs: Vec<PathBuf>,
    /// How often to look
    #[arg(long, value_name = "SECONDS", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    poll: u64,
    /// Notices are always raised
    #[arg(long, hide = true)]
    notify: bool,
}

impl Watch {
    /// A stick is synced once each time that it appears, since its owner is then told to pull it out.
    pub(super) fn run(self, common: &Common) -> Result<()> {
        common.home()?;
        common.remark("Waiting for sticks. A new one needs `mnemo courier sync DIR` once. Ctrl-C stops.");
        for dir in self.dirs.iter().filter(|dir| !dir.exists()) {
            common.remark(&format!("{} is not there yet.", dir.display()));
        }
        let mut present = BTreeMap::new();
        loop {
            let mut now = BTreeMap::from_iter(
                self.candidates().into_iter().map(|dir| (dir.clone(), Stick::bundles_at(&dir))),
            );
            // By its bundles too, in case one stick has taken another's place between two looks.
            for (dir, bundles) in
                now.iter_mut().filter(|(dir, it)| !it.is_empty() && present.get(*dir) != Some(&**it))
            {
                if let Err(error) = visit(common, dir, bundles) {
                    note(&format!("error: {error:#}"));
                    raise("mnemo could not sync the stick", &format!("{error:#}"));
                }
            }
            present = now;
            std::thread::sleep(Duration::from_secs(self.poll));
        }
    }

    fn candidates(&self) -> Vec<PathBuf> {
        if !self.dirs.is_empty() {
            return self.dirs.clone();
        }
        let disks = Disks::new_with_refreshed_list_specifics(DiskRefreshKind::nothing());
        disks.iter().flatten().map(|disk| disk.mount_point().to_owned()).collect()
    }
}

/// `bundles` become those that the sync left.
fn visit(common: &Common, dir: &Path, bundles: &mut BTreeSet<String>) -> Result<()> {
    let client = common.connect()?;
    let reply = call(&client, "/courier/sync", dir, serde_json::json!({"if_known": true}))?;
    *bundles = Stick::bundles_at(dir);
    let carried: Carried = common.show(&reply, |it| format!("{}\n{}", dir.display(), describe(it, true)))?;
    carried.notes.iter().for_each(|it| common.remark(it));
    carried.report.problems.iter().for_each(|problem| note(&format!("error: {}", problem.message)));
    match carried.report.problems.first() {
        Some(problem) => raise("mnemo refused part or all of the stick", &problem.message),
        None if !carried.report.is_known => {
            raise("mnemo refused the stick", "Nothing on it is for this node.")
        }
        None => raise("mnemo synced the stick", &describe(&carried, true)),
    }
    embed_arrivals(&client, &carried);
    Ok(())
}

fn raise(summary: &str, body: &str) {
    // Linux desktops read a notice's body as markup.
    let is_markup = cfg!(all(unix, not(target_os = "macos")));
    let body = if is_markup {
        body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    } else {
        body.into()
    };
    if let Err(error) = notify_rust::Notification::new().appname("mnemo").summary(summary).body(&body).show()
    {
        note(&format!("No desktop notice could be raised: {error}"));
    }
}
