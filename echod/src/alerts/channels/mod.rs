//! The ways of reaching the developer. Each has its own queue and timeout, and holds up no other.

mod command;
#[cfg(target_os = "linux")]
mod dbus;
mod direct;
#[cfg(not(target_os = "linux"))]
mod osascript;
mod program;
mod queue;
#[cfg(target_os = "linux")]
mod session_bus;
mod speech;
mod tmux;

use std::sync::Arc;
use std::time::Duration;

use echo_common::config;
use echo_proto::wire::{self, ChannelState, Channels};
use echo_proto::{Home, TmuxPane};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator, IntoStaticStr};
use tokio::sync::watch;
use tokio::task::JoinError;

pub(super) use desktop::Shown;
pub(crate) use direct::test_tmux;
pub(super) use direct::withdraw;
pub(super) use queue::{Queues, Report};
#[cfg(feature = "fuzzing")]
pub(super) use tmux::parse_viewer;
pub(super) use tmux::{Marker, viewers};

#[cfg(target_os = "linux")]
use self::dbus as desktop;
use self::desktop::Desktop;
#[cfg(not(target_os = "linux"))]
use self::osascript as desktop;
use super::Daemon;
use super::notification::Notification;

/// How long the desktop or tmux may take over one step.
const SERVER_TIMEOUT: Duration = Duration::from_secs(3);

/// What a channel used, or why it could not.
type Outcome = Result<String, ChannelError>;

#[derive(Debug)]
enum ChannelError {
    /// This machine lacks it, which is no fault.
    Absent(String),
    Failed(String),
}

/// A channel's name, which is also its key in the configuration.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, IntoStaticStr, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum ChannelName {
    Desktop,
    Tmux,
    Speak,
    Command,
}

impl ChannelName {
    fn is_on(self, config: &config::Alerts) -> bool {
        match self {
            Self::Desktop => config.desktop,
            Self::Tmux => config.tmux,
            Self::Speak => config.speak,
            Self::Command => !config.command.is_empty(),
        }
    }
}

/// What every channel is made from.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) daemon: Arc<dyn Daemon>,
    pub(super) config: watch::Receiver<config::Alerts>,
    pub(super) home: Home,
}

impl Setup {
    /// As it is now.
    pub(super) fn config(&self) -> config::Alerts {
        self.config.borrow().clone()
    }
}

enum Channel {
    Desktop(Box<Desktop>),
    Tmux,
    Speak(Home),
    Command(watch::Receiver<config::Alerts>),
}

impl Channel {
    fn new(name: ChannelName, setup: &Setup, shown: &Shown) -> Self {
        match name {
            ChannelName::Desktop => Self::Desktop(Desktop::new(setup, shown).into()),
            ChannelName::Tmux => Self::Tmux,
            ChannelName::Speak => Self::Speak(setup.home.clone()),
            ChannelName::Command => Self::Command(setup.config.clone()),
        }
    }

    async fn probe(self, panes: Vec<TmuxPane>) -> Outcome {
        match self {
            Self::Desktop(mut desktop) => desktop.probe().await,
            Self::Tmux => tmux::probe(&panes).await,
            Self::Speak(home) => speech::probe(&home).await,
            Self::Command(config) => command::probe(&config.borrow().command),
        }
    }

    /// `None` if the notification means nothing to this channel.
    async fn deliver(
        &mut self,
        notification: &Notification,
        context: &tmux::Context,
    ) -> Option<Outcome> {
        match self {
            Self::Desktop(desktop) => desktop.deliver(notification).await,
            Self::Tmux => tmux::deliver(notification, context).await,
            Self::Speak(home) => speech::deliver(notification, home).await,
            Self::Command(config) => {
                let argv = config.borrow().command.clone();
                command::deliver(&argv, notification).await
            }
        }
    }
}

pub(super) async fn probe(setup: &Setup, panes: Vec<TmuxPane>) -> Channels {
    try_all(setup, |channel| channel.probe(panes.clone())).await
}

pub(super) async fn test(setup: &Setup, notification: Notification) -> Channels {
    try_all(setup, |mut channel| {
        let notification = notification.clone();
        async move {
            let outcome = channel.deliver(&notification, &tmux::Context::default()).await;
            outcome.unwrap_or_else(|| Err(ChannelError::Failed("it ignored the alert".into())))
        }
    })
    .await
}

/// Tries all channels at once.
async fn try_all<F>(setup: &Setup, attempt: impl Fn(Channel) -> F) -> Channels
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let config = setup.config();
    let start = |name: ChannelName| {
        let channel = name.is_on(&config).then(|| Channel::new(name, setup, &Shown::default()));
        channel.map(&attempt).map(tokio::spawn)
    };
    let attempts: Vec<_> = ChannelName::iter().map(start).collect();
    let mut report = Channels::default();
    for (name, attempt) in ChannelName::iter().zip(attempts) {
        report.channels.push(match attempt {
            None => {
                entry(name, ChannelState::Off, format!("set `{name}` under [alerts] to use it"))
            }
            Some(attempt) => {
                let panicked = |error: JoinError| Err(ChannelError::Failed(error.to_string()));
                described(name, attempt.await.unwrap_or_else(panicked))
            }
        });
    }
    report
}

fn described(name: ChannelName, outcome: Outcome) -> wire::Channel {
    match outcome {
        Ok(used) => entry(name, ChannelState::Ok, used),
        Err(ChannelError::Absent(why)) => entry(name, ChannelState::Absent, why),
        Err(ChannelError::Failed(why)) => entry(name, ChannelState::Failed, why),
    }
}

fn entry(name: ChannelName, state: ChannelState, detail: String) -> wire::Channel {
    let mut channel = wire::Channel::default();
    channel.name = name.to_string();
    channel.state = state;
    channel.detail = detail;
    channel
}
