//! What an observation mentions in passing: where the session runs, and what it is called.

use echo_proto::Source;
use echo_proto::wire::AgentProcess;

use crate::tracker::step::Step;
use crate::tracker::{Session, precedence};

pub(super) fn update(step: &mut Step) {
    let Step { session, origin, .. } = step;
    if session.cwd.is_none() {
        session.cwd.clone_from(&origin.cwd);
    }
    if origin.agent_id.is_none() {
        keep_latest(&mut session.model, &origin.model);
        session.context.note_size(origin.context_window);
    }
    if origin.agent_id.is_none() || session.transcript.is_none() {
        keep_latest(&mut session.transcript, &origin.transcript);
    }
    if !session.is_live() {
        return;
    }
    keep_latest(&mut session.tmux, &origin.tmux);
    keep_latest(&mut session.terminal, &origin.terminal);
    keep_latest(&mut session.server, &origin.server);
    session.has_hooks |= origin.source == Source::Hook;
    if let Some(process) = origin.process {
        update_process(session, process);
    }
    // One source may know of a person where another sees only that there is no terminal.
    session.attended = session.attended.max(origin.attended);
}

/// Once for each observation, since it reads the disk.
pub(super) fn update_name_and_branch(step: &mut Step) {
    let is_outdated = step.predates(step.session.git.as_of());
    let Step { session, origin, cx } = step;
    keep_latest(&mut session.name, &origin.session_name);
    if is_outdated || !precedence::locates_session(origin, session) {
        return;
    }
    // A protocol agent names its folder only once.
    let folder =
        origin.cwd.as_deref().or(session.cwd().filter(|_| origin.source == Source::Protocol));
    let mut on_disk = folder.and_then(|folder| cx.files.checkout(folder));
    if let Some(checkout) = &mut on_disk {
        checkout.head.take_if(|head| !precedence::head_applies(head, origin, cx.now));
    }
    session.git.update(on_disk, origin.branch.as_deref(), origin.at);
}

fn update_process(session: &mut Session, process: AgentProcess) {
    match session.watchable_process() {
        Some(known) if known.pid == process.pid && process.started.is_none() => return,
        Some(known) if known.pid != process.pid => {
            session.lifecycle.set_other_process(known, session.status.value().clone());
            session.attended = None;
        }
        _ => {}
    }
    session.process = Some(process);
    session.lifecycle.take_deferred_end();
}

fn keep_latest<T: Clone>(known: &mut Option<T>, reported: &Option<T>) {
    if reported.is_some() {
        known.clone_from(reported);
    }
}
