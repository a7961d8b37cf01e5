//! Reads lines and payloads from a connection. Only a few connections at a time may hold a large
//! one, and none for long, so memory is bounded however many there are and however slowly they send.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use echo_proto::wire::MAX_INPUT_BYTES;
use tokio::net::UnixStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::intake::{Line, LineSplitter};

/// Anything longer takes a slot, and is parsed off the main thread.
pub(super) const LARGE_BYTES: usize = 128 << 10;
const LARGE_SLOTS: usize = 2;
/// How long an input may take to arrive, once it is large or its length has been announced.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

const FIRST_READ_BYTES: usize = 4 << 10;
const LARGEST_READ_BYTES: usize = 64 << 10;

pub(super) fn large_input_slots() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(LARGE_SLOTS))
}

pub(super) struct Frames<'a> {
    stream: &'a UnixStream,
    slots: Arc<Semaphore>,
    slot: Option<(OwnedSemaphorePermit, Instant)>,
    buffer: Vec<u8>,
    taken: usize,
    splitter: LineSplitter,
}

impl<'a> Frames<'a> {
    pub(super) fn new(stream: &'a UnixStream, slots: &Arc<Semaphore>) -> Self {
        let splitter = LineSplitter::new(MAX_INPUT_BYTES);
        Self {
            stream,
            slots: Arc::clone(slots),
            slot: None,
            buffer: Vec::new(),
            taken: 0,
            splitter,
        }
    }

    /// `None` at the end. Cancelling it loses nothing. A large line keeps its slot until the next call.
    pub(super) async fn line(&mut self) -> io::Result<Option<Line>> {
        loop {
            if let Some(line) = self.buffered_line() {
                return Ok(Some(line));
            }
            if self.splitter.held() <= LARGE_BYTES {
                self.slot = None;
            } else if self.slot.is_none() {
                self.take_slot().await?;
            }
            let read = match self.slot.as_ref().map(|(_, deadline)| *deadline) {
                Some(deadline) => timeout_at(deadline, self.fill()).await?,
                None => self.fill().await,
            };
            if read? == 0 {
                return Ok(self.splitter.finish());
            }
        }
    }

    /// The next line, if it has already been read.
    pub(super) fn buffered_line(&mut self) -> Option<Line> {
        let (taken, line) = self.splitter.push(&self.buffer[self.taken..]);
        self.taken += taken;
        line
    }

    /// How many lines have been read and wait their turn.
    pub(super) fn lines_waiting(&self) -> usize {
        memchr::memchr_iter(b'\n', &self.buffer[self.taken..]).count()
    }

    /// The next `length` bytes, which must be within the limit.
    pub(super) async fn payload(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let deadline = Instant::now() + READ_TIMEOUT;
        if length > LARGE_BYTES {
            timeout_at(deadline, self.take_slot()).await??;
        }
        let buffered = &self.buffer[self.taken..];
        let mut payload = Vec::with_capacity(length);
        payload.extend_from_slice(&buffered[..length.min(buffered.len())]);
        self.taken += payload.len();
        while payload.len() < length {
            if timeout_at(deadline, read_into(self.stream, &mut payload)).await?? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        payload.truncate(length);
        Ok(payload)
    }

    async fn take_slot(&mut self) -> io::Result<()> {
        let permit = Arc::clone(&self.slots).acquire_owned().await.map_err(io::Error::other)?;
        self.slot = Some((permit, Instant::now() + READ_TIMEOUT));
        Ok(())
    }

    async fn fill(&mut self) -> io::Result<usize> {
        let was_full = self.buffer.len() == self.buffer.capacity();
        let wanted = (self.buffer.len() * if was_full { 4 } else { 1 })
            .clamp(FIRST_READ_BYTES, LARGEST_READ_BYTES);
        self.buffer.clear();
        self.taken = 0;
        self.buffer.reserve_exact(wanted);
        read_into(self.stream, &mut self.buffer).await
    }
}

/// Reads into the vector's spare capacity. A peer that closed with our replies unread has ended.
async fn read_into(stream: &UnixStream, bytes: &mut Vec<u8>) -> io::Result<usize> {
    loop {
        // A peer that never pauses must not keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        stream.readable().await?;
        match stream.try_read_buf(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(0),
            read => return read,
        }
    }
}

/// Runs `parse` here if the input is small, and otherwise where it holds up no hook.
pub(super) async fn parse<T: Send + 'static>(
    input: Vec<u8>,
    parse: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> io::Result<T> {
    if input.len() <= LARGE_BYTES {
        return Ok(parse(&input));
    }
    let parsed = tokio::task::spawn_blocking(move || {
        let parsed = parse(&input);
        let length = input.len();
        drop(input);
        if length > 16 * LARGE_BYTES {
            echo_platform::release_freed_memory();
        }
        parsed
    });
    Ok(parsed.await?)
}
