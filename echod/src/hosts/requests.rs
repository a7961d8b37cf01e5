//! Reviews, decisions and prompts, for any machine's sessions. Those for a host pass the guard
//! here, cross its link, and pass the guard there.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use echo_common::host::link::one_line;
use echo_proto::wire::{BlockQuery, Decided, Prompt, Refusal, Reply, Request, Seen, Sent, Verdict};
use echo_proto::{Event, EventType, Review, Via};
use serde::Deserialize;
use tokio::time::timeout;

use super::Hosts;
use super::clean::{self, Cleaner};
use super::clock::Clock;
use super::follower::Follower;
use crate::engine::{review_of_stored, why_withheld};
use crate::intake::{self, Redactor};
use crate::locked;
use crate::model::{Fields, Marks};

/// Clients wait 5 s for the outcome, and a far daemon may take 3.5 s.
const DECISION_TIME: Duration = Duration::from_millis(4300);
/// How long the end of a block may take to follow its decision.
const ENDING_TIME: Duration = Duration::from_millis(400);
const REVIEW_TIME: Duration = Duration::from_secs(4);
const SEEN_TIME: Duration = Duration::from_secs(2);
const SEND_TIME: Duration = Duration::from_secs(20);

impl Hosts {
    /// `caller` is the pid that asks.
    pub(crate) async fn review(
        &self,
        query: BlockQuery,
        caller: Option<u32>,
    ) -> Result<Review, Refusal> {
        let is_to_be_redacted = query.redacted;
        let review = self.fetch_review(query, caller).await?;
        if !is_to_be_redacted {
            return Ok(review);
        }
        self.engine
            .off_thread(move |engine| redacted(&review, &engine.redactor()))
            .await
            .map_err(failed)
    }

    async fn fetch_review(
        &self,
        mut query: BlockQuery,
        caller: Option<u32>,
    ) -> Result<Review, Refusal> {
        let id = query.block_id.clone();
        let Some(found) = self.engine.far_block(&id) else {
            let review = self.engine.off_thread(move |engine| Ok(engine.review(&query, caller)));
            return review.await.map_err(failed)?;
        };
        let (stored, answerable) = found?;
        if let Some(why) = why_withheld(&stored, &query, self.engine.is_owner(caller)) {
            return Ok(review_of_stored(stored, answerable, why));
        }
        let (host, far_id) = split(&id);
        // Otherwise each of its blocks would hold up `top` and the desktop's alerts in turn.
        if self.follower(host).is_some_and(|follower| follower.is_overdue()) {
            return Ok(review_of_stored(stored, answerable, &format!("{host} is not answering")));
        }
        query.block_id = far_id.into();
        let answer = self.ask(host, Request::Show(query), REVIEW_TIME, Redaction::Off).await;
        match answer {
            Ok(Reply::Review(review)) if review.block.block_id.as_deref() == Some(far_id) => {
                Ok(as_review_of(stored, answerable, *review))
            }
            Err(refusal) if refusal.code == "no_such_block" => Err(refusal),
            Err(refusal) if ["host_unreachable", "no_answer"].contains(&&*refusal.code) => {
                Ok(review_of_stored(stored, answerable, &format!("{host} cannot be reached")))
            }
            Err(refusal) => Ok(review_of_stored(stored, answerable, &refusal.message)),
            Ok(_) => Ok(review_of_stored(stored, answerable, &unreadable(host).message)),
        }
    }

    /// Succeeds once the agent has the decision.
    pub(crate) async fn decide(
        &self,
        mut verdict: Verdict,
        caller: Option<u32>,
    ) -> Result<Decided, Refusal> {
        let id = verdict.block_id.clone();
        let Some(found) = self.engine.far_block(&id) else {
            return self.engine.decide(verdict, caller).await;
        };
        self.engine.guard(caller, "decide for")?;
        let (blocked, _) = found?;
        let (host, far_id) = split(&id);
        self.check_answers_go_to(host)?;
        verdict.block_id = far_id.into();
        verdict.via = Some(Via::Host);
        let answer = self.ask(host, Request::Decide(verdict), DECISION_TIME, Redaction::On).await?;
        let Reply::Decided(mut decided) = answer else { return Err(unreadable(host)) };
        let ending = &mut decided.unblocked;
        Cleaner { host, clock: &Clock::default() }.event(ending, Marks::default());
        if ending.kind != EventType::AgentUnblocked || ending.block_id != blocked.block_id {
            return Err(unreadable(host));
        }
        place_like(ending, &blocked);
        ending.timestamp += ending.waited_ms.unwrap_or(0) as f64 / 1000.0;
        // It gets one when it arrives as an event.
        ending.seq = 0;
        decided.blocked = blocked;

        // So that the next command finds the block ended, as it would one of this machine.
        let mut changes = self.engine.changes();
        let is_open = || self.engine.far_block(&id).is_some_and(|found| found.is_ok());
        let ended = async { while is_open() && changes.changed().await.is_ok() {} };
        let _ = timeout(ENDING_TIME, ended).await;
        Ok(*decided)
    }

    /// `prompt` names its session by its key.
    pub(crate) async fn send(
        &self,
        mut prompt: Prompt,
        caller: Option<u32>,
    ) -> Result<Sent, Refusal> {
        self.engine.guard(caller, "prompt")?;
        let Ok(Some(far)) = self.engine.far_session(&prompt.session) else {
            let message = "echod types into no terminal of this machine; use `echo-ctl send`";
            return Err(Refusal::new("bad_request", message));
        };
        let host = far.status.host.as_deref().unwrap_or_default();
        self.check_answers_go_to(host)?;
        prompt.session.clone_from(&far.status.session_id);
        match self.ask(host, Request::Send(prompt), SEND_TIME, Redaction::On).await? {
            Reply::Sent(sent) => Ok(sent),
            _ => Err(unreadable(host)),
        }
    }

    /// The user has read a session as it was at the event `through`. Its host hears of it, if it can.
    pub(crate) async fn mark_seen(
        &self,
        key: String,
        through: u64,
        caller: Option<u32>,
    ) -> Result<()> {
        let Some(far) = self.engine.far_session(&key)? else {
            return self.engine.off_thread(move |it| it.mark_seen(&key, through, caller)).await;
        };
        let host = far.status.host.as_deref().unwrap_or_default();
        // Read first: a turn that ends there meanwhile must stay unseen.
        let progress = self.engine.progress_with(host)?;
        if !self.engine.is_owner(caller) || !self.engine.mark_far_seen(&key, through)? {
            return Ok(());
        }
        let mut seen = Seen::default();
        seen.session_id.clone_from(&far.status.session_id);
        seen.through = Some(progress.ended_through);
        let has_heard = self.check_answers_go_to(host).is_ok()
            && self.ask(host, Request::Seen(seen), SEEN_TIME, Redaction::On).await.is_ok();
        if has_heard { Ok(()) } else { self.engine.report_far_seen(far) }
    }

    fn follower(&self, host: &str) -> Option<Arc<Follower>> {
        Some(Arc::clone(&locked(&self.followers).get(host)?.follower))
    }

    fn check_answers_go_to(&self, host: &str) -> Result<(), Refusal> {
        if self.follower(host).is_some_and(|follower| !follower.host.answers) {
            let message = format!("config.toml has `answers = false` for {host}; answer there");
            return Err(Refusal::new("not_answerable", message));
        }
        Ok(())
    }

    async fn ask(
        &self,
        host: &str,
        request: Request,
        time: Duration,
        redaction: Redaction,
    ) -> Result<Reply, Refusal> {
        let asked = self.follower(host).and_then(|follower| follower.ask(request));
        let answer = asked.ok_or_else(|| {
            let message = format!(
                "{host} cannot be reached, so nothing was sent; `echo-ctl host list` says why"
            );
            Refusal::new("host_unreachable", message)
        })?;
        let Ok(Ok(line)) = timeout(time, answer).await else {
            let message = format!(
                "{host} gave no answer, and may or may not have the request; \
                 `echo-ctl status` shows how things stand once it is back"
            );
            return Err(Refusal::new("no_answer", message));
        };
        let redactor = self.engine.redactor();
        let parsed = tokio::task::spawn_blocking(move || parse(&line, &redactor, redaction)).await;
        match parsed.ok().flatten().ok_or_else(|| unreadable(host))? {
            Reply::Error(Refusal { code, message, .. }) => {
                Err(Refusal::new(&one_line(&code), format!("on {host}: {}", one_line(&message))))
            }
            reply => Ok(reply),
        }
    }
}

/// A review is shown whole, and never stored.
#[derive(Clone, Copy)]
enum Redaction {
    On,
    Off,
}

fn parse(line: &[u8], redactor: &Redactor, redaction: Redaction) -> Option<Reply> {
    let json = match redaction {
        Redaction::On => clean::parse(line, redactor).ok()?.0,
        Redaction::Off => intake::parse_verbatim(line).map(Fields::into_value)?,
    };
    Reply::deserialize(json).ok()
}

/// By this machine's rules. A request can hold more than was stored of it, such as a reason.
fn redacted(review: &Review, redactor: &Redactor) -> Result<Review> {
    let (json, marks) =
        clean::parse(&serde_json::to_vec(review)?, redactor).map_err(anyhow::Error::msg)?;
    let mut review = Review::deserialize(json)?;
    review.block.redacted |= marks.redacted;
    review.block.truncated |= marks.truncated;
    review.whole &= !marks.redacted && !marks.truncated;
    Ok(review)
}

fn failed(error: anyhow::Error) -> Refusal {
    Refusal::new("journal", error.to_string())
}

/// Whose block it is, and since when, is not for the host to say again.
fn as_review_of(stored: Event, answerable: bool, mut review: Review) -> Review {
    review.answerable &= answerable;
    // Our own patterns may have hidden more of it.
    review.summary_hides_code |= review.block.summary != stored.summary;
    review.block.summary.clone_from(&stored.summary);
    review.block.kind = stored.kind;
    place_like(&mut review.block, &stored);
    review
}

fn place_like(event: &mut Event, block: &Event) {
    event.seq = block.seq;
    event.timestamp = block.timestamp;
    event.host.clone_from(&block.host);
    event.session_id.clone_from(&block.session_id);
    event.block_id.clone_from(&block.block_id);
    event.project.clone_from(&block.project);
    event.session_name.clone_from(&block.session_name);
    event.repo.clone_from(&block.repo);
    event.branch.clone_from(&block.branch);
}

/// The host, and its own id for the block.
fn split(block_id: &str) -> (&str, &str) {
    block_id.split_once(':').unwrap_or_default()
}

fn unreadable(host: &str) -> Refusal {
    Refusal::new("no_answer", format!("{host} gave an answer that makes no sense; look there"))
}

/// As the answer to a request.
#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(line: &[u8], redactor: &Redactor) {
    parse(line, redactor, Redaction::On);
    if let Some(Reply::Review(review)) = parse(line, redactor, Redaction::Off) {
        let _ = redacted(&as_review_of(review.block.clone(), true, *review), redactor);
    }
}
