//! Standard output and standard error. A closed pipe is an error here, never a panic.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::ColorChoice;

use super::Line;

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
        terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
    }

    pub(crate) fn height(&self) -> Option<usize> {
        terminal_size::terminal_size_of(io::stdout()).map(|(_, height)| height.0.into())
    }

    pub(crate) fn print(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let show = |line: Line| if self.color { line.colored() } else { line.to_string() };
        let text: String = lines.into_iter().map(|line| show(line) + "\n").collect();
        write_now(io::stdout(), &text)
    }

    /// Rings the terminal's bell, keeping it out of data that goes to a pipe.
    pub(crate) fn ring(&self) {
        let _ = match io::stdout() {
            stdout if stdout.is_terminal() => write_now(stdout, "\x07"),
            _ => write_now(io::stderr(), "\x07"),
        };
    }
}

/// Tells the user something on standard error. It may span lines and quote an agent.
pub(crate) fn note(message: impl Display) {
    let message = format!("echo-ctl: {message}");
    let text: String = message.lines().map(|line| format!("{}\n", Line::plain(line))).collect();
    let _ = write_now(io::stderr(), &text);
}

fn write_now(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes())?;
    stream.flush()
}
