//! Tokens and cost: a `usage` event for whatever adds to the session's total.

use echo_proto::{EventType, Usage};

use crate::model::cost::Tokens;
use crate::model::{Totals, wording};
use crate::tracker::parts::{Counts, Increment};
use crate::tracker::step::{IdKind, Step};

/// Past this, tokens count as of no model, and the session's cost is unknown.
const MAX_SPENDING_ENTRIES: usize = 48;

pub(super) fn count_message(
    step: &mut Step,
    message_id: &str,
    tokens: Tokens,
    mut cost_usd: Option<f64>,
) {
    let usage = tokens.usage;
    let key = step.key(IdKind::CountedMessage, message_id);
    let latest = Counts::from(usage);
    let earlier = match step.cx.seen.replace(&key, &serde_json::json!(latest).to_string()) {
        None => Counts::default(),
        Some(earlier) => {
            cost_usd = None;
            // The first release kept no figure with the id.
            let old_figure = || step.session.usage.old_figure(message_id);
            serde_json::from_str(&earlier).ok().or_else(old_figure).unwrap_or(latest)
        }
    };
    if step.is_from_main_agent() {
        step.session.context.note_request(usage);
    }
    let carried_over = step.session.usage.carry_over();
    report(step, carried_over, None);
    let origin = step.origin;
    let by_subagent_at = origin.agent_id.is_some().then_some(origin.at);
    let model = origin.model.as_deref();
    let increment = step.session.usage.count_message(earlier, latest, model, by_subagent_at);
    report(step, Increment { cost_usd, ..increment }, Some(tokens));
}

pub(super) fn count_totals(step: &mut Step, totals: &Totals) {
    // A fork carries on the count of the session that it came from.
    let is_inherited = step.session.lifecycle.forked_at().is_some()
        || totals.counted_since.is_some_and(|at| !step.cx.seen.insert(&at.to_be_bytes()));
    // One that does not exist is not stored, and would count the same again.
    if step.session.exists() {
        for increment in step.session.usage.count_totals(totals, is_inherited, step.cx.now) {
            report(step, increment, None);
        }
    }
}

/// `message` is the whole figure of the message that the increment is of, if it is of one.
fn report(step: &mut Step, increment: Increment, message: Option<Tokens>) {
    let Increment { model, tokens, cost_usd } = increment;
    if tokens.sum() == 0 && cost_usd.is_none() {
        return;
    }
    let mut event = step.event(EventType::Usage, wording::usage(tokens.sum(), cost_usd));
    let usage = Usage::from(tokens);
    let spending = &mut step.session.spending;
    let priced_as = model.as_deref().filter(|_| spending.len() < MAX_SPENDING_ENTRIES);
    let long_writes = message.map_or(0, |it| it.long_writes.min(usage.cache_write_tokens));
    spending.add((), priced_as, Tokens { usage, long_writes }, cost_usd);
    if message.is_none() {
        event.turn_id = None;
        event.agent_id = None;
    }
    event.model = model;
    event.input_tokens = Some(usage.input_tokens);
    event.output_tokens = Some(usage.output_tokens);
    event.cache_read_tokens = Some(usage.cache_read_tokens);
    event.cache_write_tokens = Some(usage.cache_write_tokens);
    event.cache_write_1h_tokens = Some(long_writes).filter(|&tokens| tokens > 0);
    event.cost_usd = cost_usd;
    step.emit(event);
}
