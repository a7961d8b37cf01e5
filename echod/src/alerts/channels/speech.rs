//! Reads alerts aloud, with the first synthesizer that is installed.

use std::time::Duration;

use super::{Outcome, program};
use crate::alerts::notification::Notification;

/// Long enough to say the longest alert.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Elsewhere `say` is another program's name.
const SYNTHESIZERS: &[&str] =
    if cfg!(target_os = "macos") { &["say"] } else { &["espeak-ng", "spd-say"] };

pub(super) fn probe() -> Outcome {
    let installed = SYNTHESIZERS.iter().find(|name| program::exists(name));
    installed.map(|&name| name.into()).ok_or_else(|| program::missing(&SYNTHESIZERS.join(" or ")))
}

pub(super) async fn deliver(notification: &Notification) -> Option<Outcome> {
    if notification.interrupts() { Some(say(&notification.speech()).await) } else { None }
}

async fn say(text: &str) -> Outcome {
    // `[[` opens a command to `say`, and phonemes to espeak-ng. None reads SSML unless asked to.
    let text = text.replace('[', "[ ");
    let name = probe()?;
    let (args, input): (&[&str], &str) = match name.as_str() {
        "say" => (&["-f", "-"], &text),
        "espeak-ng" => (&["--stdin"], &text),
        // On its standard input, spd-say would obey a line that begins with `!-!`.
        _ => (&["--wait", "--", &text], ""),
    };
    program::run(&name, args, input.as_bytes(), TIMEOUT).await?;
    Ok(name)
}
