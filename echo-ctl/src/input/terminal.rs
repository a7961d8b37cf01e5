//! Questions to a person at a terminal. A script is never asked.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use nix::unistd::ttyname;

use crate::render::Line;

pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Returns the line that was typed, which is empty if the input has ended.
pub(crate) fn ask(context: impl IntoIterator<Item = Line>, question: &str) -> Result<String> {
    // A question in a pipe or a file would go unseen.
    let mut screen: Box<dyn Write> = match io::stderr() {
        stderr if stderr.is_terminal() => Box::new(stderr),
        _ => Box::new(File::create(ttyname(io::stdin())?)?),
    };
    let context: String = context.into_iter().map(|line| format!("{line}\n")).collect();
    write!(screen, "{context}{question} ")?;
    let mut typed = String::new();
    if io::stdin().read_line(&mut typed)? == 0 {
        writeln!(screen)?;
    }
    Ok(typed.trim().to_owned())
}

pub(crate) fn confirm(context: impl IntoIterator<Item = Line>, question: &str) -> Result<()> {
    let typed = ask(context, &format!("{question} [y/N]"))?.to_lowercase();
    ensure!(matches!(&*typed, "y" | "yes"), "nothing was sent");
    Ok(())
}
