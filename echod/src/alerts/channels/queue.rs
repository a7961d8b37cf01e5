//! One task and one queue for each channel, so that signals keep their order within a channel.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use echo_common::config;
use echo_proto::TmuxPane;
use tokio::sync::{Notify, mpsc};

use super::tmux::Scene;
use super::{Channel, Trouble};
use crate::alerts::signal::{Action, Signal};
use crate::engine::Engine;
use crate::locked;

/// A channel that is this far behind loses its oldest errors and finished turns.
const MAX_QUEUED_NEWS: usize = 16;

pub(in crate::alerts) struct Queues {
    queues: Vec<Arc<Queue>>,
    receipts: (mpsc::UnboundedSender<Receipt>, mpsc::UnboundedReceiver<Receipt>),
}

/// Each has the id of an alert.
pub(in crate::alerts) enum Receipt {
    /// This channel is done with its raise.
    Raised(u64, &'static str),
    /// Every channel is done with its clear.
    Cleared(u64),
}

struct Queue {
    channel: &'static str,
    parcels: Mutex<VecDeque<Arc<Parcel>>>,
    filled: Notify,
}

/// A signal on its way to every channel.
struct Parcel {
    signal: Signal,
    scene: Scene,
    receipt: mpsc::UnboundedSender<Receipt>,
}

impl Parcel {
    fn leave(&self, queue: &Queue) {
        if self.signal.action == Action::Raise {
            let _ = self.receipt.send(Receipt::Raised(self.signal.id, queue.channel));
        }
    }
}

impl Drop for Parcel {
    /// The last channel is done with it.
    fn drop(&mut self) {
        if self.signal.action == Action::Clear {
            let _ = self.receipt.send(Receipt::Cleared(self.signal.id));
        }
    }
}

impl Queues {
    pub(in crate::alerts) fn start(engine: &Arc<Engine>, config: &config::Alerts) -> Self {
        let queues = Channel::all(config).into_iter().filter_map(|(name, channel)| {
            let mut channel = channel?;
            if let Channel::Desktop(desktop) = &mut channel {
                desktop.remember_in(engine);
            }
            let queue =
                Arc::new(Queue { channel: name, parcels: Mutex::default(), filled: Notify::new() });
            tokio::spawn(Arc::clone(&queue).serve(channel, Arc::clone(engine)));
            Some(queue)
        });
        Self { queues: queues.collect(), receipts: mpsc::unbounded_channel() }
    }

    pub(in crate::alerts) fn channels(&self) -> Vec<String> {
        self.queues.iter().map(|queue| queue.channel.into()).collect()
    }

    /// Never waits. `waiting` has the pane of each block that has an alert.
    pub(in crate::alerts) fn send(
        &self,
        signals: Vec<Signal>,
        waiting: Vec<TmuxPane>,
        channels: &[String],
    ) {
        let scenes = Scene::of(&signals, waiting);
        for (signal, scene) in signals.into_iter().zip(scenes) {
            let parcel = Arc::new(Parcel { signal, scene, receipt: self.receipts.0.clone() });
            let chosen =
                self.queues.iter().filter(|queue| channels.iter().any(|it| it == queue.channel));
            chosen.for_each(|queue| queue.push(&parcel));
        }
    }

    pub(in crate::alerts) async fn receipt(&mut self) -> Receipt {
        self.receipts.1.recv().await.expect("we hold a sender")
    }
}

impl Queue {
    /// Drops what the new signal makes stale, so that a slow channel's queue stays short and true.
    fn push(&self, parcel: &Arc<Parcel>) {
        let mut parcels = locked(&self.parcels);
        let Signal { id, action, .. } = parcel.signal;
        let is_unraised =
            parcels.iter().any(|old| (old.signal.id, old.signal.action) == (id, Action::Raise));
        let is_outdated = |old: &Signal| action == Action::Clear || old.action == action;
        parcels.retain(|old| {
            let is_stale = old.signal.id == id && is_outdated(&old.signal);
            is_stale.then(|| old.leave(self)).is_none()
        });
        if !(is_unraised && action == Action::Clear) {
            parcels.push_back(Arc::clone(parcel));
        }

        let is_news = |old: &Arc<Parcel>| old.signal.interrupts() && !old.signal.lasts();
        if parcels.iter().filter(|old| is_news(old)).count() > MAX_QUEUED_NEWS
            && let Some(oldest) = parcels.iter().position(is_news)
        {
            parcels.remove(oldest).inspect(|dropped| dropped.leave(self));
        }
        self.filled.notify_one();
    }

    async fn serve(self: Arc<Self>, mut channel: Channel, engine: Arc<Engine>) {
        let name = self.channel;
        loop {
            let Some(parcel) = locked(&self.parcels).pop_front() else {
                self.filled.notified().await;
                continue;
            };
            let outcome = channel.deliver(&parcel.signal, &parcel.scene).await;
            parcel.leave(&self);
            let warning = match outcome {
                None => continue,
                Some(Ok(_) | Err(Trouble::Absent(_))) => None,
                Some(Err(Trouble::Failed(why))) => Some(format!(
                    "The last {name} alert failed: {why}. `echo-ctl alert-test` tries it again"
                )),
            };
            engine.set_warning(name, warning);
        }
    }
}
