//! Writing to a connection, and noticing that its other end has gone.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::net::UnixStream;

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
