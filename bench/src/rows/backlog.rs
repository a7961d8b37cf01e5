//! How late a new block is while the daemon works off another session's backlog.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use echo_proto::{Client, EventType, Filter};
use jiff::Timestamp;
use serde_json::json;

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload::{self, KB, MB};
use crate::report::{Line, Target, grouped, ms};
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::{process, wait};

const TRANSCRIPT_BYTES: usize = 500 * MB;
const SPOOLED_HOOKS: usize = 60_000;
const BLOCKS: usize = 10;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let bytes = options.scaled(TRANSCRIPT_BYTES);
    let hooks = options.scaled(SPOOLED_HOOKS);
    let at_rest = latest_block(options, |_, _| Ok(()))?.0;
    let hook = options.program("echo-hook")?;
    let behind_transcript = latest_block(options, |sandbox, busy| {
        let path = sandbox.transcripts().join(format!("{}.jsonl", busy.id));
        let mut file = BufWriter::new(File::create(path)?);
        let mut written = 0;
        while written < bytes {
            let line = payload::transcript_line(&busy.id, Timestamp::now());
            file.write_all(line.as_bytes())?;
            written += line.len();
        }
        file.into_inner()?.sync_all()?;
        busy.report(&hook, KB).map(drop)
    })?;
    let behind_spool = latest_block(options, |_, busy| {
        (0..hooks).try_for_each(|_| busy.report(&hook, KB).map(drop))
    })?;

    let line = |backlog: String, (late, was_behind): (Duration, bool)| {
        ensure!(was_behind || options.is_trial(), "{backlog} were done before the last block");
        Ok(Line {
            measure: format!("A new block behind {backlog}, worst of {BLOCKS}"),
            figure: ms(late),
            reference: format!("no backlog: {}", ms(at_rest)),
            target: Target::at_most(200.0, " ms", late.as_secs_f64() * 1e3),
        })
    };
    Ok(vec![
        line(format!("{} MB of transcript", bytes / MB), behind_transcript)?,
        line(format!("{} spooled hooks", grouped(hooks)), behind_spool)?,
    ])
}

/// From the start of a hook to its block's arrival at a reader, from the daemon's first answer on.
/// Also returns whether the backlog outlasted the blocks.
fn latest_block(
    options: &Options,
    leave_backlog: impl FnOnce(&Sandbox, &mut Session) -> Result<()>,
) -> Result<(Duration, bool)> {
    let sandbox = Sandbox::new()?;
    Daemon::start(options, &sandbox)?.process.terminate()?;
    let mut busy = Session::new(&sandbox)?;
    leave_backlog(&sandbox, &mut busy)?;
    let daemon = Daemon::start(options, &sandbox)?;

    let filter = Filter::new().types([EventType::AgentBlocked]);
    let mut blocks = Client::new(sandbox.echo()).timeout(wait::TIMEOUT).subscribe(filter)?;
    let mut latest = Duration::ZERO;
    for _ in 0..BLOCKS {
        let id = payload::uuid();
        let request =
            json!({"session_id": id, "hook_event_name": "PermissionRequest", "tool_name": "Bash"});
        let began = Instant::now();
        process::run(
            sandbox.command(options.program("echo-hook")?),
            request.to_string().as_bytes(),
        )?;
        let block = blocks.next().transpose()?;
        latest = latest.max(began.elapsed());
        ensure!(block.is_some_and(|block| block.session_id == Some(id)), "a block is missing");
    }
    Ok((latest, daemon.status()?.daemon.spooled > 0))
}
