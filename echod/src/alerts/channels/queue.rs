//! One task and one queue for each channel, so that signals keep their order within a channel.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use echo_common::config;
use echo_proto::TmuxPane;
use strum::IntoEnumIterator;
use tokio::sync::{Notify, mpsc};

use super::tmux::Context;
use super::{Channel, ChannelError, ChannelName};
use crate::alerts::notification::{Action, Notification};
use crate::engine::Engine;
use crate::locked;

/// A channel that is this far behind loses its oldest errors and finished turns.
const MAX_QUEUED_ONE_SHOTS: usize = 16;

pub(in crate::alerts) struct Queues {
    queues: Vec<Arc<Queue>>,
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
}

/// Each has the id of an alert.
pub(in crate::alerts) enum Report {
    /// This channel is done with its raise.
    Delivered(u64, ChannelName),
    /// Every channel is done with its clear.
    Cleared(u64),
}

struct Queue {
    channel: ChannelName,
    deliveries: Mutex<VecDeque<Arc<Delivery>>>,
    filled: Notify,
}

/// A signal on its way to every channel.
struct Delivery {
    notification: Notification,
    context: Context,
    report: mpsc::UnboundedSender<Report>,
}

impl Delivery {
    fn leave(&self, queue: &Queue) {
        if self.notification.action == Action::Raise {
            let _ = self.report.send(Report::Delivered(self.notification.id, queue.channel));
        }
    }
}

impl Drop for Delivery {
    /// The last channel is done with it.
    fn drop(&mut self) {
        if self.notification.action == Action::Clear {
            let _ = self.report.send(Report::Cleared(self.notification.id));
        }
    }
}

impl Queues {
    pub(in crate::alerts) fn start(engine: &Arc<Engine>, config: &config::Alerts) -> Self {
        let queues = ChannelName::iter().filter_map(|name| {
            let mut channel = Channel::configured(name, config)?;
            if let Channel::Desktop(desktop) = &mut channel {
                desktop.remember_in(engine);
            }
            let queue = Arc::new(Queue {
                channel: name,
                deliveries: Mutex::default(),
                filled: Notify::new(),
            });
            tokio::spawn(Arc::clone(&queue).serve(channel, Arc::clone(engine)));
            Some(queue)
        });
        Self { queues: queues.collect(), reports: mpsc::unbounded_channel() }
    }

    pub(in crate::alerts) fn channels(&self) -> Vec<ChannelName> {
        self.queues.iter().map(|queue| queue.channel).collect()
    }

    /// Never waits. `waiting` has the pane of each block that has an alert.
    pub(in crate::alerts) fn send(
        &self,
        notifications: Vec<Notification>,
        waiting: Vec<TmuxPane>,
        channels: &[ChannelName],
    ) {
        let contexts = Context::of(&notifications, waiting);
        for (notification, context) in notifications.into_iter().zip(contexts) {
            let delivery =
                Arc::new(Delivery { notification, context, report: self.reports.0.clone() });
            let chosen = self.queues.iter().filter(|queue| channels.contains(&queue.channel));
            chosen.for_each(|queue| queue.push(&delivery));
        }
    }

    pub(in crate::alerts) async fn report(&mut self) -> Report {
        self.reports.1.recv().await.expect("we hold a sender")
    }
}

impl Queue {
    /// Drops what the new signal makes stale, so that a slow channel's queue stays short and true.
    fn push(&self, delivery: &Arc<Delivery>) {
        let mut deliveries = locked(&self.deliveries);
        let Notification { id, action, .. } = delivery.notification;
        let is_unraised = deliveries
            .iter()
            .any(|old| (old.notification.id, old.notification.action) == (id, Action::Raise));
        let is_outdated = |old: &Notification| action == Action::Clear || old.action == action;
        deliveries.retain(|old| {
            let is_stale = old.notification.id == id && is_outdated(&old.notification);
            is_stale.then(|| old.leave(self)).is_none()
        });
        if !(is_unraised && action == Action::Clear) {
            deliveries.push_back(Arc::clone(delivery));
        }

        let is_one_shot = |old: &Arc<Delivery>| {
            old.notification.interrupts() && !old.notification.is_for_blocks()
        };
        if deliveries.iter().filter(|old| is_one_shot(old)).count() > MAX_QUEUED_ONE_SHOTS
            && let Some(oldest) = deliveries.iter().position(is_one_shot)
        {
            deliveries.remove(oldest).inspect(|dropped| dropped.leave(self));
        }
        self.filled.notify_one();
    }

    async fn serve(self: Arc<Self>, mut channel: Channel, engine: Arc<Engine>) {
        let name = self.channel;
        loop {
            let Some(delivery) = locked(&self.deliveries).pop_front() else {
                self.filled.notified().await;
                continue;
            };
            let outcome = channel.deliver(&delivery.notification, &delivery.context).await;
            delivery.leave(&self);
            let warning = match outcome {
                None => continue,
                Some(Ok(_) | Err(ChannelError::Absent(_))) => None,
                Some(Err(ChannelError::Failed(why))) => Some(format!(
                    "The last {name} alert failed: {why}. `echo-ctl alert-test` tries it again"
                )),
            };
            engine.set_warning(name.into(), warning);
        }
    }
}
