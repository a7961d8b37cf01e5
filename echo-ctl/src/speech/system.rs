//! The system's own synthesizer: the first that is installed, run once for each text.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{Children, Interrupt, Spoken};
use crate::process;

/// Elsewhere `say` is another program's name.
const SYNTHESIZERS: &[&str] =
    if cfg!(target_os = "macos") { &["say"] } else { &["espeak-ng", "spd-say"] };

/// A synthesizer that takes longer than these together has hung. It is a third of the usual speed.
const TIME_TO_START: Duration = Duration::from_secs(5);
const TIME_PER_BYTE: Duration = Duration::from_millis(200);

pub(super) fn find() -> Result<&'static str> {
    let found = SYNTHESIZERS.iter().copied().find(|name| which::which(name).is_ok());
    found.ok_or_else(|| {
        anyhow!("cannot find {}; install it, or add it to the PATH", SYNTHESIZERS.join(" or "))
    })
}

pub(super) fn say(text: &str, children: &Children, interrupt: Interrupt) -> Result<Spoken> {
    let name = find()?;
    let (args, input): (&[&str], &str) = match name {
        "say" => (&["-f", "-"], text),
        "espeak-ng" => (&["--stdin"], text),
        // On its standard input, spd-say would obey a line that begins with `!-!`.
        _ => (&["--wait", "--", text], ""),
    };
    let mut command = Command::new(name);
    command.args(args);
    let timeout = TIME_TO_START + TIME_PER_BYTE * text.len() as u32;
    let spoken = children.run(command, input, timeout, interrupt);
    if name == "spd-say" && matches!(spoken, Ok(Spoken::Cut)) {
        // It only hands the text to a server, which speaks on.
        let _ = process::run(Command::new(name).arg("--stop"), "", Duration::from_secs(1));
    }
    spoken.map_err(|error| anyhow!("{error:#}; check that it can play sound here"))
}
