//! The loop: take in the status, events and replies, and take the steps that fall due.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{iter, mem, thread};

use anyhow::{Context, Result, bail};
use echo_common::Time;
use echo_common::phone::Settings;
use echo_proto::{Client, Cursor, Error, Event, EventType, Filter, Home, Status, Subscription};

use super::failure::{Failure, FailureKind};
use super::ntfy::Ntfy;
use super::plan::Step;
use super::replies::{self, Reply};
use super::retry::Retry;
use super::send::Progress;
use super::state::State;
use super::subject::{self, Subjects};
use super::{news, plan};
use crate::queries;
use crate::state_file::StateFile;
use crate::supervised::Health;

/// How many inputs may wait, and how many are taken in before the next step.
const READ_AHEAD: usize = 64;
/// The first run takes in what has only just happened, as while it started.
const FIRST_LOOK_BACK: Duration = Duration::from_mins(1);

pub(super) enum Input {
    /// The latest. Queued, statuses would each take memory for every session.
    Status(Arc<Mutex<Option<Status>>>),
    Event(Box<Event>, Cursor),
    /// The daemon cannot be read. It starts us again.
    Lost(Error),
    /// How the latest try to follow the replies went.
    Following(Option<Failure>),
    Reply(Reply),
}

/// What can be in trouble, the most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Pushes,
    Replies,
    Buttons,
    File,
}

pub(super) struct Relay {
    pub(super) settings: Settings,
    pub(super) client: Client,
    pub(super) ntfy: Ntfy,
    pub(super) retry: Retry,
    pub(super) subjects: Subjects,
    pub(super) state: State,
    saved: Option<State>,
    file: StateFile,
    status: Status,
    last_step: Option<Step>,
    troubles: BTreeMap<Part, String>,
    health: Health,
}

/// Returns only with an error.
pub(super) fn run(settings: Settings, home: Home) -> Result<()> {
    let ntfy = Ntfy::new(&settings)?;
    let file = StateFile::lock(&home.dir().join("phone"), "pushes")?;
    let file = file.context("another echo-ctl still pushes; run `echo-ctl restart`")?;
    let mut relay = Relay {
        state: State::resume(file.read()?.as_deref(), &settings),
        saved: None,
        file,
        settings,
        client: Client::new(home),
        ntfy,
        subjects: Subjects::new(),
        status: Status::default(),
        last_step: None,
        retry: Retry::default(),
        troubles: BTreeMap::new(),
        health: Health::new(true),
    };
    let inputs = relay.start_reading()?;
    relay.health.well();
    loop {
        let pause = relay.step()?;
        relay.save();
        let first = match pause {
            Some(pause) => inputs.recv_timeout(pause),
            None => inputs.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            bail!(Error::Disconnected);
        }
        for input in first.into_iter().chain(inputs.try_iter().take(READ_AHEAD)) {
            relay.take_in(input)?;
        }
    }
}

impl Relay {
    /// Reads what has happened since the last run, and then leaves the rest to threads.
    fn start_reading(&mut self) -> Result<Receiver<Input>> {
        let filter = Filter::new().types(news::TYPES);
        let mut stored = filter.clone().no_follow();
        match self.state.cursor.clone() {
            Some(cursor) => stored = stored.resume(cursor),
            None => stored.since = Some((Time::now() - FIRST_LOOK_BACK).unix()),
        }
        let mut missed = self.client.subscribe(stored)?;
        while let Some(input) = next_event(&mut missed) {
            self.take_in(input)?;
        }
        self.state.cursor = Some(missed.cursor().clone());
        let mut events = self.client.subscribe(filter.resume(missed.cursor().clone()))?;
        let mut statuses = self.client.watch(queries::query(None, false))?;
        self.status = statuses.next().unwrap_or(Err(Error::Disconnected))?;

        let (sender, inputs) = mpsc::sync_channel(READ_AHEAD);
        forward(&sender, iter::from_fn(move || next_event(&mut events)));
        let latest = Arc::default();
        forward(
            &sender,
            statuses.filter_map(move |status| match status {
                Ok(status) => {
                    let untaken = replace(&latest, Some(status));
                    untaken.is_none().then(|| Input::Status(Arc::clone(&latest)))
                }
                Err(error) => Some(Input::Lost(error)),
            }),
        );
        if self.settings.answers {
            let (ntfy, after) = (self.ntfy.clone(), self.state.replies.back().cloned());
            thread::spawn(move || replies::follow(&ntfy, after, &sender));
        }
        Ok(inputs)
    }

    fn take_in(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Status(latest) => self.status = replace(&latest, None).unwrap_or_default(),
            Input::Event(event, cursor) => {
                self.state.news.observe(&event, &self.settings, Time::now());
                self.state.cursor = Some(cursor);
                // The status has only the live sessions.
                if event.kind == EventType::SessionEnd
                    && let Some(key) = event.session_key()
                    && let Ok(status) = self.client.query(queries::query(Some(&key), true))
                    && let [session] = &status.sessions[..]
                {
                    self.state.news.observe_end(&event, session);
                }
            }
            Input::Lost(error) => return Err(error.into()),
            Input::Following(failure) => {
                self.set_trouble(Part::Replies, failure.map(|it| format!("for answers, {it}")));
            }
            Input::Reply(reply) => self.handle(reply)?,
        }
        Ok(())
    }

    /// Makes at most one try, so that a tap never waits behind many. Returns the time until the next.
    fn step(&mut self) -> Result<Option<Duration>> {
        let now = Time::now();
        self.state.news.follow(&self.status, now);
        self.subjects =
            subject::all(&self.status, &self.state.news, &self.subjects, &self.settings, now);
        self.state.forget_old(|id| self.subjects.contains_key(id), now);
        if let Some(pause) = self.retry.time_left() {
            return Ok(Some(pause));
        }
        // With nothing to push, nothing else would show that the server is well again. Only a push
        // can show that a token is right.
        let is_unwell = self.retry.last_kind().is_some_and(|kind| kind != FailureKind::Denied);
        let due =
            plan::next(&self.subjects, &self.state.pushes, &self.settings, self.last_step, now);
        let (tried, sequence_id) = match (self.state.in_doubt.clone(), due) {
            (Some(doubt), _) => (self.settle_doubt(&doubt).map_err(Into::into), None),
            (None, Some(due)) if due.at <= now => {
                self.last_step = Some(due.step);
                (self.take(due.step, &due.sequence_id), Some(due.sequence_id))
            }
            _ if is_unwell => {
                (self.ntfy.check_health().map(|()| Progress::Done).map_err(Into::into), None)
            }
            (None, due) => return Ok(due.map(|due| due.at.since(now))),
        };
        match tried {
            Ok(Progress::TryAgain) => {}
            Ok(Progress::Done) => {
                self.retry = Retry::default();
                self.set_trouble(Part::Pushes, None);
            }
            Err(error) => {
                let failure = error.downcast::<Failure>()?;
                self.retry.failed(failure.kind, sequence_id);
                self.set_trouble(Part::Pushes, Some(failure.text));
            }
        }
        Ok(Some(Duration::ZERO))
    }

    /// For a block that the daemon says has ended, before the status does.
    pub(super) fn drop_block(&mut self, block_id: &str) {
        for session in &mut self.status.sessions {
            session.blocks.retain(|block| block.block_id.as_deref() != Some(block_id));
        }
    }

    /// A full disk stops no push.
    pub(super) fn save(&mut self) {
        if self.saved.as_ref() != Some(&self.state) {
            let failure = self.file.save(&self.state).err();
            self.saved = failure.is_none().then(|| self.state.clone());
            self.set_trouble(Part::File, failure.map(|error| format!("{error:#}")));
        }
    }

    pub(super) fn set_trouble(&mut self, part: Part, trouble: Option<String>) {
        match trouble {
            Some(trouble) => self.troubles.insert(part, trouble),
            None => self.troubles.remove(&part),
        };
        match self.troubles.first_key_value() {
            Some((_, trouble)) => self.health.trouble(trouble),
            None => self.health.well(),
        }
    }
}

fn replace(latest: &Mutex<Option<Status>>, status: Option<Status>) -> Option<Status> {
    mem::replace(&mut latest.lock().unwrap_or_else(PoisonError::into_inner), status)
}

fn forward(sender: &SyncSender<Input>, mut inputs: impl Iterator<Item = Input> + Send + 'static) {
    let sender = sender.clone();
    thread::spawn(move || inputs.try_for_each(|input| sender.send(input)).is_ok());
}

/// One that cannot be read is skipped: an error would stop every later run at the same place.
fn next_event(subscription: &mut Subscription) -> Option<Input> {
    loop {
        let event = match subscription.next_update().transpose()? {
            Ok(echo_proto::Update::Event(json)) => serde_json::from_str(json).ok(),
            Ok(_) => None,
            Err(error) => return Some(Input::Lost(error)),
        };
        if let Some(event) = event {
            return Some(Input::Event(event, subscription.cursor().clone()));
        }
    }
}
