//! The thread that delivers the queue to the daemon, and the ways of waiting on it.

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
/// While a confirmation is open, the daemon is pinged this often, and may miss so many in a row.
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
    replies_received: u64,
    failed_connections: u64,
    /// A caller is waiting, so the next attempt to connect skips `RECONNECT_PAUSE`.
    skips_pause: bool,
    is_closed: bool,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Link {
    pub(super) fn open(home: Option<Home>, session_id: String) -> Self {
        let shared = Arc::new(Shared::default());
        shared.lock().queue = Queue::new(session_id.clone());
        let for_thread = Arc::clone(&shared);
        let thread = thread::Builder::new().name("echo-emitter".into());
        if home.is_none_or(|home| thread.spawn(move || for_thread.deliver(&home)).is_err()) {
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
        let Some(number) = state.queue.ask(call_id, confirmation) else {
            return Answer::Unanswered;
        };
        let is_over = |state: &State| state.is_closed || state.queue.is_answered(number);
        let time_left = || timeout.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
        while !is_over(&state) && missed < MAX_MISSED_PINGS && !time_left().is_zero() {
            let received = state.replies_received;
            state = self.shared.connect_now(state);
            state = self.shared.wait(state, time_left().min(PING_EVERY), is_over);
            missed = if state.replies_received == received { missed + 1 } else { 0 };
            state.queue.sync();
        }
        self.shared.changed.notify_all();
        state.queue.take_answer(number)
    }

    pub(super) fn flush(&self, timeout: Duration) -> bool {
        let mut state = self.shared.lock();
        let sync = state.queue.sync();
        let failures = state.failed_connections;
        state = self.shared.connect_now(state);
        while !state.queue.is_acknowledged(sync) {
            let received = state.replies_received;
            state = self.shared.wait(state, timeout, |state| {
                state.is_closed
                    || state.failed_connections > failures
                    || state.replies_received > received
            });
            if state.replies_received == received {
                return false;
            }
        }
        true
    }

    /// Returns how many messages are not known to have been stored.
    pub(super) fn close(&self, timeout: Duration) -> u64 {
        self.flush(timeout);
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
    fn deliver(&self, home: &Home) {
        loop {
            let has_work = |state: &State| state.is_closed || state.queue.has_lines_to_send();
            let mut state = self.wait(self.lock(), Duration::MAX, has_work);
            if state.is_closed {
                return;
            }
            state.skips_pause = false;
            drop(state);
            let was_connected = connect(home).map(|stream| self.exchange(stream)).is_some();
            self.change(|state| {
                // If a caller began to wait during a failed attempt, they get a fresh one.
                if was_connected || !state.skips_pause {
                    state.failed_connections += u64::from(!was_connected);
                    state.queue.reset_connection();
                }
            });
            drop(
                self.wait(self.lock(), RECONNECT_PAUSE, |state| {
                    state.is_closed || state.skips_pause
                }),
            );
        }
    }

    fn exchange(&self, stream: Arc<UnixStream>) {
        self.lock().stream = Some(Arc::clone(&stream));
        let is_over = |state: &State| state.is_closed || state.stream.is_none();
        thread::scope(|scope| {
            let reader = thread::Builder::new().spawn_scoped(scope, || self.read_replies(&stream));
            while reader.is_ok() {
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

    fn read_replies(&self, stream: &UnixStream) {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            let reply = serde_json::from_str(&line).unwrap_or_default();
            self.change(|state| {
                state.replies_received += 1;
                state.queue.handle_reply(&reply);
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

    fn connect_now<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        state.skips_pause = true;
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
