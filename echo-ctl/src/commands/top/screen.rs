//! The terminal, borrowed for as long as a [`Screen`] lives.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::panic;

use nix::sys::termios::{FlushArg, tcflush};
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, style};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

pub(super) struct Screen {
    /// Its own `drop` would panic over a terminal that has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    color: bool,
}

impl Screen {
    pub(super) fn open(color: bool) -> io::Result<Self> {
        let terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        let screen = Self { terminal, color };
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        style::force_color_output(true);
        terminal::enable_raw_mode()?;
        // Neither what was typed ahead nor pasted text may be taken for keys: `a` approves.
        tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        execute!(io::stdout(), terminal::Clear(terminal::ClearType::All))?;
        Ok(screen)
    }

    pub(super) fn draw(&mut self, paint: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(|frame| {
            paint(frame);
            if !self.color {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        })?;
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
