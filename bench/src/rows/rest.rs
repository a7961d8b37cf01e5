//! What the daemon costs once a session has come and gone.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::client::set_up_every_agent;
use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::KB;
use crate::process::Process;
use crate::reference::fastapi::FastApi;
use crate::report::{Line, Target};
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait;

const CALLS: usize = 100;
const WINDOW_SECONDS: usize = 10;
/// The last session's timers have run out once the daemon has not woken for this long.
const QUIET_PERIOD: Duration = Duration::from_secs(3);
const MAX_SETTLING: usize = 4;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let sandbox = Sandbox::new()?;
    let hook = options.program("echo-hook")?;
    set_up_every_agent(options, &sandbox)?;
    let daemon = Daemon::start(options, &sandbox)?;
    let server = FastApi::start(options, &sandbox)?;
    let mut ours = Session::new(&sandbox)?;
    let mut theirs = Session::new(&sandbox)?;
    for _ in 0..options.scaled(CALLS) {
        ours.report(&hook, KB)?;
        theirs.report_with(server.hook(&sandbox), KB)?;
    }
    daemon.confirm(&ours)?;
    server.confirm(theirs.calls)?;
    drop((ours, theirs));
    wait::until("the session to end", || Ok(daemon.status()?.sessions.is_empty()))?;

    // A daemon that never settles is measured all the same.
    let both = [&daemon.process, &server.process];
    for _ in 0..MAX_SETTLING {
        if wakeups(both, QUIET_PERIOD)?[0] == 0 {
            break;
        }
    }
    let seconds = options.scaled(WINDOW_SECONDS) as u64;
    let [echo, usual] = wakeups(both, Duration::from_secs(seconds))?;
    let resident = daemon.process.resident_mb()?;
    Ok(vec![
        Line {
            measure: "Daemon at rest with five agents set up, resident".into(),
            figure: format!("{resident:.1} MB"),
            reference: format!("FastAPI: {:.1} MB", server.process.resident_mb()?),
            target: Target::at_most(12.0, " MB", resident),
        },
        Line {
            measure: format!("Daemon at rest, wakeups in {seconds} s"),
            figure: echo.to_string(),
            reference: format!("FastAPI: {usual}"),
            target: Some(Target { wording: "0".into(), is_met: echo == 0 }),
        },
    ])
}

/// Those of each process, over the same stretch of time.
fn wakeups([first, second]: [&Process; 2], window: Duration) -> Result<[u64; 2]> {
    let before = [first.context_switches()?, second.context_switches()?];
    thread::sleep(window);
    Ok([first.context_switches()?.since(&before[0]), second.context_switches()?.since(&before[1])])
}
