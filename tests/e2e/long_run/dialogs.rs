//! The user, who ends each request for permission in one of the ways that there are.

use std::ops::RangeInclusive;

use echo_proto::Decision;

use super::agents::{KINDS, Kind};
use super::ledger::{Mark, Output};
use super::sessions::Session;
use super::{Run, pause};

/// A push is redrawn when its request changes.
const ANY_NUMBER: RangeInclusive<u8> = 0..=u8::MAX;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// At the terminal, whether or not Echo has seen the request.
    AtOnce,
    /// At the terminal, once it has raised an alert and reached the phone.
    Late,
    ByCommand,
    ByPhone,
    /// By `kill -9` of the agent.
    Killed,
}

impl Ending {
    /// For the user who waits for Echo. Few are kills, so that sessions last.
    pub(super) fn all_of(kind: &Kind) -> Vec<Self> {
        let answers = [Self::ByCommand, Self::ByPhone].into_iter().filter(|_| kind.takes_answers);
        let mut all = Vec::from_iter(answers.chain([Self::Late])).repeat(2);
        all.push(Self::Killed);
        all
    }

    fn figure(self) -> String {
        format!("Blocks ended {self:?}")
    }
}

pub(super) fn has_tried_all(run: &Run) -> bool {
    let mut endings = KINDS.into_iter().flat_map(Ending::all_of);
    endings.all(|it| run.ledger.has_counted(&it.figure()))
}

/// Returns whether the call was approved, or `None` if the agent is to be killed.
pub(super) fn ask(session: &mut Session, mark: Mark, mut ending: Ending) -> Option<bool> {
    let ledger = &session.run.ledger;
    ledger.expect(Output::Push, mark, ANY_NUMBER);
    let will_wait = ending != Ending::AtOnce;
    if session.act("ask", mark, &[Output::Block], |agent| agent.ask(mark, will_wait)) {
        ending = Ending::AtOnce;
    }
    if ending == Ending::AtOnce && session.kind.asks_through_server {
        ledger.expect(Output::Block, mark, 0..=1);
    }
    let may_approve = ending != Ending::ByPhone || !session.kind.asks_through_server;
    let decision =
        if session.rng.bool() && may_approve { Decision::Approve } else { Decision::Deny };
    let run = session.run;
    let await_output = |output| {
        run.wait_as_user(&format!("the {output:?} of {mark}"), || ledger.has(output, mark))
    };
    if ending != Ending::AtOnce && await_output(Output::Block) {
        decide_the_last_again(session, decision);
        match ending {
            Ending::ByCommand => decide(session, mark, decision, by_command),
            Ending::ByPhone => decide(session, mark, decision, by_phone),
            _ => {}
        }
        if matches!(ending, Ending::Late | Ending::Killed) {
            run.wait_as_user(&format!("the alert of {mark}"), || ledger.has_alert(mark));
            await_output(Output::Push);
        }
    }
    ledger.count(ending.figure(), 1);
    let received = receive(session, mark);
    if ending == Ending::Killed {
        return None;
    }
    let is_approved = received != Some(Decision::Deny);
    session.act("close", mark, &[], |agent| agent.close_dialog(mark, is_approved));
    // Its server's messages have no time, so Echo must read this one before the next request.
    if will_wait && session.kind.asks_through_server {
        pause(session.rng, 1000..2000);
    }
    Some(is_approved)
}

/// Tries until the agent has it.
fn decide(
    session: &mut Session,
    mark: Mark,
    decision: Decision,
    try_once: fn(&Run, Mark, Decision),
) {
    let run = session.run;
    run.ledger.request(mark, |it| it.made = Some(decision));
    run.wait_as_user(&format!("{decision} of {mark} to arrive"), || {
        receive(session, mark).is_some() || {
            try_once(run, mark, decision);
            false
        }
    });
    session.decided = Some(mark);
}

/// As a user might who has not seen that it ended. This must not decide the request that is open.
fn decide_the_last_again(session: &mut Session, unlike: Decision) {
    if let Some(mark) = session.decided.take() {
        let decision = if unlike == Decision::Deny { Decision::Approve } else { Decision::Deny };
        if command_succeeds(session.run, mark, decision) {
            session.run.ledger.fail(format!("the request of {mark} was decided twice"));
        }
    }
}

fn by_command(run: &Run, mark: Mark, decision: Decision) {
    let is_reported = run.ledger.request(mark, |it| !it.reported.is_empty());
    if !is_reported && command_succeeds(run, mark, decision) {
        run.ledger.request(mark, |it| it.reported.push(decision));
    }
}

fn command_succeeds(run: &Run, mark: Mark, decision: Decision) -> bool {
    let block_id = run.ledger.request(mark, |it| it.block_id.clone()).unwrap();
    let done = run.machines[0].sandbox.ctl(&[&decision.to_string(), &block_id]);
    run.ledger.log(format_args!("{decision} {mark}: {:?} {:?}", done.code, done.stderr));
    done.code == Some(0)
}

/// Taps once on each push that has buttons.
fn by_phone(run: &Run, mark: Mark, decision: Decision) {
    let label = if decision == Decision::Approve { "Approve" } else { "Deny" };
    let buttons = run.ledger.request(mark, |it| std::mem::take(&mut it.buttons));
    if let Some(button) = buttons.iter().find(|it| it["label"] == label) {
        run.ledger.log(format_args!("tap {mark}"));
        run.ntfy.tap(button);
    }
}

/// Enters the decisions that have reached the agent, and returns that for `mark`.
fn receive(session: &mut Session, mark: Mark) -> Option<Decision> {
    let ledger = &session.run.ledger;
    for (asked, decision) in session.agent.take_decisions() {
        ledger.log(format_args!("received {decision} of {asked}"));
        if ledger
            .request(asked, |it| it.received.replace(decision))
            .is_some_and(|it| it != decision)
        {
            ledger.fail(format!("{asked} got both decisions"));
        }
    }
    ledger.request(mark, |it| it.received)
}
