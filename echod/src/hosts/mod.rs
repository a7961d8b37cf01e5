//! Follows other machines, each through a child process that leads to its `echo-ctl bridge`.
//!
//! A `follower` keeps one `link` up. The `reader` hands its lines to the `stream`, which has `clean` and
//! `clock` make them safe and local, and the engine stores them. `requests` go the other way.
//! All followers share one thread, so a flood can take one processor and no more.

mod clean;
mod clock;
mod follower;
mod link;
mod reader;
mod requests;
mod stream;

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use echo_common::host::Host;
use echo_proto::Home;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use self::follower::Follower;
#[cfg(feature = "fuzzing")]
pub(crate) use self::{requests::fuzz as fuzz_answer, stream::Stream};
use crate::engine::Engine;
use crate::locked;
use crate::model::digest;

pub(crate) struct Hosts {
    engine: Arc<Engine>,
    instance: String,
    /// By name.
    followers: Mutex<HashMap<String, Running>>,
}

/// It stops when dropped.
struct Running {
    follower: Arc<Follower>,
    task: JoinHandle<()>,
}

impl Hosts {
    pub(crate) fn new(engine: &Arc<Engine>, home: &Home) -> Arc<Self> {
        let machine = nix::unistd::gethostname().unwrap_or_default();
        let parts =
            [engine.feed().id().as_bytes(), machine.as_bytes(), home.dir().as_os_str().as_bytes()];
        let instance = format!("{:016x}", digest::of(parts));
        Arc::new(Self { engine: Arc::clone(engine), instance, followers: Mutex::default() })
    }

    /// What this daemon goes by in its hello, so that it never follows itself.
    pub(crate) fn instance(&self) -> &str {
        &self.instance
    }

    /// Follows just these. A link whose entry is as it was stays up, and one that has failed is
    /// tried again at once. Without hosts, there need be no `thread`.
    pub(crate) async fn configure(&self, wanted: &[Host], thread: Option<&Handle>) -> Result<()> {
        let failed = self.engine.failed_hosts();
        let is_outdated = |name: &String, running: &mut Running| {
            failed.contains(name) || !wanted.contains(&running.follower.host)
        };
        let outdated = Vec::from_iter(locked(&self.followers).extract_if(is_outdated));
        for (name, mut running) in outdated {
            // Two followers of one host would store its events twice.
            running.task.abort();
            let _ = (&mut running.task).await;
            self.engine.note_host_restarted(&name);
        }
        let stored = self.engine.set_hosts(&Vec::from_iter(wanted.iter().map(|it| &*it.name)));
        let mut followers = locked(&self.followers);
        for host in wanted {
            if let Some(thread) = thread.filter(|_| !followers.contains_key(&host.name)) {
                let follower = Follower::new(&self.engine, host, &self.instance);
                let task = thread.spawn(Arc::clone(&follower).run());
                followers.insert(host.name.clone(), Running { follower, task });
            }
        }
        stored
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}
