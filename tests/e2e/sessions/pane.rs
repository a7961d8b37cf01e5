//! A program in a real tmux pane that records every byte that is typed.

use std::fs;

use super::agent::Agent;
use super::tmux::Tmux;
use crate::support::{Sandbox, eventually, until};

/// It asks for pastes to be marked, and echoes what it gets behind its prompt.
pub(crate) const PROGRAM: &str =
    r#"stty raw -echo; printf '\033[?2004h> '; echo $$ > pid; exec tee typed"#;

pub(crate) struct Pane<'a> {
    sandbox: &'a Sandbox,
    pub(crate) tmux: Tmux<'a>,
    pub(crate) id: String,
    pub(crate) env: [String; 2],
}

impl<'a> Pane<'a> {
    /// The program is a job of an interactive shell.
    pub(crate) fn open(sandbox: &'a Sandbox) -> Self {
        let pane = Self::running(sandbox, PROGRAM);
        pane.tmux.await_text(&pane.id, "$ agent\n>");
        pane
    }

    pub(crate) fn running(sandbox: &'a Sandbox, program: &str) -> Self {
        sandbox.script("agent", program);
        let tmux = Tmux::new(sandbox, "agents");
        let id = tmux.open(80, 24, "PS1='$ ' sh -i");
        // Typed any sooner, the command would leave the shell's prompt on the program's line.
        tmux.await_text(&id, "$");
        tmux.keys(&id, &["agent", "Enter"]);
        until("the program to run", || sandbox.path("typed").exists());
        let pid = fs::read_to_string(sandbox.path("pid")).unwrap().trim().into();
        Self { sandbox, env: [format!("{},1,0", tmux.socket), pid], tmux, id }
    }

    pub(crate) fn idle_agent(&self) -> Agent<'_> {
        let env = [("TMUX", &*self.env[0]), ("TMUX_PANE", &self.id), ("CLAUDE_PID", &self.env[1])];
        let agent = Agent::start_with_env(self.sandbox, "s1", "api", &env);
        agent.finish("Earlier.");
        agent
    }

    pub(crate) fn typed(&self) -> String {
        fs::read_to_string(self.sandbox.path("typed")).unwrap()
    }

    pub(crate) fn await_enter(&self) -> String {
        eventually("Enter", || Some(self.typed()).filter(|typed| typed.ends_with('\r')))
    }

    /// A key that comes after whatever `send` might have typed shows that it typed nothing.
    #[track_caller]
    pub(crate) fn assert_has_only(&self, before: &str) {
        self.tmux.keys(&self.id, &["Enter"]);
        assert_eq!(self.await_enter(), format!("{before}\r"));
    }
}
