//! `echo-ctl top`.
//!
//! [`App`] is the whole state and does no I/O. Threads feed it [`Input`]s through one channel and
//! carry out the [`Task`]s that it asks for, so a slow daemon or tmux never freezes the screen.

mod app;
mod bars;
mod board;
mod decisions;
mod detail;
mod menu;
mod prompt;
mod reviews;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{iter, thread};

use anyhow::{Result, ensure};
use echo_proto::{Client, Event, EventType, Filter};
use ratatui::crossterm::event;
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::consts::signal::SIGHUP;
use signal_hook::iterator::Signals;

use self::app::{App, Input, Task};
use self::reviews::Fetcher;
use self::screen::Screen;
use super::jump;
use crate::queries::{self, query};
use crate::render::units::Clock;
use crate::render::{ColorFlag, Line, block, style};

const RECENT_EVENTS: u64 = 40;
/// A call's start and a message's pieces would only repeat what follows them, and `usage` shows
/// in the session's totals.
const RECENT_TYPES: [EventType; 14] = {
    use EventType::*;
    [
        SessionStart,
        PromptSubmitted,
        ToolExecuted,
        AgentBlocked,
        BlockUpdated,
        AgentUnblocked,
        AgentMessage,
        AgentStopped,
        AgentError,
        SubagentStart,
        SubagentStop,
        ContextCompacted,
        SessionEnd,
        Gap,
    ]
};

const EXAMPLES: &str = "\
Keys:
  ↑ ↓ k j    select                 a      approve
  tab        select the next block  A      approve, and stop asking this
  s          show it full screen    m      approve a plan into a mode
  PgUp PgDn  scroll the request     d, D   deny, deny with a message
  /          filter                 enter  answer a question, or show
  esc        cancel                 g      jump to the agent's tmux pane
  q          quit

Examples:
  echo-ctl top
  tmux bind-key e display-popup -E -w 90% -h 80% 'echo-ctl top'";

/// Watch every session on a live dashboard, and resolve blocks from it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    color: ColorFlag,
}

/// What wakes the main loop.
enum Wake {
    Input(Input),
    Signal(i32),
    TerminalLost(io::Error),
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?;
        let status = client.status()?;
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "top needs a terminal; `echo-ctl status` and `echo-ctl tail` work without one"
        );
        let mut fetcher = Fetcher::default();
        let reviews = fetcher.fetch(&client, &status);
        let app = App::new(status, reviews);
        let signals = Signals::new(TERM_SIGNALS.iter().chain([&SIGHUP]))?;
        let screen = Screen::open(self.color.is_on())?;
        if let Some(signal) = run(app, screen, &client, fetcher, signals)? {
            signal_hook::low_level::emulate_default_handler(signal)?;
        }
        Ok(())
    }
}

/// Returns the signal that ended it, if one did.
fn run(
    mut app: App,
    mut screen: Screen,
    client: &Client,
    mut fetcher: Fetcher,
    mut signals: Signals,
) -> Result<Option<i32>> {
    let (sender, wakes) = mpsc::sync_channel(0);
    let statuses = queries::statuses(client.clone(), query(None, false));
    let fetching = client.clone();
    let inputs = statuses.map(move |status| match status {
        Ok(status) => {
            Input::Status { reviews: fetcher.fetch(&fetching, &status), status: status.into() }
        }
        Err(_) => Input::Disconnected,
    });
    forward(&sender, inputs.map(Wake::Input));
    forward(&sender, iter::from_fn(move || signals.forever().next().map(Wake::Signal)));
    forward(&sender, iter::repeat_with(read_terminal));
    while !app.has_quit() {
        for task in app.take_tasks() {
            let client = client.clone();
            forward(&sender, iter::once_with(move || Wake::Input(perform(task, &client))));
        }
        // Every input is followed by a frame, so no key can act on what was never drawn.
        screen.draw(|frame| view::draw(frame, &mut app, &Clock::system()))?;
        match next_wake(&wakes, app.shows_timers()) {
            Some(Wake::Input(input)) => app.handle(input),
            Some(Wake::Signal(signal)) => return Ok(Some(signal)),
            Some(Wake::TerminalLost(error)) => return Err(error.into()),
            None => {}
        }
    }
    Ok(None)
}

/// Gives `None` when it is time for the timers to tick.
fn next_wake(wakes: &Receiver<Wake>, ticking: bool) -> Option<Wake> {
    let until_next_tick = Clock::system().until_next_tick();
    if ticking { wakes.recv_timeout(until_next_tick).ok() } else { wakes.recv().ok() }
}

fn forward(sender: &SyncSender<Wake>, mut wakes: impl Iterator<Item = Wake> + Send + 'static) {
    let sender = sender.clone();
    thread::spawn(move || wakes.all(|wake| sender.send(wake).is_ok()));
}

fn read_terminal() -> Wake {
    event::read().map_or_else(Wake::TerminalLost, |event| Wake::Input(Input::Terminal(event)))
}

fn perform(task: Task, client: &Client) -> Input {
    let outcome = match task {
        Task::Decide { verdict, diff } => {
            let current = diff.as_ref().and_then(|_| client.review(&verdict.block_id).ok());
            if let Some(review) = current.filter(|review| review.block.detail != diff) {
                return Input::Outdated(review.into());
            }
            let report = |decided| {
                Line::join(
                    block::effects(&decided).into_iter().chain([block::headline(&decided)]),
                    " ",
                )
            };
            client.decide(verdict).map(report).map_err(Into::into)
        }
        Task::Jump(session) => jump::focus(&session).map(Line::plain),
        Task::FetchReview(id) => return Input::Review(client.review(&id).ok().map(Box::new)),
        Task::FetchRecent(id) => return Input::Recent(recent(client, id).unwrap_or_default()),
    };
    Input::Notice(outcome.unwrap_or_else(|error| Line::new(style::BAD, format_args!("{error:#}"))))
}

fn recent(client: &Client, session_id: String) -> Result<Vec<Event>, echo_proto::Error> {
    let mut filter = Filter::new().session(session_id).types(RECENT_TYPES).no_follow();
    filter.last = Some(RECENT_EVENTS);
    client.subscribe(filter)?.collect()
}
