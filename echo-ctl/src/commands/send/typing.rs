//! Pastes a prompt into an agent's pane and presses Enter, once nothing else could take either.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use echo_common::label::LabelParts;
use echo_proto::wire::Request;
use echo_proto::{Client, EventType, Filter, SessionState, SessionStatus, Status};
use nix::fcntl::OFlag;

use super::far;
use super::screen::{self, Input};
use crate::process::poll;
use crate::queries::{self, query};
use crate::render::label;
use crate::setup::{PromptLayout, prompt_layout};
use crate::tmux::Pane;

pub(super) const MAX_BYTES: usize = 1 << 20;
pub(super) const TOO_LONG: &str =
    "the prompt is over 1 MiB; save it in a file, and tell the agent to read that";

/// How long the agent gets to draw the paste. Some take an Enter that comes with it as part of it.
const DRAW_TIME: Duration = Duration::from_secs(1);
/// The same, where a paste that is not seen is not entered.
const SLOW_DRAW_TIME: Duration = Duration::from_secs(5);
/// How long it gets to report the prompt.
const REPORT_TIME: Duration = Duration::from_secs(2);

/// Text that can only be a paste.
#[derive(Debug, PartialEq)]
pub(crate) struct Prompt(String);

pub(crate) struct Sent {
    pub(super) session_id: String,
    pub(super) label: String,
    /// The journal's head before the paste.
    pub(super) head: u64,
    /// Whether the agent has reported a prompt since.
    pub(crate) is_confirmed: bool,
}

impl Prompt {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim_matches('\n').trim_end().to_owned();
        ensure!(!text.is_empty(), "the prompt is empty, so nothing was sent");
        ensure!(text.len() <= MAX_BYTES, TOO_LONG);
        // An escape could end the paste, and make keys of the rest.
        if let Some(control) = text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
            bail!("the prompt holds the control character {control}; remove it, and send it again");
        }
        Ok(Self(text))
    }

    /// With a space behind it, where Enter would else start a new line or complete a name.
    fn as_pasted(&self, layout: Option<&PromptLayout>) -> String {
        let text = &self.0;
        let completes = layout.map_or(&[][..], |layout| layout.completes);
        let last = text.split_whitespace().next_back().unwrap_or_default();
        let needs_space =
            text.ends_with('\\') || last.starts_with('@') || last.starts_with(completes);
        if needs_space { format!("{text} ") } else { text.clone() }
    }
}

impl Sent {
    pub(crate) fn describe(&self) -> String {
        let label = &self.label;
        match self.is_confirmed {
            true => format!("Sent to {label}."),
            false => format!("Typed into {label}, which has not reported a prompt yet."),
        }
    }
}

pub(crate) fn send(client: &Client, name: &str, prompt: &Prompt, append: bool) -> Result<Sent> {
    let Some(session) = client.query(query(Some(name), false))?.sessions.pop() else {
        bail!("{name} is no longer known; `echo-ctl status` lists the live sessions")
    };
    let live = client.status()?.sessions;
    let label = label(&session, &live).to_string();
    refuse_a_guess(name, &session, &live)?;
    let not_sent = || format!("nothing was sent to {label}");
    let session_id = session.key().into_owned();
    if session.host.is_some() {
        let head = client.status()?.daemon.head.unwrap_or_default();
        let is_confirmed = far::send(client, &session_id, &prompt.0, append)?;
        return Ok(Sent { session_id, label, head, is_confirmed });
    }

    let (_, session) = ready(client, &session_id).with_context(not_sent)?;
    let place =
        session.tmux.as_ref().context("it is not known to be in tmux, so type in its own terminal");
    let pane = place.and_then(Pane::new).with_context(not_sent)?;
    let terminal = lock_terminal(&pane).with_context(not_sent)?;
    let check = || {
        let (status, session) = ready(client, &session_id)?;
        check_foreground(&session, &terminal).map(|()| status.daemon.head.unwrap_or_default())
    };
    let head = check().with_context(not_sent)?;
    let layout = prompt_layout(&session.agent);
    let read = || pane.screen().map(|screen| screen::input(&screen, layout));
    let screen = pane.screen()?;
    let before = screen::input(&screen, layout);
    let gap = gap_after(&before, append).with_context(not_sent)?;

    pane.paste(&format!("{gap}{}", prompt.as_pasted(layout)))?;
    let not_entered = || format!("the text is at the prompt of {label}, but was not entered");
    if let Some(layout) = layout {
        // These agents do not report their menus, so Enter follows only a paste that is seen.
        let is_drawn = |input: &Input| matches!(input, Input::Typed(_)) && *input != before;
        poll(SLOW_DRAW_TIME, || read().ok().filter(is_drawn)).with_context(|| {
            format!(
                "the text was pasted, but not entered: the prompt of {label} does not show it; \
                 `echo-ctl jump` to it, and look"
            )
        })?;
        thread::sleep(layout.pause);
    } else {
        poll(DRAW_TIME, || pane.screen().ok().filter(|now| *now != screen));
    }
    // On a busy machine the pause can be too short.
    let pasted = pane.screen().with_context(not_entered)?;
    let has_only_broken_line = || {
        layout.is_some_and(|it| !it.pause.is_zero())
            && pane.screen().is_ok_and(|now| {
                let [then, typed] = [&pasted, &now].map(|it| screen::input(it, layout));
                now.text != pasted.text && matches!(typed, Input::Typed(_)) && typed == then
            })
    };
    check().with_context(not_entered)?;
    let enter = || -> Result<bool> {
        pane.press_enter()?;
        // It has been sent, whatever has become of the daemon.
        Ok(poll(REPORT_TIME, || has_begun(client, &session_id, head).ok()?.then_some(())).is_some())
    };
    let is_confirmed = enter()? || has_only_broken_line() && check().is_ok() && enter()?;
    Ok(Sent { session_id, label, head, is_confirmed })
}

/// To other commands, `shop` means the session in that folder even beside its worktrees, as it did
/// in the first release. A prompt cannot be taken back.
fn refuse_a_guess(name: &str, chosen: &SessionStatus, live: &[SessionStatus]) -> Result<()> {
    let base = |session: &SessionStatus| LabelParts::from(session).base();
    let others = live.iter().filter(|it| it.key() != chosen.key() && base(it).starts_with(name));
    let labels =
        Vec::from_iter([chosen].into_iter().chain(others).map(|it| label(it, live).to_string()));
    let is_exact = chosen.key() == name || base(chosen) == name;
    ensure!(
        is_exact || labels.len() == 1,
        "\"{name}\" could mean {}; give one's label, and send it again",
        labels.join(" or ")
    );
    Ok(())
}

/// Fails unless the daemon finds the session idle, and us no agent.
fn ready(client: &Client, id: &str) -> Result<(Status, SessionStatus)> {
    let mut status = queries::status_after(client, Request::CheckSend(query(Some(id), false)))?;
    let session = status.sessions.pop().context("it has ended")?;
    Ok((status, session))
}

/// Two prompts that are sent at once must not become one.
fn lock_terminal(pane: &Pane<'_>) -> Result<File> {
    let path = pane.terminal()?;
    let flags = OFlag::O_NOCTTY | OFlag::O_NONBLOCK;
    let terminal = OpenOptions::new().write(true).custom_flags(flags.bits()).open(&path);
    let terminal = terminal.with_context(|| format!("cannot open its terminal {path}"))?;
    let is_taken = matches!(terminal.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    ensure!(!is_taken, "another prompt is being sent to it; try again when that turn is over");
    Ok(terminal)
}

/// Otherwise a shell would run the text.
fn check_foreground(session: &SessionStatus, terminal: &File) -> Result<()> {
    let process = session.pid.and_then(echo_platform::process);
    let process = process.context("its process is not known, so type in its own terminal")?;
    ensure!(
        process.terminal == Some(terminal.metadata()?.rdev()),
        "its process does not run in its tmux pane itself, so type in its own terminal"
    );
    ensure!(
        process.is_in_foreground,
        "it is not in the foreground of its pane; `echo-ctl jump` to it, and run `fg`"
    );
    Ok(())
}

/// What goes between the prompt's present text and ours.
fn gap_after(input: &Input, append: bool) -> Result<&'static str> {
    match input {
        Input::Empty => Ok(""),
        Input::Typed(_) if append => Ok(" "),
        Input::Typed(text) => bail!(
            "its prompt has half-typed text: \"{text}\". Clear that, or send both with `send --append`"
        ),
        Input::Hidden => {
            bail!("its pane shows something other than its prompt; `echo-ctl jump` to it, and look")
        }
    }
}

fn has_begun(client: &Client, id: &str, head: u64) -> Result<bool> {
    let prompts = Filter::new().session(id).types([EventType::PromptSubmitted]).after(head);
    let is_working = || {
        let status = client.query(query(Some(id), false))?;
        Ok(status.sessions.iter().any(|session| session.state == SessionState::Working))
    };
    if client.subscribe(prompts.no_follow())?.next().is_some() { Ok(true) } else { is_working() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_is_the_same_prompt() {
        let clean = Prompt::new("  one\n\ttwo").unwrap();
        assert_eq!(Prompt::new("\u{feff}  one\r\n\ttwo\r\n").unwrap(), clean);
        assert_eq!(Prompt::new("\n  one\r\ttwo \n\n").unwrap(), clean);
    }

    #[test]
    fn a_word_that_enter_would_complete_gets_a_space() {
        let pasted = |text, agent| Prompt::new(text).unwrap().as_pasted(prompt_layout(agent));
        assert_eq!(pasted("see @src", "claude-code"), "see @src ");
        assert_eq!(pasted("print $HOME", "claude-code"), "print $HOME");
        assert_eq!(pasted("print $HOME", "codex"), "print $HOME ");
    }

    #[test]
    fn what_could_become_keys_is_refused() {
        for text in ["", " \n", "a\x1b[201~y", "a\u{9b}201~", "a\x03", "a\0", "a\x7f"] {
            assert!(Prompt::new(text).is_err(), "{text:?}");
        }
    }
}
