//! Approvals that show only in the start of a command's process.

use echo_proto::Source;

use super::calls;
use crate::model::{AwaitedCommand, CommandStart, Origin};
use crate::tracker::end_blocks::{EndReason, end_blocks};
use crate::tracker::parts::{OpenCall, Permission};
use crate::tracker::step::Step;
use crate::tracker::{Context, Session};

impl Session {
    /// The commands to look for. A status tells of an approval better, but only of the last.
    pub(crate) fn awaited_commands(&self) -> impl Iterator<Item = AwaitedCommand> {
        let blocks = || self.blocks.blocking();
        let is_watched = self.quirks.command_start != CommandStart::NotWatched
            && blocks().count() > usize::from(self.has_status());
        let awaited = move |open: &OpenCall| {
            let block = blocks().find(|block| {
                block.call == Some(open.number)
                    || self.quirks.command_start == CommandStart::EndsAllBlocks
                        && block.event.agent_id == open.agent_id
            })?;
            Some(AwaitedCommand {
                number: open.number,
                call_id: open.call.id.clone(),
                text: open.call.dialog.detail.clone().filter(|_| open.call.dialog.is_command())?,
                asked_at: block.opened_at,
            })
        };
        self.calls.iter().take_while(move |_| is_watched).filter_map(awaited)
    }

    pub(crate) fn command_started(&mut self, call: u64, cx: &mut Context) {
        let Some(open) = self.calls.get(call) else { return };
        let agent_id = open.agent_id.clone();
        self.step(&Origin::new(Source::Process, cx.now), cx, |step| {
            calls::decide(step, call, Permission::Granted);
            note_call_ran(step, agent_id.as_deref());
        });
    }
}

pub(super) fn note_call_ran(step: &mut Step, agent_id: Option<&str>) {
    if step.session.quirks.command_start == CommandStart::EndsAllBlocks {
        end_blocks(step, EndReason::DialogsClosed { agent_id });
    }
}
