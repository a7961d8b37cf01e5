//! The ways of reaching the developer. Each has its own queue and time limit, and holds up no other.

mod command;
#[cfg(target_os = "linux")]
mod dbus;
#[cfg(not(target_os = "linux"))]
mod osascript;
mod program;
mod queue;
mod speech;
mod tmux;

use std::time::Duration;

use echo_proto::TmuxPane;
use echo_proto::wire::{self, ChannelState, Channels};

pub(super) use queue::Queues;

#[cfg(target_os = "linux")]
use self::dbus::Desktop;
#[cfg(not(target_os = "linux"))]
use self::osascript::Desktop;
use super::signal::Signal;
use crate::config;

/// How long the desktop or tmux may take over one step.
const SERVER_LIMIT: Duration = Duration::from_secs(3);

/// What a channel used, or why it could not.
type Outcome = Result<String, Trouble>;

#[derive(Debug)]
enum Trouble {
    /// This machine lacks it, which is no fault.
    Absent(String),
    Failed(String),
}

enum Channel {
    Desktop(Box<Desktop>),
    Tmux,
    Speak,
    Command(Vec<String>),
}

impl Channel {
    /// Each channel's key in the configuration, and the channel if it is switched on.
    fn all(config: &config::Alerts) -> [(&'static str, Option<Self>); 4] {
        let has_command = !config.command.is_empty();
        [
            ("desktop", config.desktop.then(|| Self::Desktop(Box::default()))),
            ("tmux", config.tmux.then_some(Self::Tmux)),
            ("speak", config.speak.then_some(Self::Speak)),
            ("command", has_command.then(|| Self::Command(config.command.clone()))),
        ]
    }

    async fn probe(self, panes: Vec<TmuxPane>) -> Outcome {
        match self {
            Self::Desktop(mut desktop) => desktop.probe().await,
            Self::Tmux => tmux::probe(&panes).await,
            Self::Speak => speech::probe(),
            Self::Command(argv) => command::probe(&argv),
        }
    }

    /// `None` if the signal means nothing to this channel.
    async fn deliver(&mut self, signal: &Signal, scene: &tmux::Scene) -> Option<Outcome> {
        match self {
            Self::Desktop(desktop) => desktop.deliver(signal).await,
            Self::Tmux => Some(tmux::deliver(signal, scene).await),
            Self::Speak => speech::deliver(signal).await,
            Self::Command(argv) => command::deliver(argv, signal).await,
        }
    }
}

pub(super) async fn probe(config: &config::Alerts, panes: Vec<TmuxPane>) -> Channels {
    survey(config, |channel| channel.probe(panes.clone())).await
}

pub(super) async fn test(config: &config::Alerts, signal: Signal) -> Channels {
    survey(config, |mut channel| {
        let signal = signal.clone();
        async move {
            let outcome = channel.deliver(&signal, &tmux::Scene::default()).await;
            outcome.unwrap_or_else(|| Err(Trouble::Failed("it ignored the alert".into())))
        }
    })
    .await
}

/// Tries all channels at once.
async fn survey<F>(config: &config::Alerts, attempt: impl Fn(Channel) -> F) -> Channels
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let attempts =
        Channel::all(config).map(|(name, channel)| (name, channel.map(&attempt).map(tokio::spawn)));
    let mut report = Channels::default();
    for (name, attempt) in attempts {
        let mut channel = wire::Channel::default();
        channel.name = name.into();
        (channel.state, channel.detail) = match attempt {
            None => (ChannelState::Off, format!("set `{name}` under [alerts] to use it")),
            Some(attempt) => match attempt.await {
                Ok(Ok(used)) => (ChannelState::Ok, used),
                Ok(Err(Trouble::Absent(why))) => (ChannelState::Absent, why),
                Ok(Err(Trouble::Failed(why))) => (ChannelState::Failed, why),
                Err(error) => (ChannelState::Failed, error.to_string()),
            },
        };
        report.channels.push(channel);
    }
    report
}
