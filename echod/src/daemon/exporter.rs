//! Keeps `echo-ctl export otlp` running, and shows its trouble in the status. The daemon itself
//! opens no connection.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use echo_common::config::Export;
use echo_common::host::link::one_line;
use echo_proto::Home;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::child::{self, Backoff, Group, STEADY};
use crate::engine::Engine;

const TOPIC: &str = "export";
/// After a failure, how long the next exporter must run without one for the warning to go.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(3);

/// Adds its task to `tasks`, unless the export is off.
pub(super) fn start(export: &Export, engine: &Arc<Engine>, home: &Home, tasks: &mut JoinSet<()>) {
    engine.set_warning(TOPIC, None);
    engine.set_exports_to(Some(server_of(&export.otlp)).filter(|_| !export.otlp.is_empty()));
    if !export.otlp.is_empty() {
        tasks.spawn(keep_running(export.clone(), Arc::clone(engine), home.clone()));
    }
}

/// Without what could be a secret: a password, a path or a query.
fn server_of(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default())
}

async fn keep_running(export: Export, engine: Arc<Engine>, home: Home) {
    let mut backoff = Backoff::default();
    for has_failed in iter::once(false).chain(iter::repeat(true)) {
        let began = Instant::now();
        let why = run(&export, &engine, &home, has_failed).await;
        let why = why.unwrap_or_else(|error| format!("cannot run echo-ctl beside echod: {error}"));
        warn(&engine, &why);
        backoff.wait(began.elapsed(), began.elapsed() > STEADY).await;
    }
}

/// Returns why it ended.
async fn run(
    export: &Export,
    engine: &Engine,
    home: &Home,
    has_failed: bool,
) -> io::Result<String> {
    let mut command = Command::new(child::ctl()?);
    command.args(["export", "otlp", "--supervised"]).env("ECHO_HOME", home.dir()).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group(command.spawn()?);
    let pipes = group.0.stdin.take().zip(group.0.stdout.take());
    // It exits when its input closes, and so never outlives us.
    let (mut stdin, stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    stdin.write_all(format!("{}\n", serde_json::to_string(export)?).as_bytes()).await?;

    let mut errors = Vec::new();
    let report_health = async {
        let mut lines = BufReader::new(stdout).lines();
        let mut line = lines.next_line().await;
        // It says that all is well before it has sent anything.
        if has_failed && line.as_ref().is_ok_and(|line| line.as_deref() == Some("")) {
            line = timeout(FIRST_REQUEST_TIME, lines.next_line()).await.unwrap_or(line);
        }
        while let Ok(Some(trouble)) = line {
            warn(engine, &trouble);
            line = lines.next_line().await;
        }
    };
    tokio::join!(report_health, child::read_errors(group.0.stderr.take(), &mut errors));
    let exit = group.0.wait().await?;
    let errors = String::from_utf8_lossy(&errors);
    let last_words = errors.lines().next_back().map(|it| it.trim_start_matches("echo-ctl: "));
    Ok(last_words.map_or_else(|| format!("the exporter ended with {exit}"), Into::into))
}

fn warn(engine: &Engine, trouble: &str) {
    let warning = format!("Cannot export traces: {}", one_line(trouble));
    engine.set_warning(TOPIC, Some(warning).filter(|_| !trouble.is_empty()));
}
