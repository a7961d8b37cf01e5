//! The threads that read standard input and the socket, so that one loop can wait on both.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::thread;

use echo_proto::wire::MAX_INPUT_BYTES;
use serde_json::Value;

const READ_BYTES: usize = 64 << 10;

pub(super) enum Input {
    /// Lines of input, each with its newline. No more is read until the [`ReadGuard`] is dropped.
    Lines(Vec<Vec<u8>>, ReadGuard),
    EndOfStdin(io::Result<()>),
    Reply(Value),
    /// The connection with this number has ended.
    Hangup(u64),
}

/// Holds back the reading of standard input, so that a fast agent cannot fill our memory.
pub(super) type ReadGuard = Sender<()>;

pub(super) fn read_stdin(sender: Sender<Input>) {
    thread::spawn(move || {
        let mut input = BufReader::with_capacity(READ_BYTES, io::stdin());
        let end = loop {
            match read_available_lines(&mut input) {
                Ok(lines) if !lines.is_empty() => {
                    let (guard, guard_dropped) = mpsc::channel();
                    let _ = sender.send(Input::Lines(lines, guard));
                    let _ = guard_dropped.recv();
                }
                end => break end.map(drop),
            }
        };
        let _ = sender.send(Input::EndOfStdin(end));
    });
}

pub(super) fn read_replies(stream: UnixStream, connection: u64, sender: Sender<Input>) {
    thread::spawn(move || {
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        for reply in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
            let _ = sender.send(Input::Reply(reply));
        }
        let _ = sender.send(Input::Hangup(connection));
    });
}

/// Waits for one line, and adds those that came with it. Of a line that is over the limit, it keeps
/// just enough for the daemon to refuse it and record the loss.
fn read_available_lines(input: &mut BufReader<impl Read>) -> io::Result<Vec<Vec<u8>>> {
    let mut lines = Vec::new();
    while lines.is_empty() || input.buffer().contains(&b'\n') {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_INPUT_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if !line.ends_with(b"\n") {
            if line.len() > MAX_INPUT_BYTES {
                input.skip_until(b'\n')?;
            }
            line.push(b'\n');
        }
        lines.push(line);
    }
    Ok(lines)
}
