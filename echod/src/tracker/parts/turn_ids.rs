//! The `turn_id` of events. It is the agent's own id for the turn if that is known when the turn
//! begins, and else one of ours. Either way it does not change during the turn.

use echo_common::Time;
use serde::{Deserialize, Serialize};

use crate::model::Origin;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TurnIds {
    /// That of the open turn, or else of the last.
    current: Option<TurnId>,
    /// For what a slower source reports once the next turn has begun.
    previous: Option<TurnId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct TurnId {
    in_events: String,
    in_agent: Option<String>,
    began_at: Time,
}

impl TurnIds {
    /// `next_seq` makes an id of ours unique.
    pub(super) fn begin(&mut self, origin: &Origin, next_seq: u64) {
        let in_agent = origin.turn_id.clone();
        let in_events = self.find(origin).map(|known| known.in_events.clone());
        let in_events = in_events.or(in_agent.clone()).unwrap_or_else(|| format!("t{next_seq}"));
        self.previous = self.current.replace(TurnId { in_events, in_agent, began_at: origin.at });
    }

    /// The open turn goes on, unless the agent's id shows that its end was missed.
    pub(super) fn carry_on(&mut self, origin: &Origin, next_seq: u64) {
        let is_known = self.find(origin).is_some();
        match (&mut self.current, &origin.turn_id) {
            (Some(TurnId { in_agent: in_agent @ None, .. }), id) => in_agent.clone_from(id),
            (Some(_), None) => {}
            (Some(_), Some(_)) if is_known => {}
            _ => self.begin(origin, next_seq),
        }
    }

    pub(super) fn of(&self, origin: &Origin) -> Option<String> {
        let by_time = || {
            let current = self.current.as_ref()?;
            self.previous.as_ref().filter(|_| origin.at < current.began_at).or(Some(current))
        };
        // A turn whose id the agent has yet to give may be the one that it means.
        let turn = self.find(origin).or_else(|| {
            by_time().filter(|turn| origin.turn_id.is_none() || turn.in_agent.is_none())
        });
        turn.map(|turn| turn.in_events.clone()).or_else(|| origin.turn_id.clone())
    }

    pub(super) fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        self.current.iter_mut().map(|turn| &mut turn.began_at)
    }

    /// The turn that the agent names.
    fn find(&self, origin: &Origin) -> Option<&TurnId> {
        let mut turns = self.current.iter().chain(&self.previous);
        turns.find(|turn| origin.turn_id.is_some() && turn.in_agent == origin.turn_id)
    }
}
