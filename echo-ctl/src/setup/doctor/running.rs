//! Checks on the running daemon, and on the way to it and from it.

use std::time::Duration;

use echo_common::spool::Spool;
use echo_proto::wire::{Channel, ChannelState, Reply, Request};
use echo_proto::{Client, Error, Home, HostStatus, Status};

use super::finding::{Check, Finding};
use super::hooks::{DELIVERY_TIMEOUT, Diagnosed};
use crate::process::poll;
use crate::setup::daemon::{self, Running};
use crate::setup::paths::{self, shown};
use crate::setup::service::Service;

pub(super) fn check(home: &Home, agents: &[Diagnosed], findings: &mut Vec<Finding>) {
    let running = Running::ask(home);
    findings.push(version(home, &running));
    let is_up = running.is_ok();
    let warnings = running.into_iter().flat_map(|running| running.0.warnings);
    findings.extend(warnings.map(|warning| {
        Check("daemon").fail(warning, "remove that cause; the daemon then recovers by itself")
    }));
    // With no daemon or no copy, a probe would only wait in the spool or go nowhere.
    let can_probe = is_up && paths::is_program(&home.hook());
    findings.extend(agents.iter().map(|agent| agent.round_trip(home, can_probe)));
    findings.extend([spool(home, is_up), service(home)]);
    findings.extend(
        is_up.then(|| Client::new(home.clone()).status()).iter().flatten().flat_map(outside),
    );
    if is_up
        && let Ok(Reply::Channels(found)) =
            Client::new(home.clone()).request(Request::AlertChannels)
    {
        findings.extend(found.channels.into_iter().map(channel));
    }
}

fn version(home: &Home, running: &Result<Running, Error>) -> Finding {
    let check = Check("daemon");
    match running {
        Ok(running) if running.is_current() => check.ok(format_args!("{running} is running")),
        Ok(running) => check.fail(
            format_args!("{running} is running, and is not the one that is installed"),
            "run `echo-ctl restart`",
        ),
        Err(Error::NotRunning(_)) if !daemon::is_alive(home).unwrap_or(false) => {
            check.fail("echod is not running", "run `echo-ctl start`")
        }
        Err(Error::Io(error)) => {
            check.fail(format_args!("cannot talk to echod: {error}"), "run `echo-ctl restart`")
        }
        Err(_) => check.fail("echod is there but gives no answer", "run `echo-ctl restart`"),
    }
}

fn spool(home: &Home, is_up: bool) -> Finding {
    let check = Check("spool");
    let spool = Spool::of(home);
    let timeout = if is_up { DELIVERY_TIMEOUT } else { Duration::ZERO };
    if poll(timeout, || (spool.count() == 0).then_some(())).is_some() {
        return check.ok("no hook waits for the daemon");
    }
    let message = format!("hooks waiting in {}: {}", shown(spool.dir()), spool.count());
    if is_up {
        check.fail(message, "if that number does not fall, run `echo-ctl restart`")
    } else {
        check.fail(message, "run `echo-ctl start`, which stores them")
    }
}

fn service(home: &Home) -> Finding {
    let check = Check("service");
    match Service::installed(home).map(|service| service.check()) {
        None => check.info("not installed; `echo-ctl service install` starts echod at each login"),
        Some(Ok(())) => check.ok("enabled and running"),
        Some(Err((fault, fix))) => check.fail(fault, fix),
    }
}

/// A failing exporter or phone is among the daemon's warnings.
fn outside(status: &Status) -> Vec<Finding> {
    let link = |HostStatus { name, connected, error, .. }: &HostStatus| match error {
        Some(why) => Check("host").fail(
            format_args!("{name}: {why}"),
            format_args!("mend that, and echod reconnects; or run `echo-ctl host remove {name}`"),
        ),
        None if *connected => Check("host").ok(format_args!("{name} is connected")),
        None => Check("host").info(format_args!("connecting to {name}")),
    };
    let exports = status.daemon.exports_to.iter();
    let exports = exports.map(|to| Check("export").info(format_args!("traces go to {to}")));
    let pushes = status.daemon.pushes_to.iter();
    let pushes = pushes.map(|to| Check("phone").info(format_args!("pushes go to {to}")));
    status.hosts.iter().map(link).chain(pushes).chain(exports).collect()
}

fn channel(Channel { name, state, detail, .. }: Channel) -> Finding {
    let check = Check("alerts");
    let message = format!("{name}: {detail}");
    match state {
        ChannelState::Ok => check.ok(message),
        ChannelState::Failed => check.fail(
            message,
            "mend it or switch it off in config.toml, then run `echo-ctl alert-test`",
        ),
        _ => check.info(message),
    }
}
