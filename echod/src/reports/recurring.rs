//! The permission prompts that keep coming back, and the rule that would end each.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use echo_common::host::{LOCAL, prefixed};
use echo_common::reports::RecurringPrompt;
use echo_proto::{BlockReason, Decision, Event, Outcome, Source};

use super::Brief;
use super::groups::milliseconds;
use crate::adapters::{self, AllowRule};
use crate::model::digest;

const MIN_COUNT: u64 = 2;
const MAX_LISTED: usize = 50;
/// A call whose end is never reported must not have every later one parsed.
const MAX_AWAITED: usize = 64;

/// By a digest of what was asked.
#[derive(Default)]
pub(super) struct Recurring(HashMap<u64, Prompt>);

#[derive(Default)]
struct Prompt {
    agent: String,
    summary: String,
    rule: Option<AllowRule>,
    projects: BTreeSet<String>,
    approved_in: BTreeSet<String>,
    count: u64,
    approved: u64,
    denied: u64,
    waited: Duration,
}

/// One time that a prompt was asked.
pub(super) struct Asked {
    key: u64,
    call_id: Option<String>,
    tool_name: Option<String>,
    target: Option<String>,
    project: Option<String>,
    /// Kept only until the prompt has been counted.
    first_seen: Option<Box<Prompt>>,
}

/// A session's prompts that were answered in its own terminal. Only the call's end says how.
#[derive(Default)]
pub(super) struct Awaited(Vec<Asked>);

impl Recurring {
    /// `None` unless the block asks for permission to make a call that is known.
    pub(super) fn asked(&self, block: Event) -> Option<Asked> {
        if block.block_reason != Some(BlockReason::PermissionPrompt) {
            return None;
        }
        let tool = block.tool_name.as_deref()?;
        let is_whole = !block.redacted && !block.truncated && block.source != Source::Protocol;
        let adapter = adapters::named(&block.agent).filter(|_| is_whole);
        let rule = adapter.and_then(|it| it.allow_rule(tool, block.tool_input.as_ref()?));
        let what = match (&rule, &block.target) {
            (Some(rule), _) => ["rule", &rule.text],
            (None, Some(target)) => [tool, target],
            (None, None) => [tool, &block.summary],
        };
        // What was approved on one machine is no reason for a rule on another.
        let key =
            digest::of([block.host.as_deref().unwrap_or(LOCAL), &block.agent, what[0], what[1]]);
        let Event { host, agent, summary, call_id, tool_name, target, repo, project, .. } = block;
        let first_seen = (!self.0.contains_key(&key))
            .then(|| Prompt { agent, summary, rule, ..Prompt::default() }.into());
        let project = repo.or(project).or(host.as_ref().map(|_| String::new()));
        let project = project.map(|project| prefixed(host.as_deref(), &project));
        Some(Asked { key, call_id, tool_name, target, project, first_seen })
    }

    /// Counts a prompt whose block has ended, or has been open until now.
    pub(super) fn count(
        &mut self,
        mut asked: Asked,
        waited: Duration,
        decision: Option<Decision>,
        awaited: &mut Awaited,
    ) {
        let new = asked.first_seen.take();
        let prompt = self.0.entry(asked.key).or_insert_with(|| *new.unwrap_or_default());
        prompt.count += 1;
        prompt.waited = prompt.waited.saturating_add(waited);
        prompt.projects.extend(asked.project.clone());
        match decision {
            Some(Decision::Approve) => prompt.note_approval(asked),
            Some(Decision::Deny) => prompt.denied += 1,
            _ => {
                awaited.0.drain(..(awaited.0.len() + 1).saturating_sub(MAX_AWAITED));
                awaited.0.push(asked);
            }
        }
    }

    pub(super) fn note_result(&mut self, result: &Brief, awaited: &mut Awaited) {
        let is_its = |asked: &Asked| match (&asked.call_id, &result.call_id) {
            (Some(ours), Some(theirs)) => *ours == **theirs,
            _ => {
                asked.tool_name.as_deref() == result.tool_name.as_deref()
                    && asked.target == result.target
            }
        };
        let Some(index) = awaited.0.iter().position(is_its) else { return };
        let asked = awaited.0.remove(index);
        let Some(prompt) = self.0.get_mut(&asked.key) else { return };
        match result.outcome {
            Some(Outcome::Ok | Outcome::Failed) => prompt.note_approval(asked),
            Some(Outcome::Denied) => prompt.denied += 1,
            // It may have been stopped at its dialog, or while it ran.
            _ => {}
        }
    }

    pub(super) fn finish(self) -> Vec<RecurringPrompt> {
        let mut prompts = Vec::from_iter(self.0.into_values().filter(|it| it.count >= MIN_COUNT));
        prompts
            .sort_by(|a, b| (b.waited, b.count, &a.summary).cmp(&(a.waited, a.count, &b.summary)));
        prompts.into_iter().take(MAX_LISTED).map(Prompt::report).collect()
    }
}

impl Prompt {
    fn note_approval(&mut self, asked: Asked) {
        self.approved += 1;
        self.approved_in.extend(asked.project);
    }

    fn report(self) -> RecurringPrompt {
        let rule = self.rule.filter(|_| self.approved > 0 && self.denied == 0);
        RecurringPrompt {
            agent: self.agent,
            summary: self.summary,
            projects: self.projects.into_iter().collect(),
            approved_in: self.approved_in.into_iter().collect(),
            count: self.count,
            approved: self.approved,
            denied: self.denied,
            waited_ms: milliseconds(self.waited),
            rule_goes_in: rule.as_ref().map(|rule| rule.goes_in.into()),
            rule: rule.map(|rule| rule.text),
        }
    }
}

impl Awaited {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
