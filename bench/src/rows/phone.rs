//! The phone, through a real ntfy server on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::options::Options;
use crate::payload;
use crate::process::Process;
use crate::report::{Line, Target, ms};
use crate::samples::Samples;
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::wait::{self, TIMEOUT};

const BLOCKS: usize = 100;
const TOPIC: &str = "bench";
const PUSH: &str = "A block at the ntfy server, past `after`";

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let Some(ntfy) = &options.ntfy else {
        return Ok(vec![Line::unmeasured(PUSH, "skipped: no `--ntfy`")]);
    };
    let mut lines = Vec::new();
    // With no delay, the time to notice the block counts too.
    for after in [Duration::ZERO, Duration::from_millis(200)] {
        let [pushes, taps, publishes] = run(options, ntfy, after)?;
        let line = |measure: String, times: &Samples, limit| Line {
            measure: format!("{measure}, worst of {}", times.0.len()),
            figure: format!("{} (median {})", ms(times.percentile(100)), ms(times.median())),
            reference: format!("a bare publish: {}", ms(publishes.median())),
            target: Target::at_most(limit, " ms", times.percentile(100).as_secs_f64() * 1e3),
        };
        lines.push(line(format!("{PUSH} of {} ms", after.as_millis()), &pushes, 100.0));
        lines.extend(
            (!after.is_zero()).then(|| line("A tap, until the agent has it".into(), &taps, 300.0)),
        );
    }
    Ok(lines)
}

/// For each block: from its hook's spawn to its push, less `after`; from the tap to the hook's exit;
/// and how long the server takes over a message that Echo has no part in.
fn run(options: &Options, ntfy: &Path, after: Duration) -> Result<[Samples; 3]> {
    let sandbox = Sandbox::new()?;
    let (_server, address) = serve(ntfy, &sandbox)?;
    fs::create_dir_all(sandbox.echo().dir())?;
    let config = format!(
        "[phone]\nurl = 'http://{address}/{TOPIC}'\nafter = '{}ms'\nanswers = true",
        after.as_millis()
    );
    fs::write(sandbox.echo().config(), config)?;
    let _daemon = Daemon::start(options, &sandbox)?;
    wait::until("the phone's state", || {
        Ok(sandbox.echo().dir().join("phone/pushes.json").exists())
    })?;

    let hook = options.program("echo-hook")?;
    let session = Session::new(&sandbox)?;
    let mut phone = request(address, &format!("GET /{TOPIC}/json"), "")?.lines();
    let mut next_message =
        || -> Result<Value> { Ok(serde_json::from_str(&phone.next().context("ntfy hung up")??)?) };
    next_message()?;
    let [mut pushes, mut taps, mut publishes] = <[Samples; 3]>::default();
    for _ in 0..options.scaled(BLOCKS) {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": payload::uuid()}});
        let (printed, tapped_at) = std::thread::scope(|scope| -> Result<_> {
            let began = Instant::now();
            let asking = scope.spawn(|| session.ask(&hook, call.clone()));
            let push = next_message()?;
            pushes.0.push(began.elapsed().checked_sub(after).context("a push came early")?);
            let token = push["actions"][0]["body"].as_str().context("a push has no button")?;
            let tapped_at = Instant::now();
            request(address, &format!("POST /{TOPIC}-replies"), token)?;
            Ok((asking.join().ok().context("the hook was lost")??, tapped_at))
        })?;
        taps.0.push(tapped_at.elapsed());
        ensure!(printed.contains("allow"), "the hook printed no approval");
        ensure!(next_message()?["actions"].is_null(), "no outcome was shown");
        session.send(&hook, "PostToolUse", call)?;

        let began = Instant::now();
        request(address, &format!("POST /{TOPIC}"), "Hello")?;
        next_message()?;
        publishes.0.push(began.elapsed());
    }
    Ok([pushes, taps, publishes])
}

fn serve(ntfy: &Path, sandbox: &Sandbox) -> Result<(Process, SocketAddr)> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let config = format!(
        "listen-http: {address}\ncache-file: cache.db\nvisitor-request-limit-burst: 1000000"
    );
    fs::write(sandbox.project().join("server.yml"), config)?;
    let mut command = sandbox.command(ntfy);
    let mut server =
        Process::spawn(command.args(["serve", "--config", "server.yml"]).stderr(Stdio::null()))?;
    server.wait_until_ready("ntfy", || TcpStream::connect(address).is_ok())?;
    Ok((server, address))
}

/// Returns the body of the answer. HTTP/1.0 has no chunks, so that is plain lines.
fn request(address: SocketAddr, line: &str, body: &str) -> Result<BufReader<TcpStream>> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(
        format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?;
    let mut answer = BufReader::new(stream);
    let head = (&mut answer).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(head);
    ensure!(head.first().is_some_and(|status| status.contains(" 200 ")), "ntfy answered {head:?}");
    Ok(answer)
}
