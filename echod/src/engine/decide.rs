//! Decisions made through Echo. One binds to one block, and is journalled before the agent hears.

use anyhow::Result;
use echo_proto::wire::{Decided, Refusal, Verdict};
use echo_proto::{BlockReason, Decision, Event, Source};

use super::work::Work;
use super::{Asker, Engine, choices};
use crate::adapters::Ruling;
use crate::intake::{self, MAX_STRING_BYTES, Marks};
use crate::tracker::Resolution;
use crate::wording;

impl Engine {
    /// `caller` is the pid at the other end of the socket.
    pub(crate) fn decide(&self, verdict: Verdict, caller: Option<u32>) -> Result<Decided, Refusal> {
        let lineage: Vec<_> = caller.into_iter().flat_map(echo_platform::lineage).collect();
        let decided = self.transact(|work| {
            let checked = check_caller(work, &lineage).and_then(|()| check_block(work, &verdict));
            let (blocked, asker, ruling) = match checked {
                Ok(checked) => checked,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let resolution = self.record_of(&blocked, &ruling);
            let unblocked =
                work.step(blocked.session_id.as_deref().unwrap_or_default(), |session, cx| {
                    session.resolve(&verdict.block_id, resolution, cx);
                    cx.events.last().cloned()
                })?;
            let mut decided = Decided::default();
            (decided.blocked, decided.unblocked) =
                (blocked, unblocked.flatten().unwrap_or_default());
            Ok(Ok((decided, asker, ruling)))
        });
        let not_stored = |error| {
            Refusal::new(
                "journal",
                format!("the decision could not be stored, so it was not sent: {error:#}"),
            )
        };
        let (decided, asker, ruling) = decided.map_err(not_stored)?.inspect_err(|refusal| {
            tracing::info!("refused a decision from pid {caller:?}: {}", refusal.code);
        })?;
        (asker.answer)(ruling);
        Ok(decided)
    }

    /// Ends the protocol blocks that nobody is left to answer to, and forgets departed askers.
    pub(crate) fn dismiss_absent_askers(&self) -> Result<()> {
        self.transact(|work| {
            work.askers.retain(|_, asker| asker.is_listening());
            let blocks = work.live.values().flat_map(|session| session.open_blocks());
            let ids = blocks
                .filter(|block| block.source == Source::Protocol)
                .filter_map(|block| block.session_id.clone().zip(block.block_id.clone()));
            let orphans: Vec<_> =
                ids.filter(|(_, block_id)| !work.askers.contains_key(block_id)).collect();
            for (session_id, block_id) in orphans {
                work.step(&session_id, |session, cx| session.withdraw(&block_id, cx))?;
            }
            Ok(())
        })
    }

    /// The agent gets the words as typed; the journal gets them without secrets.
    fn record_of(&self, blocked: &Event, ruling: &Ruling) -> Resolution {
        let mut marks = Marks::default();
        let mut scrub = |text: &String| {
            let (mut text, redacted) = self.redactor.scrub(text, 0..text.len());
            marks = marks | Marks { redacted, truncated: intake::cut(&mut text, MAX_STRING_BYTES) };
            text
        };
        let answers = choices::spell_out(&blocked.questions, &ruling.choices)
            .iter()
            .map(&mut scrub)
            .collect();
        let message = ruling.message.as_ref().map(scrub);
        Resolution { decision: ruling.decision, message, answers, marks }
    }
}

/// An allow rule such as `Bash(echo*)` also lets an agent run `echo-ctl`.
fn check_caller(work: &Work, lineage: &[echo_platform::Process]) -> Result<(), Refusal> {
    let mut agents = work.live.values().filter_map(|session| session.watchable_process());
    let why = match agents.find(|agent| {
        lineage
            .iter()
            .any(|process| process.pid == agent.pid && Some(process.started) == agent.started)
    }) {
        Some(agent) => format!("this command runs inside an agent (pid {})", agent.pid),
        None if lineage.is_empty() => "echod cannot see which process this is".into(),
        None => return Ok(()),
    };
    Err(Refusal::new(
        "from_agent",
        format!("{why}, and agents may not decide for agents; run it from a terminal of your own"),
    ))
}

fn check_block(work: &Work, verdict: &Verdict) -> Result<(Event, Asker, Ruling), Refusal> {
    let id = &verdict.block_id;
    let mut blocks = work.live.values().flat_map(|session| session.open_blocks());
    let block = blocks.find(|block| block.block_id.as_ref() == Some(id)).ok_or_else(|| {
        let message = format!(
            "block {} is not open, so nothing was decided; `echo-ctl status` shows those that are",
            wording::quote(id)
        );
        Refusal::new("no_such_block", message)
    })?;
    let asker = work.askers.get(id).filter(|asker| asker.is_listening()).ok_or_else(|| {
        let message = format!(
            "this block cannot be answered from here: {}. `echo-ctl jump` goes to its terminal",
            why_unanswerable(block)
        );
        Refusal::new("not_answerable", message)
    })?;
    let unfit = |message: &str| Refusal::new("wrong_decision", message);
    let choices = match (verdict.decision, block.block_reason == Some(BlockReason::Question)) {
        (Decision::Answer, true) => {
            choices::resolve(&block.questions, &verdict.choices).map_err(|why| unfit(&why))?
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
    let ruling = Ruling { decision: verdict.decision, message: verdict.message.clone(), choices };
    Ok((block.clone(), asker.clone(), ruling))
}

fn why_unanswerable(block: &Event) -> &'static str {
    let is_a_tools_question =
        block.block_reason == Some(BlockReason::Question) && block.options.is_empty();
    if block.block_reason == Some(BlockReason::IdlePrompt) {
        "the agent is waiting for its next prompt"
    } else if block.agent_id.is_some() {
        "it is a subagent's, whose dialog a waiting hook would hide"
    } else if block.tool_name.is_none() || is_a_tools_question {
        "this kind of dialog takes no answer from a hook"
    } else {
        "no hook is waiting on it (`echo-ctl start --answers` has them wait, until echod restarts)"
    }
}
