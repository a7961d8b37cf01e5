//! Which signal outranks which. Wherever two signals disagree, the rules ask here.
//!
//! | About | From strongest to weakest |
//! |---|---|
//! | Anything | The newer signal, the older one |
//! | What a block is about | A request, a guess, a reminder of idleness |
//! | Whether a guessed block is over | The status, the agent's moving on |
//! | A call's input, and subagents | Hooks, the transcript |
//! | A turn's end | A report of it, a suspicion with a reason, a status of idle |
//! | The branch | The disk, the agent's word |

use echo_common::Time;
use echo_proto::{BlockReason, Source};

use super::Session;
use super::parts::{Block, Evidence, Status, SuspectedEnd, Turn};
use crate::model::{AgentStatus, Call, DialogHint, Head, HiddenRequests, Origin, TurnEnd};

// Time.

/// Whether a signal made `at` is older than what is known since `known_since`. A time in the
/// future, left by a clock that has since been set back, orders nothing.
pub(super) fn is_outdated(at: Time, known_since: Time, now: Time) -> bool {
    at < known_since && known_since <= now
}

// A request outranks a guess.

pub(super) fn is_guess(block: &Block) -> bool {
    use Evidence::{Reminder, Status, Teammate, UnansweredCall};
    matches!(block.evidence, Status | Reminder | Teammate | UnansweredCall)
}

/// Neither a status nor a reminder says which dialog it means, so any block may be the one.
pub(super) fn may_guess(session: &Session) -> bool {
    !session.blocks.is_blocked()
}

/// A teammate's dialog is never the main agent's, so only some blocks may be the one.
pub(super) fn may_guess_for_teammate(session: &Session, hint: &DialogHint) -> bool {
    !session.blocks.blocking().any(|block| {
        block.agent_id().is_some()
            || block.evidence == Evidence::Status
            || is_guess(block) && (hint.message.is_none() || block.event.message == hint.message)
    })
}

/// A status or a hook would report the dialog of an unanswered question better, and a script sees none.
pub(super) fn may_guess_from_transcript(session: &Session) -> bool {
    let is_announced = session.has_hooks && session.quirks.announces_dialogs;
    !session.has_status() && !is_announced && !session.is_headless()
}

/// Whether a request about `call` updates this block, rather than open another.
pub(super) fn request_confirms(block: &Block, call: Option<u64>) -> bool {
    is_guess(block) && (block.call.is_none() || block.call == call)
}

/// A script's run may refuse by itself, and a reviewer or the user's own hook may answer before any
/// dialog.
pub(super) fn request_needs_status(session: &Session, origin: &Origin, call: &Call) -> bool {
    let may_be_hidden = match session.quirks.hidden_requests {
        HiddenRequests::None => false,
        HiddenRequests::OfSubagents => origin.agent_id.is_some() && session.has_status(),
        HiddenRequests::All => session.has_status(),
    };
    (may_be_hidden || !asks_user(session, call)) && !session.status.is_waiting_for(&origin.agent_id)
}

pub(super) fn asks_user(session: &Session, call: &Call) -> bool {
    let is_reviewed = session.has_reviewer && call.dialog.reason == BlockReason::PermissionPrompt;
    !session.is_headless() && !is_reviewed
}

// The status outranks what other signals imply.

/// It goes by the status and its time, since a short wait can come and go unseen.
pub(super) fn status_ends(block: &Block, session: &Session) -> bool {
    let Session { status, process, .. } = session;
    matches!(status.value(), AgentStatus::Busy | AgentStatus::Idle | AgentStatus::Shell)
        && block.evidence != Evidence::Idle
        && status.since() > block.opened_at
        && (block.pid.is_none() || block.pid == process.map(|process| process.pid))
}

/// A guess without a call could be anybody's, so one agent's stop does not end it against the status.
pub(super) fn outlasts_a_stop(block: &Block, status: &Status) -> bool {
    block.call.is_none() && is_guess(block) && status.is_waiting()
        || block.evidence == Evidence::Teammate && status.is_known()
}

/// Where no status says otherwise, the agent's moving on is all the end that a guess may get.
pub(super) fn moving_on_ends(block: &Block, status: &Status) -> bool {
    match block.evidence {
        _ if status.is_waiting() => false,
        Evidence::Status | Evidence::Reminder => true,
        Evidence::Teammate => !status.is_known(),
        _ => false,
    }
}

pub(super) fn teammates_end_is_believed(status: &Status) -> bool {
    !status.is_waiting()
}

/// A reminder of idleness gives way to any sign of work, and to a dialog of a subagent's.
pub(super) fn idle_reminder_is_believed(session: &Session) -> bool {
    let is_not_the_main_agents =
        |block: &Block| block.evidence == Evidence::Idle || block.agent_id().is_some();
    !session.subagents.has_background_tasks()
        && !session.status.is_waiting()
        && !session.blocks.iter().any(is_not_the_main_agents)
}

// Hooks outrank the transcript.

/// The transcript has the model's input. Hooks have it as the agent completed it.
pub(super) fn replaces_call_input(source: Source) -> bool {
    source != Source::Transcript
}

/// Hooks know a subagent's type and its true end.
pub(super) fn reports_subagents(source: Source, session: &Session) -> bool {
    source != Source::Transcript || !session.has_hooks || session.quirks.reports_every_subagent
}

/// A turn's last message often reaches the transcript after the hook that ends the turn.
pub(super) fn message_shows_work(source: Source, turn: &Turn) -> bool {
    source != Source::Transcript || !turn.was_ended_by_hook()
}

/// The same for the result of a call whose start was missed.
pub(super) fn result_shows_work(origin: &Origin, turn: &Turn) -> bool {
    let is_of_ended_turn =
        !turn.is_open() && origin.turn_id.is_some() && origin.turn_id.as_deref() == turn.id();
    origin.source != Source::Transcript && !is_of_ended_turn
}

// The end of a turn.

/// With no turn open, an end is new only if it cannot be the last one again. `report` is its digest.
pub(super) fn is_new_turn_end(origin: &Origin, report: u64, turn: &Turn) -> bool {
    let is_another_turn = origin.turn_id.as_deref().zip(turn.id()).is_some_and(|(a, b)| a != b);
    match turn.last_end() {
        _ if turn.is_open() => true,
        None => true,
        Some(_) if origin.source == Source::Transcript => false,
        Some((source, earlier)) => is_another_turn || source == origin.source && earlier != report,
    }
}

/// Whether a repeated report of the last end becomes the one that later reports are compared with.
pub(super) fn replaces_turn_end(source: Source) -> bool {
    source != Source::Transcript
}

/// A hook can overtake all of a run's first turn, which is then not open yet.
pub(super) fn may_suspect_end(origin: &Origin, turn: &Turn) -> bool {
    turn.is_open() || origin.source == Source::Hook && turn.last_end().is_none()
}

/// A suspicion that knows why the turn ended keeps its account, and takes the later one's time.
pub(super) fn merge_suspected_ends(earlier: SuspectedEnd, later: SuspectedEnd) -> SuspectedEnd {
    if earlier.end.reason.is_none() {
        return later;
    }
    let background_tasks = later.end.background_tasks.or(earlier.end.background_tasks);
    let end = TurnEnd { background_tasks, ..earlier.end };
    SuspectedEnd { end, source: earlier.source, marks: earlier.marks, ..later }
}

/// A status of busy or waiting takes back only what a status of idle suggested.
pub(super) fn status_dismisses(suspected: &SuspectedEnd) -> bool {
    suspected.source == Source::Status
}

// The repository and the branch.

/// Hooks know where the main agent is now. A status may name only the folder that it began in.
pub(super) fn locates_session(origin: &Origin, session: &Session) -> bool {
    let is_best_source =
        origin.agent_id.is_none() && (origin.source != Source::Status || !session.has_hooks);
    is_best_source || session.git.as_of() == Time::default()
}

/// The disk knows only the present branch, which says nothing of a signal from before its checkout.
pub(super) fn head_applies(head: &Head, origin: &Origin, now: Time) -> bool {
    origin.source == Source::Status || !is_outdated(origin.at, head.since, now)
}
