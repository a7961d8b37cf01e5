//! The keys that act on a session rather than on a block: read, reply, mute and jump.

use echo_proto::{SessionState, SessionStatus};

use super::app::{App, FullScreen};
use super::prompt::{Prompt, Purpose};
use super::tasks::Task;
use crate::render::facts::FOREVER;

type Outcome = Result<(), &'static str>;

/// Whether `r` can work, as far as the status tells.
pub(super) fn takes_a_reply(session: &SessionStatus) -> bool {
    let is_in_tmux = session.tmux.is_some() && session.pid.is_some() || session.host_tmux.is_some();
    session.state == SessionState::Idle && is_in_tmux && !session.stale
}

impl App {
    pub(super) fn read_session(&mut self) -> Outcome {
        let session_key = self.session()?.key().into_owned();
        self.full_screen = Some(FullScreen::Session(session_key.clone()));
        self.viewport.first_detail_line = 0;
        self.mark_seen(session_key);
        Ok(())
    }

    /// The prompt opens even if the reply cannot be sent yet: otherwise what the user goes on to
    /// type would be taken for keys.
    pub(super) fn begin_reply(&mut self) -> Outcome {
        let session = self.session()?;
        let label = self.board.labels().of(session).to_string();
        let session_key = session.key().into_owned();
        let text = self.unsent_replies.remove(&session_key).unwrap_or_default();
        self.prompt = Some(Prompt::with_text(Purpose::Reply { session_key, label }, text));
        Ok(())
    }

    pub(super) fn toggle_mute(&mut self) -> Outcome {
        let session = self.session()?;
        if self.board.status().daemon.muted_until.is_some() {
            return Err("All sessions are muted. `echo-ctl unmute` ends that.");
        }
        let until = session.muted_until.is_none().then_some(FOREVER);
        self.tasks.push(Task::Mute { session_key: session.key().into_owned(), until });
        Ok(())
    }

    pub(super) fn jump(&mut self) -> Outcome {
        let session = self.session()?;
        let label = self.board.labels().of(session).to_string();
        self.tasks.push(Task::Jump { session: session.clone().into(), label });
        Ok(())
    }

    pub(super) fn mark_seen(&mut self, session_key: String) {
        if self.session().is_ok_and(|it| it.unseen && it.key() == session_key) {
            self.tasks.push(Task::MarkSeen { session_key, head: self.board.status().daemon.head });
        }
    }

    fn session(&self) -> Result<&SessionStatus, &'static str> {
        Ok(self.cursor().ok_or("No session is selected. Press ↓ or tab.")?.row.session)
    }
}
