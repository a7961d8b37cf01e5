//! Standard output and standard error. A closed pipe is an error here, never a panic.

use std::env;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::os::fd::AsFd;

use clap::ColorChoice;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Line, prose, style};

const BUFFER_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub(crate) struct ColorFlag {
    /// When to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value_t)]
    color: ColorChoice,
}

impl ColorFlag {
    pub(crate) fn is_on(self) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                io::stdout().is_terminal()
                    && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && env::var_os("TERM").is_none_or(|term| term != "dumb")
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    color: bool,
}

impl Output {
    pub(crate) fn new(color: ColorFlag) -> Self {
        Self { color: color.is_on() }
    }

    /// The terminal's width right now. A pipe or a file has none, and nothing is cut for it.
    pub(crate) fn width(&self) -> Option<usize> {
        width_of(io::stdout())
    }

    pub(crate) fn height(&self) -> Option<usize> {
        terminal_size::terminal_size_of(io::stdout()).map(|(_, height)| height.0.into())
    }

    pub(crate) fn print(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let mut buffer = self.buffer();
        buffer.push(lines).and_then(|()| buffer.flush())
    }

    /// For printing many lines with few writes.
    pub(crate) fn buffer(&self) -> LineBuffer {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
        LineBuffer { color: self.color, writer }
    }

    /// Rings the terminal's bell, keeping it out of data that goes to a pipe.
    pub(crate) fn ring(&self) {
        let _ = match io::stdout() {
            stdout if stdout.is_terminal() => write_now(stdout, "\x07"),
            _ => write_now(io::stderr(), "\x07"),
        };
    }
}

/// Lines on their way to standard output. They are written when it is full, flushed or dropped.
#[derive(Debug)]
pub(crate) struct LineBuffer {
    color: bool,
    writer: BufWriter<Stdout>,
}

impl LineBuffer {
    pub(crate) fn push(&mut self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        lines.into_iter().try_for_each(|line| match self.color {
            true => writeln!(self.writer, "{}", line.colored()),
            false => writeln!(self.writer, "{line}"),
        })
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// False if that cannot be known. Without this, `tail | head -1` would hang until a write failed.
pub(crate) fn wait_until_nobody_reads() -> bool {
    let stdout = io::stdout();
    // macOS reports a hangup only if asked to. Linux reports a closed pipe as an error.
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::POLLHUP)];
    while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
    let closed = PollFlags::POLLHUP | PollFlags::POLLERR;
    watched[0].revents().is_some_and(|flags| flags.intersects(closed))
}

/// Prints a message for the user on standard error. It may span lines and quote an agent.
pub(crate) fn note(message: impl Display) {
    write_prose(io::stderr(), format!("echo-ctl: {message}").lines());
}

/// Reports a step on standard output.
pub(crate) fn say(message: impl Display) {
    write_prose(io::stdout(), [message.to_string().as_str()]);
}

/// A reader that has gone away must not leave the work half done, so this cannot fail.
fn write_prose<'a>(stream: impl Write + AsFd, paragraphs: impl IntoIterator<Item = &'a str>) {
    let width = width_of(&stream);
    let lines = paragraphs.into_iter().flat_map(|text| prose::wrap(style::PLAIN, text, width));
    let _ = write_now(stream, &lines.map(|line| format!("{line}\n")).collect::<String>());
}

fn width_of(stream: impl AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

fn write_now(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes())?;
    stream.flush()
}
