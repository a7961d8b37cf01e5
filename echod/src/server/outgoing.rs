//! Writing to a connection, and noticing that its other end has gone.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::Serialize;
use tokio::net::UnixStream;

/// More than this is written at once, whatever is still to come.
const MAX_HELD_BYTES: usize = 64 << 10;

/// A connection's writing half, which can hold lines back so that they arrive together.
pub(super) struct Outgoing<'a> {
    stream: &'a UnixStream,
    held: Option<Vec<u8>>,
}

impl<'a> Outgoing<'a> {
    pub(super) fn new(stream: &'a UnixStream) -> Self {
        Self { stream, held: None }
    }

    /// Until [`Self::flush`].
    pub(super) fn hold(&mut self) {
        self.held.get_or_insert_default();
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        write_all(self.stream, &self.held.take().unwrap_or_default()).await
    }

    pub(super) async fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let Some(held) = &mut self.held else { return write_all(self.stream, lines).await };
        held.extend(lines);
        if held.len() > MAX_HELD_BYTES {
            write_all(self.stream, &std::mem::take(held)).await?;
        }
        Ok(())
    }

    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.write(&line).await
    }
}

pub(super) async fn write_all(stream: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        stream.writable().await?;
        match stream.try_write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Returns once the peer can no longer read. Whatever it sends is discarded.
///
/// `echo … | socat` closes its writing half and goes on reading. Such a peer's departure wakes
/// nobody, so it is probed `every` so often.
pub(super) async fn hangup(stream: &UnixStream, every: Duration) {
    while stream.readable().await.is_ok() {
        match stream.try_read(&mut [0; 256]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => break,
            Ok(_) => tokio::task::yield_now().await,
        }
    }
    while nix::unistd::write(stream, &[]).map_or_else(|error| error == nix::Error::EAGAIN, |_| true)
    {
        tokio::time::sleep(every).await;
    }
}
