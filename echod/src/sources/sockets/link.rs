//! One connection to an agent's server. The adapter says how messages are framed on it.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use echo_platform::Process;
use echo_proto::wire::MAX_INPUT_BYTES;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::adapters::Framing;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 16 << 10;

pub(super) struct Link {
    stream: UnixStream,
    received: Vec<u8>,
}

impl Link {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let stream = UnixStream::from_std(echo_platform::connect(path)?)?;
        Ok(Self { stream, received: Vec::new() })
    }

    /// `None` if it is in another pid namespace.
    pub(super) fn server(&self) -> Option<Process> {
        echo_platform::process(echo_platform::peer(&self.stream).ok()?.pid?)
    }

    pub(super) async fn send(&mut self, framing: &mut dyn Framing) -> io::Result<()> {
        timeout(WRITE_TIMEOUT, self.stream.write_all(&framing.take_output())).await?
    }

    /// Waits for more bytes. Cancelling it loses none.
    pub(super) async fn receive(&mut self) -> io::Result<()> {
        self.received.reserve(READ_BYTES);
        match self.stream.read_buf(&mut self.received).await? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// The next whole message that has been received.
    pub(super) fn take_message(
        &mut self,
        framing: &mut dyn Framing,
    ) -> io::Result<Option<Vec<u8>>> {
        match framing.take_message(&mut self.received).map_err(misunderstood)? {
            None if self.received.len() > MAX_INPUT_BYTES => Err(ErrorKind::FileTooLarge.into()),
            message => Ok(message),
        }
    }
}

/// The server does not speak as the adapter expects.
pub(super) fn misunderstood(why: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.into())
}
