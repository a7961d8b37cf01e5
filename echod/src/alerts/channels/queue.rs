//! One task and one queue for each channel, so that notifications keep their order within a channel.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use echo_common::config;
use strum::IntoEnumIterator;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{Channel, ChannelError, ChannelName, Marker, Setup, Shown, tmux};
use crate::alerts::Daemon;
use crate::alerts::notification::{Action, Notification};
use crate::locked;

/// A channel that is this far behind loses its oldest errors and finished turns.
const MAX_QUEUED_ONE_SHOTS: usize = 16;

pub(in crate::alerts) struct Queues {
    daemon: Arc<dyn Daemon>,
    config: config::Alerts,
    /// Also for the channels that are switched off, since they may be switched on.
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
    /// No window of this tmux server has a mark.
    Unmarked { socket: String },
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
    pub(in crate::alerts) fn start(setup: &Setup, shown: &Shown, marker: &Marker) -> Self {
        let (reporter, reports) = mpsc::unbounded_channel();
        let start = |name| {
            let queue = Arc::new(Queue {
                channel: name,
                deliveries: Mutex::default(),
                filled: Notify::new(),
            });
            let channel = Channel::new(name, setup, shown);
            tokio::spawn(Arc::clone(&queue).serve(channel, setup.clone(), reporter.clone()));
            queue
        };
        let queues = ChannelName::iter().map(start).collect();
        let daemon = Arc::clone(&setup.daemon);
        tokio::spawn(marker.serve(Arc::clone(&daemon), reporter.clone()));
        Self { daemon, config: setup.config(), queues, reporter, reports }
    }

    /// Withdraws the warnings about channels that are now off, and about a command that was replaced.
    pub(in crate::alerts) fn reconfigure(&mut self, config: &config::Alerts) {
        let old = std::mem::replace(&mut self.config, config.clone());
        let is_replaced = |name| name == ChannelName::Command && old.command != config.command;
        for name in ChannelName::iter().filter(|&name| !name.is_on(config) || is_replaced(name)) {
            self.daemon.set_warning(name.into(), None);
        }
    }

    /// Those that are switched on.
    pub(in crate::alerts) fn channels(&self) -> Vec<ChannelName> {
        ChannelName::iter().filter(|name| name.is_on(&self.config)).collect()
    }

    /// Never waits.
    pub(in crate::alerts) fn send(
        &self,
        notifications: Vec<Notification>,
        channels: &[ChannelName],
    ) {
        let contexts = tmux::Context::of(&notifications);
        for (notification, context) in notifications.into_iter().zip(contexts) {
            let reporter = self.reporter.clone();
            let delivery = Arc::new(Delivery { notification, context, reporter });
            let chosen = self.queues.iter().filter(|queue| {
                channels.contains(&queue.channel) || queue.tidies_up_with(&delivery.notification)
            });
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

    /// What is on the desktop is kept up to date even after that channel was switched off.
    fn tidies_up_with(&self, notification: &Notification) -> bool {
        self.channel == ChannelName::Desktop && !notification.interrupts()
    }

    async fn next(&self) -> Arc<Delivery> {
        loop {
            if let Some(delivery) = locked(&self.deliveries).pop_front() {
                return delivery;
            }
            self.filled.notified().await;
        }
    }

    async fn serve(
        self: Arc<Self>,
        mut channel: Channel,
        setup: Setup,
        reporter: UnboundedSender<Report>,
    ) {
        loop {
            let delivery = match &mut channel {
                Channel::Desktop(desktop) => tokio::select! {
                    // A click is judged by what was on the screen, so it comes before a redraw.
                    biased;
                    signal = desktop.next_signal() => {
                        desktop.handle(signal).await;
                        None
                    }
                    delivery = self.next() => Some(delivery),
                },
                _ => Some(self.next().await),
            };
            if let Some(delivery) = &delivery {
                self.deliver(&mut channel, delivery, &setup).await;
            }
            if let Channel::Desktop(desktop) = &channel {
                // It fails only while the daemon stops.
                let _ = reporter.send(Report::Desktop(desktop.shown()));
            }
            delivery.inspect(|delivery| delivery.done_in(self.channel));
        }
    }

    async fn deliver(&self, channel: &mut Channel, delivery: &Delivery, setup: &Setup) {
        let name = self.channel;
        let Delivery { notification, context, .. } = delivery;
        if !name.is_on(&setup.config.borrow()) && !self.tidies_up_with(notification) {
            return;
        }
        let Some(notification) = without_muted(notification, &*setup.daemon) else { return };
        let warning = match channel.deliver(&notification, context).await {
            None => return,
            Some(Ok(_) | Err(ChannelError::Absent(_))) => None,
            Some(Err(ChannelError::Failed(why))) => Some(format!(
                "The last {name} alert failed: {why}. `echo-ctl alert-test` tries it again"
            )),
        };
        setup.daemon.set_warning(name.into(), warning);
    }
}

/// A mute may begin while a notification waits in a slow channel. A block's raise still goes out,
/// since it would not be repeated after the mute.
fn without_muted<'a>(
    notification: &'a Notification,
    daemon: &dyn Daemon,
) -> Option<Cow<'a, Notification>> {
    let Notification { action, id, subjects, .. } = notification;
    if !notification.interrupts() || *action == Action::Raise && notification.is_for_blocks() {
        return Some(Cow::Borrowed(notification));
    }
    let mut heard = subjects.clone();
    heard.retain(|it| !it.event.session_key().is_some_and(|key| daemon.is_muted(&key)));
    (!heard.is_empty()).then(|| Cow::Owned(Notification::about(*action, *id, heard)))
}
