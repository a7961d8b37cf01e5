//! `--format live-protocol`: events as the messages that an agent would have sent for them.

mod messages;

use std::collections::HashMap;

use echo_common::Time;
use echo_proto::live_protocol::{Envelope, Message};
use echo_proto::{Event, EventType};
use serde_json::Value;

use self::messages::{confirmation, error, request, response, session_start, turn_end};

/// The session of a `gap` that has none.
const NO_SESSION: &str = "echo";

#[derive(Default)]
pub(super) struct Export {
    sessions: HashMap<String, Session>,
}

#[derive(Default)]
struct Session {
    model: Option<String>,
    open_calls: Vec<Call>,
    /// The call that each open block is about.
    blocks: HashMap<String, String>,
}

struct Call {
    /// The agent's id, or one made up where it gave none.
    id: String,
    is_requested: bool,
    first_event: Event,
}

impl Export {
    pub(super) fn messages(&mut self, event: &Event) -> Vec<Value> {
        if matches!(event.kind, EventType::Usage | EventType::SessionSeen) {
            return Vec::new();
        }
        let key = event.session_key();
        let session_id = key.as_deref().unwrap_or(NO_SESSION);
        let mut messages = Vec::new();
        if event.kind == EventType::Gap {
            let lost = event.lost.unwrap_or(1);
            messages.push(Message::messages_dropped(lost, event.message.as_deref()));
        } else {
            // Reading may begin midway, and only a start names the agent.
            if !self.sessions.contains_key(session_id) && event.kind != EventType::SessionStart {
                messages.push(session_start(event, Some("discovered")));
            }
            messages.extend(self.sessions.entry(session_id.into()).or_default().translate(event));
        }
        let mut envelope = Envelope::precise(session_id, Time::from_unix(event.timestamp).into());
        envelope.subagent_id = event.agent_id.as_deref();
        messages.into_iter().map(|message| envelope.wrap(message)).collect()
    }
}

impl Session {
    fn translate(&mut self, event: &Event) -> Vec<Message> {
        let message = match event.kind {
            EventType::SessionStart => {
                self.model.clone_from(&event.model);
                session_start(event, event.reason.as_deref())
            }
            EventType::SessionEnd => {
                *self = Self::default();
                Message::session_end(event.reason.as_deref())
            }
            EventType::PromptSubmitted => Message::user_input(event.text.as_deref()),
            EventType::ToolStarted => {
                let index = self.call_of(event);
                self.open_calls[index].is_requested = true;
                request(&self.open_calls[index].id, event)
            }
            EventType::ToolExecuted => {
                let index = self.call_of(event);
                let call = self.open_calls.remove(index);
                let needs_request = !call.is_requested && event.tool_name.is_some();
                let request = needs_request.then(|| request(&call.id, event));
                return request.into_iter().chain([response(&call.id, event)]).collect();
            }
            // A block gets its confirmation once its call is known, which may take an update.
            EventType::AgentBlocked | EventType::BlockUpdated
                if event.tool_name.is_some()
                    && event.block_id.as_ref().is_none_or(|id| !self.blocks.contains_key(id)) =>
            {
                let index = self.call_of(event);
                let call_id = &self.open_calls[index].id;
                self.blocks.extend(event.block_id.clone().zip(Some(call_id.clone())));
                confirmation(call_id, event)
            }
            EventType::AgentUnblocked => {
                match event.block_id.as_ref().and_then(|block| self.blocks.remove(block)) {
                    Some(call_id) => Message::confirmation_closed(&call_id),
                    None => Message::other_event(event.kind, &event.summary),
                }
            }
            EventType::AgentMessage => return self.whole_message(event),
            // The `agent_message` that follows has all of the text.
            EventType::MessageDelta => return Vec::new(),
            EventType::AgentStopped => turn_end(event),
            EventType::AgentError => error(event),
            _ => Message::other_event(event.kind, &event.summary),
        };
        vec![message]
    }

    /// Finds or opens the event's call. Without ids, calls pair by their name and input.
    fn call_of(&mut self, event: &Event) -> usize {
        let could_be = |call: &Call| {
            let first = &call.first_event;
            (first.call_id.is_none() || event.call_id.is_none())
                && first.tool_name == event.tool_name
                && !(call.is_requested && event.kind == EventType::ToolStarted)
        };
        let find = |is_it: &dyn Fn(&Call) -> bool| self.open_calls.iter().position(is_it);
        let known = find(&|call| Some(&call.id) == event.call_id.as_ref())
            .or_else(|| {
                find(&|call| could_be(call) && call.first_event.tool_input == event.tool_input)
            })
            // A question ends with its answers added to its input, so the inputs differ.
            .or_else(|| find(&could_be).filter(|_| event.kind == EventType::ToolExecuted));
        known.unwrap_or_else(|| {
            let made_up = || format!("echo-{}-{:.0}", event.seq, event.timestamp);
            let id = event.call_id.clone().unwrap_or_else(made_up);
            self.open_calls.push(Call { id, is_requested: false, first_event: event.clone() });
            self.open_calls.len() - 1
        })
    }

    fn whole_message(&self, event: &Event) -> Vec<Message> {
        let id = format!("echo-{}", event.seq);
        vec![
            Message::message_start(&id, self.model.as_deref()),
            Message::content_block_start(),
            Message::content_block_delta(event.text.as_deref().unwrap_or_default()),
            Message::content_block_stop(),
            Message::message_stop(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use echo_proto::Action;
    use serde_json::json;

    use super::*;
    use crate::render::examples::{status, usage};

    #[test]
    fn usage_gives_no_message_and_starts_no_session() {
        assert_eq!(Export::default().messages(&usage()), [] as [Value; 0]);
    }

    #[test]
    fn a_block_is_a_command_by_its_action_or_else_by_its_summary() {
        let mut block = status().sessions[0].blocks[0].clone();
        let details =
            |block: &Event| Export::default().messages(block)[1]["data"]["details"].clone();
        assert_eq!(details(&block)["command"], json!(block.detail));

        block.action = Some(Action::Other);
        assert_eq!(details(&block)["type"], "info");

        block.action = Some(Action::Run);
        block.summary = "Needs permission".into();
        assert_eq!(details(&block)["command"], json!(block.detail));
    }
}
