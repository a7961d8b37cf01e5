//! `echo-ctl bridge`.

mod followed;

use std::env;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use anyhow::{Result, ensure};
use echo_proto::wire::{Greeting, MAX_GREETING_BYTES, Refusal, Reply, Request};
use echo_proto::{Client, Via};

const EXAMPLES: &str = r#"Examples:
  echo '{"echo":1,"request":"status"}' | ssh build echo-ctl bridge

`echo-ctl host add` on another machine has its daemon run this. For a key that may only watch, put
this in front of it in ~/.ssh/authorized_keys:
  restrict,command="echo-ctl bridge --read-only""#;

/// Serve a machine that follows this one, on stdin and stdout
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Give only what is stored: refuse show, approve, deny, answer, send and every other change
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        // sshd runs a key's own command in the place of the one that was asked for.
        ensure!(
            !env::var("SSH_ORIGINAL_COMMAND").is_ok_and(|asked| asked.contains(" jump --attach ")),
            "this SSH key may only run the bridge, so it cannot jump; use a terminal on that machine"
        );
        ensure!(
            !io::stdin().is_terminal(),
            "the bridge is for programs, and needs a pipe in place of a terminal; see `echo-ctl host add --help`"
        );
        let client = Client::from_env()?;
        let socket = client.connect()?;
        let line = read_line()?;
        ensure!(
            !line.is_empty(),
            "the bridge got no input; its command must pass that on: give docker or kubectl -i, and ssh no -n"
        );
        let greeting = serde_json::from_slice::<Greeting>(&line).ok();
        let greeting = match greeting.map(|greeting| self.admit(greeting)) {
            Some(Ok(greeting)) => greeting,
            Some(Err(refusal)) => return print(&Reply::Error(refusal)),
            None if self.read_only => return print(&Reply::Error(read_only())),
            // An agent's message, or a request of a later release.
            None => return pass_through(socket, &line, true),
        };
        let line = serde_json::to_string(&greeting)? + "\n";
        match greeting.request {
            Request::Follow(_) => followed::serve(&self, &client, socket, &line),
            Request::Send(_) => print(&followed::carry_out(&client, greeting.request)),
            _ => pass_through(socket, line.as_bytes(), !self.read_only),
        }
    }

    /// The greeting as it may go on to the daemon.
    fn admit(&self, mut greeting: Greeting) -> Result<Greeting, Refusal> {
        use Request::*;
        match &mut greeting.request {
            Status(_) | Subscribe(_) | Follow(_) | Recap(_) | Stats(_) => {}
            _ if self.read_only => return Err(read_only()),
            Decide(verdict) => verdict.via = Some(Via::Host),
            _ => {}
        }
        Ok(greeting)
    }
}

fn read_only() -> Refusal {
    Refusal::new("read_only", "the bridge is read-only; use a terminal on that machine")
}

/// With its newline. It is empty at the end, and cut if it is too long for a greeting.
fn read_line() -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    io::stdin().lock().take(MAX_GREETING_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn print(reply: &Reply) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(reply)?)?)
}

/// Until the daemon closes the connection.
fn pass_through(mut socket: UnixStream, first: &[u8], takes_more: bool) -> Result<()> {
    socket.set_read_timeout(None)?;
    socket.write_all(first)?;
    if takes_more {
        let mut socket = socket.try_clone()?;
        socket.set_write_timeout(None)?;
        thread::spawn(move || {
            let _ = copy(&mut io::stdin(), &mut socket);
            socket.shutdown(Shutdown::Write)
        });
    }
    Ok(copy(&mut socket, &mut io::stdout())?)
}

/// Not `io::copy`, which splices on Linux, and holds the pipe's lock while it waits for the socket.
fn copy(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            // The daemon has closed it with some of our input unread.
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(()),
            read => to.write_all(&buffer[..read?]).and_then(|()| to.flush())?,
        }
    }
}
