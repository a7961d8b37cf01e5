//! One hook's payload, from the socket or from the spool, made ready for the engine.

use echo_common::Time;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_common::spool::EntryId;
use echo_proto::wire::Delivery;

use super::processes::is_in_our_namespace;
use super::{Content, Input, WholeRequest, oversized, unique_id};
use crate::adapters::{self, ADAPTERS, Adapter};
use crate::intake::{self, Redactor};
use crate::model::wording;
use crate::{FAULT, unless_it_panics};

/// The adapter that a hook's line names.
pub(crate) fn adapter_of(delivery: &Delivery) -> Option<&'static dyn Adapter> {
    adapters::named(delivery.agent.as_deref().unwrap_or(DEFAULT_AGENT))
}

pub(crate) fn decode(delivery: Delivery, payload: &[u8], redactor: &Redactor) -> Input {
    let once = delivery.id.clone().map(String::into_bytes);
    let input = match unless_it_panics(|| read(delivery, payload, redactor)) {
        Some(Ok(input)) => input,
        Some(Err(why)) => Content::Rejected(format!("a hook payload: {why}")).into(),
        None => Content::Skipped(format!("a hook payload {FAULT}")).into(),
    };
    Input { once: input.once.or(once), ..input }
}

fn read(mut delivery: Delivery, payload: &[u8], redactor: &Redactor) -> Result<Input, String> {
    if delivery.oversized {
        return Ok(Content::Skipped(oversized("a hook payload")).into());
    }
    let adapter = adapter_of(&delivery).ok_or_else(|| unknown_agent(&delivery))?;
    if let Some(process) = delivery.process.as_mut().filter(|it| !is_in_our_namespace(it)) {
        process.started = None;
    }
    for value in delivery.event.iter_mut().chain(delivery.variables.values_mut()) {
        *value = intake::label(value, redactor);
    }
    let (fields, marks) = intake::parse(payload, redactor, adapter.field_names())?;
    if let Some(token) = fields.label("echo_probe") {
        return Ok(Content::Probe(token).into());
    }
    let once = fields.label(adapters::PAYLOAD_ID).map(String::into_bytes);
    let now = Time::now();
    let at = delivery.at.map_or(now, Time::from_unix);
    let mut observation = adapter.observe_hook(fields, marks, &delivery, at.min(now))?;
    // The clock has been set back since. The event keeps its time, but cannot order by it.
    observation.origin.claimed_at = (at > now).then_some(at);
    let id = delivery.id.as_deref().and_then(EntryId::parse).unwrap_or_else(EntryId::now);
    observation.origin.boot_time = Some(id.boot_time());

    let waits =
        delivery.can_wait && adapter.answers().is_some_and(|it| it.may_wait(&observation.origin));
    let request = observation.asked_call().map(|call| {
        let whole = intake::parse_verbatim(payload).and_then(|fields| adapter.read_request(fields));
        let requester = delivery.id.unwrap_or_else(unique_id);
        WholeRequest::bind(whole, payload, call, requester, waits, redactor)
    });
    Ok(Input { request, once, ..observation.into() })
}

fn unknown_agent(delivery: &Delivery) -> String {
    let name = wording::quote(delivery.agent.as_deref().unwrap_or_default());
    let known = Vec::from_iter(ADAPTERS.iter().map(|adapter| adapter.name())).join(", ");
    format!(
        "its agent, \"{name}\", is unknown; give `echo-hook --agent` one of {known}, or upgrade Echo"
    )
}
