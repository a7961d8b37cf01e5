//! `echo-ctl top`.
//!
//! [`App`] is the whole state and does no I/O. Threads feed it [`Input`]s through one channel and
//! carry out the tasks that it asks for, so a slow daemon or tmux never freezes the screen.

mod app;
mod bars;
mod board;
mod decisions;
mod detail;
mod menu;
mod prompt;
mod reading;
mod reviews;
mod screen;
mod sessions;
mod table;
mod tasks;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{iter, thread};

use anyhow::{Result, ensure};
use echo_common::Time;
use echo_proto::Client;
use ratatui::crossterm::event;
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::consts::signal::SIGHUP;
use signal_hook::iterator::Signals;

use self::app::{App, Input};
use self::reviews::Fetcher;
use self::screen::Screen;
use self::tasks::Task;
use crate::queries::{self, query};
use crate::render::ColorFlag;
use crate::render::units::Clock;

const EXAMPLES: &str = "\
Keys:
  ↑ ↓ k j    select                        a      approve
  tab        select the next that waits    A      approve, and stop asking this
  s          show it full screen           M      approve a plan into a mode
  PgUp PgDn  scroll                        d, D   deny, deny with a message
  /          filter                        enter  answer a question, or show
  esc        cancel                        r      reply to an idle session
  q          quit                          m      mute or unmute
                                           g      jump to the agent's pane

Examples:
  echo-ctl top
  tmux bind-key e display-popup -E -w 90% -h 80% 'echo-ctl top'";

/// Watch every session on a live dashboard, and answer from it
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
        for task in app.take_tasks(Time::now()) {
            let client = client.clone();
            let outcome = iter::once_with(move || task.perform(&client));
            forward(&sender, outcome.flatten().map(Wake::Input));
        }
        // Every input is followed by a frame, so no key can act on what was never drawn.
        screen.draw(|frame| view::draw(frame, &mut app, &Clock::system()))?;
        match next_wake(&wakes, app.shows_timers()) {
            Some(Wake::Input(input)) => app.handle(input, Time::now()),
            Some(Wake::Signal(signal)) => return Ok(Some(signal)),
            Some(Wake::TerminalLost(error)) => return Err(error.into()),
            None => {}
        }
    }
    let marks = app.take_tasks(Time::now()).into_iter();
    marks
        .filter(|task| matches!(task, Task::MarkSeen { .. }))
        .for_each(|it| drop(it.perform(client)));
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
