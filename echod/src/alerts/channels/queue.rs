//! One task and one queue for each channel, so that notifications keep their order within a channel.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use echo_common::config;
use echo_proto::TmuxPane;
use strum::IntoEnumIterator;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{Channel, ChannelError, ChannelName, Shown, tmux};
use crate::alerts::Daemon;
use crate::alerts::notification::{Action, Notification};
use crate::locked;

/// A channel that is this far behind loses its oldest errors and finished turns.
const MAX_QUEUED_ONE_SHOTS: usize = 16;

pub(in crate::alerts) struct Queues {
    queues: Vec<Arc<Queue>>,
    reporter: UnboundedSender<Report>,
    reports: UnboundedReceiver<Report>,
}

/// What the channels have done, for the watcher to store.
pub(in crate::alerts) enum Report {
    /// This channel is done with the alert's raise, whether or not it could show it.
    Delivered { id: u64, channel: ChannelName },
    /// Every channel is done with the alert's clear.
    Cleared { id: u64 },
    /// What is on the desktop now.
    Desktop(Shown),
}

struct Queue {
    channel: ChannelName,
    deliveries: Mutex<VecDeque<Arc<Delivery>>>,
    filled: Notify,
}

/// A notification on its way to every channel.
struct Delivery {
    notification: Notification,
    context: tmux::Context,
    reporter: UnboundedSender<Report>,
}

impl Delivery {
    fn report(&self, report: Report) {
        // It fails only while the daemon stops.
        let _ = self.reporter.send(report);
    }

    fn done_in(&self, channel: ChannelName) {
        if self.notification.action == Action::Raise {
            self.report(Report::Delivered { id: self.notification.id, channel });
        }
    }
}

impl Drop for Delivery {
    /// The last channel is done with it.
    fn drop(&mut self) {
        if self.notification.action == Action::Clear {
            self.report(Report::Cleared { id: self.notification.id });
        }
    }
}

impl Queues {
    /// `shown` is what the previous daemon left on the desktop.
    pub(in crate::alerts) fn start(
        daemon: &Arc<dyn Daemon>,
        config: &config::Alerts,
        shown: &Shown,
    ) -> Self {
        let queues = ChannelName::iter().filter_map(|name| {
            let channel = Channel::configured(name, config, shown)?;
            let queue = Arc::new(Queue {
                channel: name,
                deliveries: Mutex::default(),
                filled: Notify::new(),
            });
            tokio::spawn(Arc::clone(&queue).serve(channel, Arc::clone(daemon)));
            Some(queue)
        });
        let (reporter, reports) = mpsc::unbounded_channel();
        Self { queues: queues.collect(), reporter, reports }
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
        let contexts = tmux::Context::of(&notifications, waiting);
        for (notification, context) in notifications.into_iter().zip(contexts) {
            let reporter = self.reporter.clone();
            let delivery = Arc::new(Delivery { notification, context, reporter });
            let chosen = self.queues.iter().filter(|queue| channels.contains(&queue.channel));
            chosen.for_each(|queue| queue.push(&delivery));
        }
    }

    pub(in crate::alerts) async fn next_report(&mut self) -> Report {
        self.reports.recv().await.expect("we hold a sender")
    }
}

impl Queue {
    /// Drops what the new notification supersedes, so that a slow channel shows nothing stale.
    fn push(&self, delivery: &Arc<Delivery>) {
        let mut deliveries = locked(&self.deliveries);
        let Notification { id, action, .. } = delivery.notification;
        let mut dropped_its_raise = false;
        deliveries.retain(|queued| {
            let old = &queued.notification;
            let is_superseded = old.id == id && (action == Action::Clear || old.action == action);
            if is_superseded {
                dropped_its_raise |= old.action == Action::Raise;
                queued.done_in(self.channel);
            }
            !is_superseded
        });
        // An alert that this channel never showed needs no clear.
        if !(dropped_its_raise && action == Action::Clear) {
            deliveries.push_back(Arc::clone(delivery));
        }

        let is_one_shot = |queued: &Arc<Delivery>| {
            queued.notification.interrupts() && !queued.notification.is_for_blocks()
        };
        if deliveries.iter().filter(|queued| is_one_shot(queued)).count() > MAX_QUEUED_ONE_SHOTS
            && let Some(oldest) = deliveries.iter().position(is_one_shot)
            && let Some(dropped) = deliveries.remove(oldest)
        {
            dropped.done_in(self.channel);
        }
        self.filled.notify_one();
    }

    async fn serve(self: Arc<Self>, mut channel: Channel, daemon: Arc<dyn Daemon>) {
        let name = self.channel;
        loop {
            let Some(delivery) = locked(&self.deliveries).pop_front() else {
                self.filled.notified().await;
                continue;
            };
            let outcome = channel.deliver(&delivery.notification, &delivery.context).await;
            if let Channel::Desktop(desktop) = &channel {
                delivery.report(Report::Desktop(desktop.shown()));
            }
            delivery.done_in(name);
            let warning = match outcome {
                None => continue,
                Some(Ok(_) | Err(ChannelError::Absent(_))) => None,
                Some(Err(ChannelError::Failed(why))) => Some(format!(
                    "The last {name} alert failed: {why}. `echo-ctl alert-test` tries it again"
                )),
            };
            daemon.set_warning(name.into(), warning);
        }
    }
}
