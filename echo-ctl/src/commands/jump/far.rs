//! A jump to another machine: the host's command, with `jump` in the place of `bridge`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use echo_common::config::Config;
use echo_common::host::Host;
use echo_proto::{Home, SessionState, SessionStatus};

use crate::{process, tmux};

const TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Jump {
    /// Its command is the jump's.
    host: Host,
}

impl Jump {
    pub(super) fn to(session: &SessionStatus, label: &str) -> Result<Self> {
        let name = session.host.as_deref().unwrap_or_default();
        if session.state == SessionState::Ended {
            bail!("{label} has ended; `echo-ctl status` lists the live sessions");
        }
        let hosts = Config::load(&Home::from_env()?.config())?.hosts;
        let host = hosts.iter().find(|host| host.name == name);
        let host = host.with_context(|| format!("{name} is no longer in config.toml"))?;
        ensure!(
            session.host_tmux.is_some(),
            "{label} is not known to be in tmux; look for the terminal where it runs on {name}"
        );
        Self::through(host, &session.session_id)
            .with_context(|| format!("cannot go to {label}; run `echo-ctl jump` on {name}"))
    }

    fn through(host: &Host, id: &str) -> Result<Self> {
        // It comes from the far end, and may pass through a shell at this one.
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c));
        ensure!(is_plain, "its id has characters that a shell could take for a command");
        let words = host.words();
        let words = words.strip_suffix(&["--read-only"]).unwrap_or(&words);
        let Some((last, start)) = words.split_last() else { bail!("its command is empty") };
        let jump = ["jump", "--attach", "--", id];
        let mut words = Vec::from_iter(start.iter().map(|&word| word.to_owned()));
        if *last == "bridge" {
            words.extend(jump.map(Into::into));
        } else {
            // The far command is one word, for a shell.
            let script = last.strip_suffix(" --read-only").unwrap_or(last).strip_suffix(" bridge");
            let script = script.context("its command does not end in `echo-ctl bridge`")?;
            words.push(format!("{script} {}", jump.join(" ")));
        }
        Ok(Self { host: Host::new(host.name.clone(), words) })
    }

    /// Asking for a terminal at the far end, as ssh, docker, podman and kubectl spell it.
    fn words_with_terminal(&self) -> Vec<&str> {
        let mut words = self.host.words();
        let interactive =
            words.iter().position(|it| ["-i", "--interactive", "--stdin"].contains(it));
        if self.host.is_over_ssh() {
            words.insert(1, "-t");
        } else if let Some(at) = interactive.filter(|&at| words[..at].contains(&"exec")) {
            words.insert(at + 1, "-t");
        }
        words
    }

    /// Becomes the command, and so returns only if that fails.
    pub(super) fn in_this_terminal(&self) -> Error {
        let words = self.words_with_terminal();
        let error = Command::new(words[0]).args(&words[1..]).exec();
        Error::new(error).context(format!("cannot run {}", words[0]))
    }

    /// In a window of our tmux. Without one, in the terminal that is attached over there.
    pub(super) fn beside_this_terminal(&self, label: &str) -> Result<String> {
        let name = &self.host.name;
        if tmux::is_inside() {
            return Ok(match tmux::open_window(name, &self.words_with_terminal())? {
                true => format!("Jumped to {label}, in a new window."),
                false => format!("Jumped to {label}, in the window of {name}."),
            });
        }
        process::run(&mut self.host.command(), "", TIMEOUT)?;
        Ok(format!(
            "Selected {label} in its tmux on {name}. At a terminal, `echo-ctl jump` opens it."
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jump(command: &str, id: &str) -> Result<String> {
        let host = Host::new("far".into(), shlex::split(command).unwrap());
        Ok(Jump::through(&host, id)?.words_with_terminal().join("|"))
    }

    #[test]
    fn the_link_s_command_becomes_the_jump_s() {
        for (command, expected) in [
            ("", "ssh|-t|far|echo-ctl|jump|--attach|--|s1"),
            (
                "ssh -i key far 'x/echo-ctl bridge'",
                "ssh|-t|-i|key|far|x/echo-ctl jump --attach -- s1",
            ),
            (
                "docker exec -i web echo-ctl bridge --read-only",
                "docker|exec|-i|-t|web|echo-ctl|jump|--attach|--|s1",
            ),
            ("env -i echo-ctl bridge", "env|-i|echo-ctl|jump|--attach|--|s1"),
        ] {
            assert_eq!(jump(command, "s1").unwrap(), expected);
        }
        assert!(jump("ssh far", "s1").is_err());
    }

    #[test]
    fn an_id_that_a_shell_would_run_is_refused() {
        for id in ["a;b", "$(b)", "a b", "a'", "a\n"] {
            assert!(jump("", id).is_err(), "{id}");
        }
    }
}
