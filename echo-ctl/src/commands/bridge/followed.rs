//! The far end of a link: the daemon's events go out, and between them the answers to requests.
//!
//! Each request gets a connection of its own, so the daemon's guard sees this process ask.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result, bail};
use echo_common::host::link::{MAX_ANSWER_BYTES, TAG_PREFIX};
use echo_proto::wire::{self, Greeting, Refusal, Reply, Request};
use echo_proto::{Client, Error};
use serde::Deserialize;

use super::{Args, print, read_line};
use crate::commands::send;

/// Until either end has gone.
pub(super) fn serve(
    args: &Args,
    client: &Client,
    mut socket: UnixStream,
    first: &str,
) -> Result<()> {
    socket.write_all(first.as_bytes())?;
    let mut daemon = BufReader::with_capacity(64 << 10, socket);
    let mut line = String::new();
    daemon.read_line(&mut line).map_err(Error::from)?;
    let mut reply = serde_json::from_str(&line).map_err(|_| Error::Disconnected)?;
    let Reply::Hello(hello) = &mut reply else { return print(&reply) };
    hello.read_only = args.read_only;
    print(&reply)?;
    daemon.get_ref().set_read_timeout(None)?;

    let (end, ended) = mpsc::channel();
    let end_too = end.clone();
    thread::spawn(move || end.send(pass_lines_on(daemon)));
    let (args, client) = (Args { ..*args }, client.clone());
    thread::spawn(move || end_too.send(answer_requests(&args, &client)));
    ended.recv()?
}

/// Only whole lines, so that an answer can go between any two writes.
fn pass_lines_on(mut daemon: BufReader<UnixStream>) -> Result<()> {
    let mut lines = Vec::new();
    loop {
        daemon.read_until(b'\n', &mut lines).map_err(Error::from)?;
        if !lines.ends_with(b"\n") {
            bail!("echod has stopped");
        }
        let more = daemon.buffer().iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        lines.extend(&daemon.buffer()[..more]);
        daemon.consume(more);
        io::stdout().write_all(&lines)?;
        lines.clear();
    }
}

fn answer_requests(args: &Args, client: &Client) -> Result<()> {
    #[derive(Deserialize)]
    struct Tagged {
        tag: u64,
    }

    loop {
        let line = read_line()?;
        if line.is_empty() {
            return Ok(());
        }
        let Tagged { tag } = serde_json::from_slice(&line).context("a request has no tag")?;
        let greeting = serde_json::from_slice::<Greeting>(&line).map_err(|_| unknown_request());
        match greeting.and_then(|greeting| args.admit(greeting)) {
            Ok(Greeting { request, .. }) => {
                let client = client.clone();
                thread::Builder::new().spawn(move || answer(tag, &carry_out(&client, request)))?;
            }
            Err(refusal) => answer(tag, &Reply::Error(refusal))?,
        }
    }
}

pub(super) fn carry_out(client: &Client, request: Request) -> Reply {
    let reply = match request {
        Request::Send(prompt) => type_prompt(client, &prompt),
        Request::Show(_) | Request::Decide(_) | Request::Seen(_) => {
            client.request(request).map_err(Into::into)
        }
        _ => Ok(Reply::Error(unknown_request())),
    };
    reply.unwrap_or_else(|error| {
        let code = match error.downcast_ref() {
            Some(Error::Refused(refusal)) => &refusal.code,
            _ => "failed",
        };
        Reply::Error(Refusal::new(code, format!("{error:#}")))
    })
}

fn type_prompt(client: &Client, prompt: &wire::Prompt) -> Result<Reply> {
    let text = send::Prompt::new(&prompt.text)?;
    let mut sent = wire::Sent::default();
    sent.confirmed = send::send(client, &prompt.session, &text, prompt.append)?.is_confirmed;
    Ok(Reply::Sent(sent))
}

fn answer(tag: u64, reply: &Reply) -> Result<()> {
    let line = format!("{TAG_PREFIX}{tag},{}\n", &serde_json::to_string(reply)?[1..]);
    if line.len() > MAX_ANSWER_BYTES {
        let message = format!("it is over {} MiB; read it there", MAX_ANSWER_BYTES >> 20);
        return answer(tag, &Reply::Error(Refusal::new("too_large", message)));
    }
    Ok(io::stdout().write_all(line.as_bytes())?)
}

fn unknown_request() -> Refusal {
    Refusal::new("bad_request", "the bridge does not know this request; upgrade Echo there")
}
