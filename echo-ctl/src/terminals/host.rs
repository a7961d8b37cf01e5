//! Finds the program that draws a process's terminal: the innermost one, where they are nested.

use echo_platform::Process;

/// These give a program a terminal of its own, but show it in the pane that they run in.
const SHOWN_IN_PLACE: [&str; 4] = ["nvim", "vim", "script", "sudo"];

#[derive(Debug, PartialEq)]
pub(super) struct Host {
    pub(super) pid: u32,
    /// `None` if the system hides it. macOS does so for all beyond `login`, which kitty runs there.
    pub(super) name: Option<String>,
    /// The process that it started in the pane.
    pub(super) child: u32,
}

impl Host {
    /// The first of a process's ancestors that is outside its terminal.
    pub(super) fn find(lineage: impl Iterator<Item = Process>) -> Option<Self> {
        let mut lineage = lineage.skip_while(|process| process.terminal.is_none());
        let mut child = lineage.next()?;
        for parent in lineage {
            if parent.terminal != child.terminal && !SHOWN_IN_PLACE.contains(&&*parent.name) {
                return Some(Self { pid: parent.pid, name: Some(parent.name), child: child.pid });
            }
            child = parent;
        }
        Some(Self { pid: child.parent, name: None, child: child.parent })
    }

    /// Names vary, as in `tmux: server` and Nix's `.kitty-wrapped`.
    pub(super) fn is(&self, program: &str) -> bool {
        self.name.as_ref().is_some_and(|name| name.contains(program))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host's name and its child. Pids count up from the agent, which is 1.
    fn find(lineage: &[(&str, Option<u64>)]) -> Option<(Option<String>, u32)> {
        let processes = lineage.iter().zip(1..).map(|(&(name, terminal), pid)| Process {
            pid,
            parent: pid + 1,
            started: 0,
            name: name.into(),
            terminal,
            ..Process::default()
        });
        Host::find(processes).map(|host| (host.name, host.child))
    }

    #[test]
    fn the_innermost_terminal_is_the_host() {
        let lineage = [("agent", Some(2)), ("sh", Some(2)), ("xterm", Some(1)), ("kitty", None)];
        assert_eq!(find(&lineage), Some((Some("xterm".into()), 2)));
    }

    #[test]
    fn a_detached_agent_is_where_its_parent_is() {
        let lineage = [("agent", None), ("sh", Some(1)), ("kitty", None)];
        assert_eq!(find(&lineage), Some((Some("kitty".into()), 2)));
        assert_eq!(find(&[("agent", None), ("init", None)]), None);
    }

    #[test]
    fn an_editors_terminal_is_in_the_editors_pane() {
        let lineage = [("agent", Some(2)), ("nvim", None), ("nvim", Some(1)), ("kitty", None)];
        assert_eq!(find(&lineage), Some((Some("kitty".into()), 3)));
    }

    #[test]
    fn a_hidden_parent_is_taken_for_the_panes_first_process() {
        assert_eq!(find(&[("agent", Some(1)), ("zsh", Some(1))]), Some((None, 3)));
    }
}
