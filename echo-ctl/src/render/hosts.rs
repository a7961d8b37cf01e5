//! The links to other machines.

use echo_common::Time;
use echo_proto::HostStatus;

use super::Line;
use super::style::{BAD, CAUTION, FAINT, GOOD, NAME, PLAIN};
use super::units::Clock;

const STATE_WIDTH: usize = "unreachable".len();
const TIMER_WIDTH: usize = 6;

pub(crate) fn table(hosts: &[HostStatus], clock: &Clock, width: Option<usize>) -> Vec<Line> {
    let name_width = hosts.iter().map(|host| host.name.len()).fold("HOST".len(), usize::max);
    let row = |[name, state, timer]: [Line; 3]| {
        Line::join(
            [name.pad(name_width), state.pad(STATE_WIDTH), timer.align_right(TIMER_WIDTH)],
            "  ",
        )
    };
    let mut lines = vec![row(["HOST", "STATE", "FOR"].map(|title| Line::new(FAINT, title)))];
    for host in hosts {
        let timer = Line::plain(clock.since(Time::from_unix(host.since)));
        let lead = row([Line::new(NAME, &host.name), state(host), timer]);
        match &host.error {
            Some(why) => {
                lines.extend(
                    Line::plain(why)
                        .wrap_beside(lead.then(PLAIN, "  "), width.unwrap_or(usize::MAX)),
                );
            }
            None => lines.push(lead),
        }
    }
    lines
}

fn state(host: &HostStatus) -> Line {
    match (host.connected, &host.error) {
        (true, _) => Line::new(GOOD, "connected"),
        (false, None) => Line::new(CAUTION, "connecting"),
        (false, Some(_)) => Line::new(BAD, "unreachable"),
    }
}

/// Empty if none is connected.
pub(crate) fn followed(hosts: &[HostStatus]) -> Line {
    let names = Vec::from_iter(hosts.iter().filter(|it| it.connected).map(|it| &*it.name));
    if names.is_empty() {
        Line::default()
    } else {
        Line::new(FAINT, format_args!("following {}", names.join(", ")))
    }
}

/// One line for each that is not connected.
pub(crate) fn problems(hosts: &[HostStatus], clock: &Clock) -> Vec<Line> {
    let problem = |HostStatus { name, since, error, .. }: &HostStatus| match error {
        Some(why) => {
            let since = clock.since(Time::from_unix(*since));
            Line::new(BAD, format_args!("{name} has been unreachable for {since}: {why}"))
        }
        None => Line::new(CAUTION, format_args!("Connecting to {name}…")),
    };
    hosts.iter().filter(|host| !host.connected).map(problem).collect()
}
