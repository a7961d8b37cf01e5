//! `echo-hook`: hands one hook payload, unparsed, to the daemon or else to the spool.
//!
//! It runs inside the agent's loop, where a failing status blocks the tool and anything printed
//! reaches the model. So it always exits 0, and prints nothing but an opted-in answer.

mod answer;
mod arguments;
mod default_agent;
mod deliver;
mod origin;
mod stdin;
mod wait;

use std::panic;

use echo_common::panes;
use echo_common::spool::{EntryId, Spool};
use echo_proto::Home;
use echo_proto::wire::{Delivery, Greeting, Request};
use nix::sys::signal::{SigSet, Signal};

use crate::answer::Waiter;
use crate::arguments::Arguments;
use crate::deliver::{Link, Reply};

pub fn main() {
    panic::set_hook(Box::new(|_| {}));
    // A closed pipe or a file size limit must fail a write, not kill us.
    let _ = SigSet::from_iter([Signal::SIGPIPE, Signal::SIGXFSZ]).thread_block();
    let _ = panic::catch_unwind(forward);
}

fn forward() -> Option<()> {
    let id = EntryId::now();
    let home = Home::from_env().ok()?;
    // First, so that the daemon wakes while we gather the rest. This never waits.
    let connection = echo_platform::connect(&home.socket());
    let mut delivery = describe(&id, &home);
    let payload = stdin::read();
    delivery.oversized = payload.is_none();
    let payload = payload.unwrap_or_default();
    delivery.bytes = Some(payload.len());
    let mut header = serde_json::to_vec(&Greeting::from(Request::Hook(delivery.clone()))).ok()?;
    header.push(b'\n');
    let request = [&header[..], &payload];

    let mut limit = deliver::time_to_store(&payload);
    let mut link = connection.ok().map(Link::new);
    link.take_if(|link| link.send(request, &mut limit).is_err());
    let is_held = match link.as_mut().map(|link| link.next_reply(&mut limit)) {
        Some(Ok(Reply::Stored)) => return Some(()),
        Some(Ok(Reply::Hold)) => true,
        _ => {
            Spool::of(&home).put(&id, &header, &payload);
            false
        }
    };
    if is_held || delivery.agent.is_none() && default_agent::may_wait_unasked(&delivery, &payload) {
        Waiter::new(&home, &delivery, request)?.run(link, is_held);
    }
    Some(())
}

fn describe(id: &EntryId, home: &Home) -> Delivery {
    let Arguments { agent, event, answers } = Arguments::from_env();
    let mut delivery = Delivery::default();
    delivery.id = Some(id.to_string());
    delivery.at = Some(id.time().unix());
    if let Some(agent) = &agent {
        if let Some(caller) = origin::caller() {
            delivery.arguments = origin::arguments(&caller);
            delivery.has_terminal = echo_platform::reads_terminal(&caller);
            delivery.process = Some(origin::agent_process(caller.pid, Some(caller)));
        }
        delivery.variables = origin::variables(home, agent);
    } else {
        delivery.process = default_agent::process();
        delivery.attended = default_agent::attended();
    }
    delivery.agent = agent;
    delivery.event = event;
    delivery.tmux = panes::tmux(origin::variable);
    delivery.terminal = panes::terminal(origin::variable);
    delivery.can_wait = answers;
    delivery.acknowledges = answers;
    delivery
}
