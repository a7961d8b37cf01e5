//! One request to the daemon, and the lines that come back.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::wire::{Greeting, Hello, Reply, Request};
use crate::{Error, Home};

const BACKLOG_RETRY: Duration = Duration::from_millis(10);
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Connection {
    reader: BufReader<UnixStream>,
    line: String,
}

impl Connection {
    /// Sends `request`. Every read gives up after `timeout`, until [`Self::wait_forever`].
    pub(crate) fn open(
        home: &Home,
        request: Request,
        timeout: Duration,
    ) -> Result<(Self, Hello), Error> {
        let mut stream = connect(home, timeout)?;
        let mut greeting = serde_json::to_vec(&Greeting::from(request)).map_err(io::Error::from)?;
        greeting.push(b'\n');
        stream.write_all(&greeting)?;
        let reader = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        let mut connection = Self { reader, line: String::new() };
        let hello = connection.expect(|reply| match reply {
            Reply::Hello(hello) => Some(hello),
            _ => None,
        })?;
        Ok((connection, hello))
    }

    pub(crate) fn wait_forever(&self) {
        // macOS refuses this once the peer has closed, and then no read can block anyway.
        let _ = self.reader.get_ref().set_read_timeout(None);
    }

    /// Reads the next line. One that the daemon did not finish counts as never sent.
    pub(crate) fn read_line(&mut self) -> Result<&str, Error> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.reader.read_until(b'\n', &mut bytes)?;
        if bytes.pop() != Some(b'\n') {
            return Err(Error::Disconnected);
        }
        self.line = String::from_utf8(bytes).map_err(io::Error::other)?;
        Ok(&self.line)
    }

    pub(crate) fn last_line(&self) -> &str {
        &self.line
    }

    /// Reads replies until `pick` takes one, which skips those of later releases.
    pub(crate) fn expect<T>(
        &mut self,
        mut pick: impl FnMut(Reply) -> Option<T>,
    ) -> Result<T, Error> {
        loop {
            if let Some(wanted) = pick(parse_reply(self.read_line()?)?) {
                return Ok(wanted);
            }
        }
    }
}

/// A blocking connection whose reads and writes give up after `timeout`.
pub(crate) fn connect(home: &Home, timeout: Duration) -> Result<UnixStream, Error> {
    let socket = home.socket();
    let began = Instant::now();
    let stream = loop {
        match echo_platform::connect_to_lock_holder(&socket, &home.lock()) {
            Ok(stream) => break stream,
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                    return Err(Error::NotRunning(socket));
                }
                ErrorKind::WouldBlock if began.elapsed() < timeout => {
                    std::thread::sleep(BACKLOG_RETRY);
                }
                _ => return Err(error.into()),
            },
        }
    };
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(stream)
}

pub(crate) fn parse_reply(line: &str) -> Result<Reply, Error> {
    match parse(line)? {
        Reply::Error(refusal) => Err(Error::Refused(refusal)),
        reply => Ok(reply),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(line: &str) -> Result<T, Error> {
    let mut parser = serde_json::Deserializer::from_str(line);
    // The daemon bounds an event's depth, but a reply wraps it in a few more levels.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).map_err(|error| Error::Io(io::Error::other(error)))
}
