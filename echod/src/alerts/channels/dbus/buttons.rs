//! The buttons on a notification, and what a click on each does.

use std::time::Duration;

use echo_proto::wire::Verdict;
use echo_proto::{Decision, Via};

use super::whole_request;
use crate::alerts::Daemon;
use crate::alerts::channels::{ChannelError, Setup, program};
use crate::alerts::notification::Notification;
use crate::alerts::subject::Subject;
use crate::child;

/// The key that a server sends for a click on the notification itself.
const DEFAULT_KEY: &str = "default";

/// These keys go on with the block's id, so that a late click cannot land on another block.
const APPROVE_KEY: &str = "approve-";
const DENY_KEY: &str = "deny-";

const JUMP_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) const CHANGED: &str =
    "the request has changed since it was shown; `echo-ctl show` prints it";

pub(super) struct Button {
    pub(super) key: String,
    pub(super) session_label: String,
    effect: Effect,
}

enum Effect {
    Jump {
        session_id: String,
    },
    /// `shown` is the request, as the notification has it.
    Approve {
        block_id: String,
        shown: String,
    },
    Deny {
        block_id: String,
    },
}

/// The buttons that a notification gets, and its body. `has_body` is whether the server shows one.
pub(super) async fn offer(
    notification: &Notification,
    has_body: bool,
    daemon: &dyn Daemon,
) -> (Vec<Button>, String) {
    let mut buttons = Vec::new();
    let mut body = notification.body();
    let mut add = |key: String, subject: &Subject, effect| {
        buttons.push(Button { key, session_label: subject.label.clone(), effect });
    };
    if let Some(subject) = notification.subjects.iter().find(|subject| subject.can_jump)
        && let Some(session_id) = subject.event.session_key()
    {
        for key in [DEFAULT_KEY, "jump"] {
            add(key.into(), subject, Effect::Jump { session_id: session_id.to_string() });
        }
    }
    if let [block @ Subject { is_answerable: true, .. }] = &notification.subjects[..]
        && let Some(block_id) = block.event.block_id.clone()
    {
        let review = daemon.review(block_id.clone()).await;
        let review = review.filter(|it| has_body && whole_request::is_as_stored(it, &block.event));
        if let Some(shown) = review.as_ref().and_then(whole_request::text_of)
            && whole_request::fits(&notification.title(), &notification.body_with(&shown))
        {
            body = notification.body_with(&shown);
            let key = format!("{APPROVE_KEY}{block_id}");
            add(key, block, Effect::Approve { block_id: block_id.clone(), shown });
        }
        add(format!("{DENY_KEY}{block_id}"), block, Effect::Deny { block_id });
    }
    (buttons, body)
}

/// Whether whoever clicked this key believes that they have decided something.
pub(super) fn is_decision(key: &str) -> bool {
    key.starts_with(APPROVE_KEY) || key.starts_with(DENY_KEY)
}

impl Button {
    pub(super) fn label(&self) -> &'static str {
        match self.effect {
            Effect::Jump { .. } => "Jump",
            Effect::Approve { .. } => "Approve",
            Effect::Deny { .. } => "Deny",
        }
    }

    /// The error is for the user to read.
    pub(super) async fn press(&self, setup: &Setup) -> Result<(), String> {
        let daemon = &*setup.daemon;
        match &self.effect {
            Effect::Jump { session_id } => jump(session_id, setup).await,
            Effect::Deny { block_id } => daemon.decide(verdict(block_id, Decision::Deny)).await,
            Effect::Approve { block_id, shown } => {
                let review = daemon.review(block_id.clone()).await;
                let review = review
                    .ok_or("the request is no longer open; `echo-ctl tail` shows how it ended")?;
                if !review.answerable {
                    return Err("the agent no longer listens; answer in its terminal".into());
                }
                if whole_request::text_of(&review).as_ref() != Some(shown) {
                    return Err(CHANGED.into());
                }
                daemon.decide(verdict(block_id, Decision::Approve)).await
            }
        }
    }
}

fn verdict(block_id: &str, decision: Decision) -> Verdict {
    let mut verdict = Verdict::default();
    verdict.block_id = block_id.into();
    verdict.decision = decision;
    verdict.via = Some(Via::Desktop);
    verdict
}

async fn jump(session_id: &str, setup: &Setup) -> Result<(), String> {
    let ctl = child::ctl().map_err(|error| format!("cannot find echo-ctl: {error}"))?;
    let home = setup.home.dir().to_string_lossy();
    // The pane that the daemon was started in is not where the user is now.
    let variables = [("ECHO_HOME", &*home), ("TMUX", ""), ("TMUX_PANE", "")];
    let args = ["jump", "--", session_id];
    match program::run_with(&variables, &ctl.to_string_lossy(), &args, b"", JUMP_TIMEOUT).await {
        Ok(_) => Ok(()),
        Err(ChannelError::Absent(why) | ChannelError::Failed(why)) => Err(why),
    }
}
