//! Dialogs that one source announces and another explains, in either order.

use echo_common::Time;
use echo_proto::Source;

use super::{clock, guesses, requests};
use crate::model::{Announcement, Origin};
use crate::tracker::parts::{Evidence, OpenCall, Permission};
use crate::tracker::step::Step;
use crate::tracker::{Session, precedence};

pub(super) fn announce(step: &mut Step, dialog: Announcement) {
    // Its time cannot say whether its turn is the one that is over.
    let turn = &step.session.turn;
    let is_late = clock::is_from_before_a_jump(step.origin, step.cx.now)
        && !turn.is_open()
        && turn.last_end().is_some();
    if !step.session.is_live() || step.session.is_headless() || is_late {
        return;
    }
    step.session.blocks.announce(dialog, step.origin.at);
    open_for_named_calls(step);
}

/// Opens the block of each call that an announcement has named.
pub(super) fn open_for_named_calls(step: &mut Step) {
    if step.session.blocks.announced().is_empty() {
        return;
    }
    let unasked =
        |open: &&OpenCall| open.permission == Permission::NotAsked && !open.is_abandoned();
    for open in Vec::from_iter(step.session.calls.iter().filter(unasked).cloned()) {
        let names_it =
            |it: &Announcement| it.tool.as_ref().is_some_and(|it| open.call.name.ends_with(it));
        if let Some((_, at)) = step.session.blocks.take_announced(names_it) {
            step.session.calls.set_permission(open.number, Permission::Asked(at));
            let origin = Origin { at, ..step.origin.clone() };
            requests::open_for_call(&mut step.as_of(&origin), open.number);
        }
    }
}

pub(super) fn deadline(session: &Session) -> Option<Time> {
    session.blocks.announced().first().map(|(_, at)| *at + session.quirks.wait_for_call)
}

/// Unless a block has stood for it since, or its turn is over, all that is left is to guess.
pub(super) fn open_unexplained(step: &mut Step) {
    let Some((dialog, at)) = step.session.blocks.take_announced(|_| true) else { return };
    let Session { blocks, turn, .. } = &*step.session;
    let is_over = turn.ended_at() >= at || blocks.last_ended().is_some_and(|it| it.at >= at);
    if !is_over && precedence::may_guess(step.session) {
        let origin = Origin::new(Source::Hook, at.min(step.cx.now));
        guesses::open_guess(&mut step.as_of(&origin), &dialog.hint, Evidence::Reminder);
    }
}
