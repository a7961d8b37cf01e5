//! Questions to a person at a terminal. A script is never asked.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

use crate::render::Line;

/// Whether there is someone to see a question, and to type an answer.
pub(super) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Returns the line that was typed, which is empty if the input has ended.
pub(super) fn ask(context: impl IntoIterator<Item = Line>, question: &str) -> Result<String> {
    let context: String = context.into_iter().map(|line| format!("{line}\n")).collect();
    write!(io::stderr(), "{context}{question} ")?;
    let mut typed = String::new();
    if io::stdin().read_line(&mut typed)? == 0 {
        writeln!(io::stderr())?;
    }
    Ok(typed.trim().to_owned())
}

pub(super) fn confirm(context: impl IntoIterator<Item = Line>, question: &str) -> Result<()> {
    let typed = ask(context, &format!("{question} [y/N]"))?.to_lowercase();
    ensure!(matches!(&*typed, "y" | "yes"), "nothing was sent");
    Ok(())
}
