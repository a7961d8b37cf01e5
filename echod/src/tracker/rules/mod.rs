//! What each fact and each deadline does to a session. This file only says which rule to apply.

mod announcements;
pub(super) mod attention;
mod blocks;
mod calls;
mod clock;
mod commands;
mod decisions;
mod guesses;
pub(super) mod lifecycle;
mod messages;
mod prompts;
mod requests;
mod results;
mod state;
mod status;
mod subagents;
mod surroundings;
mod turns;
mod usage;

use echo_common::Time;
use echo_proto::Source;
use echo_proto::wire::AgentProcess;

use super::end_blocks::{EndReason, end_blocks};
use super::parts::{Compaction, Permission};
use super::step::{Step, has_passed};
use super::{Context, Session};
use crate::model::{Fact, Observation, Origin};

/// A wait for a slower source: when it ends, if it is running, and what to do then.
type Timer = (fn(&Session) -> Option<Time>, fn(&mut Step));

const TIMERS: [Timer; 8] = [
    (lifecycle::start_deadline, lifecycle::report_pending_start),
    (guesses::status_deadline, guesses::open_from_status),
    (status::loss_deadline, status::open_requests_left_hidden),
    (turns::end_deadline, turns::confirm_suspected_end),
    (results::deadline, results::finish_overdue),
    (guesses::question_deadline, guesses::open_for_unanswered_questions),
    (announcements::deadline, announcements::open_unexplained),
    // Every step ends by updating the state.
    (state::drop_deadline, |_| {}),
];

impl Session {
    pub(crate) fn observe(&mut self, observation: Observation, cx: &mut Context) {
        self.step(&observation.origin, cx, |step| {
            surroundings::update_name_and_branch(step);
            observation.facts.into_iter().for_each(|fact| apply(step, fact));
        });
    }

    /// When to call [`Self::tick`], if nothing is observed first.
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.timer_deadlines().chain(lifecycle::expiry(self)).min()
    }

    pub(crate) fn is_due(&self, now: Time) -> bool {
        self.timer_deadlines().any(|deadline| has_passed(deadline, now))
            || lifecycle::expiry(self).is_some_and(|expiry| now >= expiry)
    }

    /// Acts on whatever a slower source has now had time to contradict.
    pub(crate) fn tick(&mut self, cx: &mut Context) {
        let now = cx.now;
        self.step(&Origin::new(Source::Daemon, now), cx, |step| {
            for (deadline, act) in TIMERS {
                let is_due = deadline(step.session).is_some_and(|it| has_passed(it, now));
                if is_due && step.session.is_live() {
                    act(step);
                }
            }
            if lifecycle::expiry(step.session).is_some_and(|expiry| now >= expiry) {
                lifecycle::end(step, lifecycle::EXPIRED.into());
            }
        });
    }

    /// One of its [processes](Self::watchable_processes) has exited.
    pub(crate) fn process_exited(&mut self, process: AgentProcess, cx: &mut Context) {
        let origin = Origin::new(Source::Process, cx.now);
        self.step(&origin, cx, |step| lifecycle::process_exited(step, process));
    }

    fn timer_deadlines(&self) -> impl Iterator<Item = Time> {
        TIMERS.iter().filter(|_| self.is_live()).filter_map(|(deadline, _)| deadline(self))
    }

    fn step(&mut self, origin: &Origin, cx: &mut Context, rule: impl FnOnce(&mut Step)) {
        let origin = &clock::follow(self, origin, cx.now);
        let mut step = Step { session: self, cx, origin };
        rule(&mut step);
        state::update(&mut step);
    }
}

fn apply(step: &mut Step, fact: Fact) {
    lifecycle::note_signal(step, &fact);
    match fact {
        Fact::SessionStarted(start) => lifecycle::start(step, start),
        Fact::SessionEnded { reason } => lifecycle::end(step, reason),
        Fact::Prompt(text) => prompts::submit(step, text),
        Fact::Schedule(prompts) => prompts::set_schedule(step, &prompts),
        Fact::ScheduledPrompt(text) => prompts::note_scheduled(step, &text),
        Fact::Alive | Fact::PromptComing => {}
        Fact::UserPresent => step.session.attention.note_presence(),
        Fact::Title(title) => attention::set_title(step, title),
        Fact::Working => turns::note_work(step),
        Fact::Paused => turns::pause(step),
        Fact::TurnEnded(end) => turns::end(step, end),
        Fact::TurnSeemsOver(end) => turns::suspect_end(step, end),
        Fact::CallStarted(call) => calls::start(step, call),
        Fact::CallsUnderway(underway) => calls::adopt(step, underway),
        Fact::CallProceeded(id) => calls::decide_by_id(step, &id, Permission::Granted),
        Fact::CallRefused(id) => calls::decide_by_id(step, &id, Permission::Refused),
        Fact::CallFinished(result) => results::finish(step, result),
        Fact::OpenCallFinished { tool, result } => results::finish_if_open(step, tool, result),
        Fact::PermissionAsked(call) => requests::ask_permission(step, call),
        Fact::InputAsked(request) => requests::ask_for_input(step, request),
        Fact::InputGiven(key) => end_blocks(step, EndReason::InputGiven { key: &key }),
        Fact::DialogShown(dialog) => announcements::announce(step, dialog),
        Fact::WaitingAgents(agents) => status::update_waiting_agents(step, agents),
        Fact::HasReviewer(has_one) => step.session.has_reviewer = has_one,
        Fact::StillWaiting(hint) => guesses::open_from_reminder(step, &hint),
        Fact::TeammateWaiting(hint) => guesses::open_for_teammate(step, &hint),
        Fact::TeammateFinished => end_blocks(step, EndReason::TeammateFinished),
        Fact::StillIdle { message } => guesses::open_idle_prompt(step, message),
        Fact::Status(value) => status::update(step, value),
        Fact::Message { id, text } => messages::message(step, id, text),
        Fact::Delta(text) => messages::delta(step, text),
        Fact::Usage { message_id, tokens, cost_usd } => {
            usage::count_message(step, &message_id, tokens, cost_usd)
        }
        Fact::Totals(totals) => usage::count_totals(step, &totals),
        Fact::Failure(failure) => messages::error(step, failure),
        Fact::SubagentFailed(failure) => subagents::fail(step, failure),
        Fact::SubagentStarted { agent_type } => subagents::start(step, agent_type),
        Fact::SubagentStopped { agent_type } => subagents::stop(step, agent_type),
        Fact::CompactionBegan { reason } => step.session.compaction = Compaction::begin(reason),
        Fact::Compacted { reason, reporter } => messages::compacted(step, reason, reporter),
        Fact::Unrecognized { name, payload } => messages::unrecognized(step, name, payload),
    }
}
