//! Decisions made through Echo. One is checked against its block, and handed to whoever asked.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_proto::wire::{Decided, Refusal, Verdict};
use echo_proto::{BlockReason, Decision, Event, Via};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::handoff::{Handoff, not_delivered};
use super::requests::Waiting;
use super::review::{adapter_of_block, stored_request};
use super::{Engine, Requester, State, choices, guard};
use crate::locked;
use crate::model::UserDecision;
use crate::model::limits::{self, MAX_STRING_BYTES};
use crate::model::request::{Grant, Request};
use crate::tracker::DecisionRecord;

/// How long an agent gets to take a decision. Clients wait 5 s for the outcome.
const DELIVERY_TIME: Duration = Duration::from_millis(2500);
/// How much longer the outcome may take.
const REPORT_TIME: Duration = Duration::from_secs(1);

impl Engine {
    /// Succeeds once the agent has the decision. `caller` is the pid at the other end of the socket.
    pub(crate) async fn decide(
        &self,
        verdict: Verdict,
        caller: Option<u32>,
    ) -> Result<Decided, Refusal> {
        let (blocked, waiting, decision) = self.check(&verdict, caller).inspect_err(|refusal| {
            tracing::info!("refused a decision from pid {caller:?}: {}", refusal.code);
        })?;
        let record = self.record_of(&blocked, &decision, verdict.via);
        let (outcome, reported) = oneshot::channel();
        let deadline = Instant::now() + DELIVERY_TIME;
        let Waiting { requester, ending } = waiting;
        (requester.answer)(Handoff { decision, deadline, blocked, record, ending, outcome });
        drop(requester);
        let reported = timeout_at(deadline + REPORT_TIME, reported).await;
        reported.ok().and_then(Result::ok).unwrap_or_else(|| Err(not_delivered()))
    }

    /// Lets an agent's own server take the decisions on these sessions' blocks.
    pub(crate) fn answer_through<'a>(
        &self,
        server: &Requester,
        session_ids: impl Iterator<Item = &'a str>,
    ) {
        let State { live, requests, .. } = &mut *locked(&self.state);
        for session in session_ids.filter_map(|id| live.get(id)) {
            requests.set_server(session.id(), server.clone());
            if requests.offer_to_server(session) {
                self.alerts_outdated.notify_one();
                self.changed.send_replace(());
            }
        }
    }

    fn check(
        &self,
        verdict: &Verdict,
        caller: Option<u32>,
    ) -> Result<(Event, Waiting, UserDecision), Refusal> {
        let lineage = guard::lineage(caller);
        let id = &verdict.block_id;
        let state = locked(&self.state);
        guard::check(&state, &lineage, "decide for")?;
        let (session, block) = state.open_block(id)?;
        let waiting =
            state.requests.waiting_on(id).ok_or_else(|| not_answerable(why_unanswerable(block)))?;
        // A server's request does not come again after a restart. It is checked as it is answered.
        let has_server = adapter_of_block(block).is_some_and(|it| it.socket().is_some());
        let is_stored_whole = has_server && !block.truncated && !block.redacted;
        let stored = || is_stored_whole.then(|| Arc::new(stored_request(block)));
        let request = state.requests.whole(session, id).cloned().or_else(stored);
        let decision = fit_to_block(verdict, block, request.as_ref())?;
        Ok((block.clone(), waiting.clone(), decision))
    }

    /// The agent gets the words as typed; the journal gets them without secrets.
    fn record_of(
        &self,
        blocked: &Event,
        decision: &UserDecision,
        via: Option<Via>,
    ) -> DecisionRecord {
        let mut record = DecisionRecord {
            decision: decision.decision,
            message: decision.message.clone(),
            answers: choices::spell_out(&blocked.questions, &decision.choices),
            mode: decision.mode.map(Into::into),
            via: via.filter(|via| *via != Via::Unknown),
            ..DecisionRecord::default()
        };
        for Grant { description, quotes, .. } in &decision.grants {
            record.granted.push(quotes.iter().fold(description.clone(), |words, quote| {
                let (scrubbed, marks) = self.redactor().scrub_ends(quote, MAX_STRING_BYTES);
                record.marks.redacted |= marks.redacted;
                words.replacen(&format!("({quote})"), &format!("({scrubbed})"), 1)
            }));
        }
        for text in record.message.iter_mut().chain(&mut record.answers).chain(&mut record.granted)
        {
            let (scrubbed, redacted) = self.redactor().scrub(text, 0..text.len());
            *text = scrubbed;
            record.marks.redacted |= redacted;
            record.marks.truncated |= limits::cut(text, MAX_STRING_BYTES);
        }
        record
    }
}

/// What a verdict comes to, if it fits the block.
fn fit_to_block(
    verdict: &Verdict,
    block: &Event,
    request: Option<&Arc<Request>>,
) -> Result<UserDecision, Refusal> {
    let unfit = |message: &str| Refusal::new("wrong_decision", message);
    let choices = match (verdict.decision, block.block_reason == Some(BlockReason::Question)) {
        (Decision::Answer, true) => {
            choices::resolve(&block.questions, &verdict.choices, verdict.strict)
                .map_err(|why| unfit(&why))?
        }
        (Decision::Answer, false) => {
            return Err(unfit(
                "this block is not a question; use `echo-ctl approve` or `echo-ctl deny`",
            ));
        }
        (Decision::Approve, true) => {
            return Err(unfit("this block is a question; use `echo-ctl answer`"));
        }
        (Decision::Approve | Decision::Deny, _) => Vec::new(),
        _ => return Err(unfit("the decision must be approve, deny or answer")),
    };
    if verdict.decision != Decision::Approve && (verdict.always.is_some() || verdict.mode.is_some())
    {
        return Err(unfit("only an approval takes `always` or `mode`"));
    }
    let mut decision = UserDecision {
        decision: verdict.decision,
        message: verdict.message.clone(),
        choices,
        grants: Vec::new(),
        mode: None,
        request: request.cloned(),
    };
    if verdict.decision == Decision::Deny {
        return Ok(decision);
    }
    let request = request.ok_or_else(|| {
        not_answerable("its request is too large to be shown whole, so it can only be denied")
    })?;
    if let Some(scope) = verdict.always {
        decision.grants = request.grants(scope).cloned().collect();
        if decision.grants.is_empty() {
            return Err(unfit(
                "the agent suggests no permission to add for this request; approve it without --always",
            ));
        }
    }
    if let Some(typed) = &verdict.mode {
        decision.mode = Some(request.mode(typed).ok_or_else(|| match request.mode_names() {
            names if names.is_empty() => {
                unfit("this request offers no mode to choose; approve it without --mode")
            }
            names => unfit(&format!(
                "a plan cannot be approved into that mode from here; choose from {}",
                names.join(", ")
            )),
        })?);
    }
    Ok(decision)
}

pub(super) fn not_answerable(why: &str) -> Refusal {
    let message = format!(
        "this block cannot be answered from here: {why}. `echo-ctl jump` goes to its terminal"
    );
    Refusal::new("not_answerable", message)
}

fn why_unanswerable(block: &Event) -> &'static str {
    if block.block_reason == Some(BlockReason::IdlePrompt) {
        return "the agent is waiting for its next prompt";
    }
    match adapter_of_block(block).map(|adapter| (adapter.answers(), adapter.socket())) {
        None => "its agent is no longer listening",
        Some((Some(answers), _)) => answers
            .why_unanswerable(block)
            .unwrap_or("no hook is waiting on it (later ones do after `echo-ctl start --answers`, run with the agent's environment)"),
        Some((_, Some(socket))) => socket.why_unanswerable(block).unwrap_or(
            "that takes `echo-ctl start --answers`, and a session that runs in the agent's background server",
        ),
        Some((None, None)) => "this agent takes no answer from another program",
    }
}
