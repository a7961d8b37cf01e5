//! The thread that carries the queue to the daemon, and the few ways of waiting on it.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Answer;
use super::queue::{Queue, Resend};
use crate::live_protocol::Message;
use crate::{Home, connection};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// While a question is open, the daemon is pinged this often, and may miss so many in a row.
const PING_EVERY: Duration = Duration::from_secs(1);
const MAX_MISSED_PINGS: u32 = 3;

#[derive(Debug)]
pub(super) struct Link {
    session_id: String,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    queue: Queue,
    stream: Option<Arc<UnixStream>>,
    replies_heard: u64,
    failed_connections: u64,
    /// Somebody is waiting, so the next attempt to connect should not.
    is_urgent: bool,
    is_closed: bool,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Link {
    pub(super) fn open(home: Option<Home>, session_id: String) -> Self {
        let shared = Arc::new(Shared::default());
        shared.lock().queue = Queue::new(session_id.clone());
        let carrier = Arc::clone(&shared);
        let thread = thread::Builder::new().name("echo-emitter".into());
        if home.is_none_or(|home| thread.spawn(move || carrier.carry(&home)).is_err()) {
            shared.lock().is_closed = true;
        }
        Self { session_id, shared }
    }

    pub(super) fn session_id(&self) -> &str {
        &self.session_id
    }

    pub(super) fn dropped(&self) -> u64 {
        self.shared.lock().queue.dropped
    }

    pub(super) fn report(&self, message: Message) {
        self.send(message, Resend::Safely);
    }

    pub(super) fn send(&self, message: Message, resend: Resend) {
        self.shared.change(|state| state.queue.push(message, resend));
    }

    pub(super) fn ask(
        &self,
        call_id: &str,
        confirmation: Message,
        timeout: Option<Duration>,
    ) -> Answer {
        let mut state = self.shared.lock();
        let began = Instant::now();
        let mut missed = 0;
        let Some(question) = state.queue.ask(call_id, confirmation) else {
            return Answer::Unanswered;
        };
        let is_over = |state: &State| state.is_closed || state.queue.is_answered(question);
        let time_left = || timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
        while !is_over(&state) && missed < MAX_MISSED_PINGS && !time_left().is_zero() {
            let heard = state.replies_heard;
            state = self.shared.hurry(state);
            state = self.shared.wait(state, time_left().min(PING_EVERY), is_over);
            missed = if state.replies_heard == heard { missed + 1 } else { 0 };
            state.queue.sync();
        }
        self.shared.changed.notify_all();
        state.queue.take_answer(question)
    }

    pub(super) fn flush(&self, patience: Duration) -> bool {
        let mut state = self.shared.lock();
        let sync = state.queue.sync();
        let failures = state.failed_connections;
        state = self.shared.hurry(state);
        while !state.queue.is_acknowledged(sync) {
            let heard = state.replies_heard;
            state = self.shared.wait(state, patience, |state| {
                state.is_closed
                    || state.failed_connections > failures
                    || state.replies_heard > heard
            });
            if state.replies_heard == heard {
                return false;
            }
        }
        true
    }

    /// Returns how many messages are not known to have been stored.
    pub(super) fn close(&self, patience: Duration) -> u64 {
        self.flush(patience);
        self.shared.change(|state| {
            state.is_closed = true;
            state.hang_up();
            state.queue.dropped + state.queue.unacknowledged()
        })
    }
}

impl State {
    /// Wakes both threads, even from a write to a frozen daemon.
    fn hang_up(&mut self) {
        if let Some(stream) = self.stream.take() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn carry(&self, home: &Home) {
        loop {
            let has_work = |state: &State| state.is_closed || state.queue.has_lines_to_send();
            let mut state = self.wait(self.lock(), Duration::MAX, has_work);
            if state.is_closed {
                return;
            }
            state.is_urgent = false;
            drop(state);
            let was_connected = connect(home).map(|stream| self.converse(stream)).is_some();
            self.change(|state| {
                // An attempt that began before somebody waited says nothing to them.
                if was_connected || !state.is_urgent {
                    state.failed_connections += u64::from(!was_connected);
                    state.queue.rewind();
                }
            });
            drop(
                self.wait(self.lock(), RECONNECT_PAUSE, |state| state.is_closed || state.is_urgent),
            );
        }
    }

    fn converse(&self, stream: Arc<UnixStream>) {
        self.lock().stream = Some(Arc::clone(&stream));
        let is_over = |state: &State| state.is_closed || state.stream.is_none();
        thread::scope(|scope| {
            let listener = thread::Builder::new().spawn_scoped(scope, || self.listen(&stream));
            while listener.is_ok() {
                let has_work = |state: &State| is_over(state) || state.queue.has_lines_to_send();
                let mut state = self.wait(self.lock(), Duration::MAX, has_work);
                if is_over(&state) {
                    break;
                }
                let lines = state.queue.lines_to_send();
                drop(state);
                if (&*stream).write_all(lines.as_bytes()).is_err() {
                    break;
                }
            }
            self.change(State::hang_up);
        });
    }

    fn listen(&self, stream: &UnixStream) {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            let reply = serde_json::from_str(&line).unwrap_or_default();
            self.change(|state| {
                state.replies_heard += 1;
                state.queue.hear(&reply);
            });
        }
        self.change(State::hang_up);
    }

    fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    fn hurry<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        state.is_urgent = true;
        self.changed.notify_all();
        state
    }

    fn wait<'a>(
        &self,
        state: Locked<'a>,
        timeout: Duration,
        is_done: impl Fn(&State) -> bool,
    ) -> Locked<'a> {
        let waited = self.changed.wait_timeout_while(state, timeout, |state| !is_done(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

fn connect(home: &Home) -> Option<Arc<UnixStream>> {
    let stream = connection::connect(home, RECONNECT_PAUSE).ok()?;
    stream.set_read_timeout(None).and(stream.set_write_timeout(None)).ok()?;
    Some(Arc::new(stream))
}
