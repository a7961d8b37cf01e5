//! The usual design: a bash and curl hook that posts to a FastAPI server.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::options::{Options, in_repository};
use crate::process::Process;
use crate::sandbox::Sandbox;
use crate::subscriber::Subscriber;
use crate::wait::TIMEOUT;

pub(crate) struct FastApi {
    pub(crate) process: Process,
    address: SocketAddr,
}

impl FastApi {
    pub(crate) fn start(options: &Options, sandbox: &Sandbox) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut command = sandbox.command(options.python()?);
        command.arg(in_repository("bench/reference/server.py")).arg(address.port().to_string());
        let mut process = Process::spawn(&mut command)?;
        process.wait_until_ready("FastAPI", || TcpStream::connect(address).is_ok())?;
        Ok(Self { process, address })
    }

    pub(crate) fn hook(&self, sandbox: &Sandbox) -> Command {
        let mut command = sandbox.command(in_repository("bench/reference/hook"));
        command.arg(self.address.port().to_string());
        command
    }

    pub(crate) fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        Ok(stream)
    }

    pub(crate) fn subscribe(&self) -> Result<Subscriber<TcpStream>> {
        let mut stream = self.connect()?;
        stream.write_all(b"GET /events HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
        let mut subscriber = Subscriber::new(stream);
        subscriber.receive(": subscribed")?;
        Ok(subscriber)
    }

    /// Fails unless it has parsed `sent` events.
    pub(crate) fn confirm(&self, sent: usize) -> Result<()> {
        let mut stream = self.connect()?;
        let mut response = String::new();
        stream.write_all(b"GET /received HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut response)?;
        let received: usize = response.lines().last().context("FastAPI hung up")?.parse()?;
        ensure!(received == sent, "FastAPI received {received} of {sent} events");
        Ok(())
    }
}

/// The request that publishes `event`, ready for a single write.
pub(crate) fn post(event: &str) -> String {
    let headers = "Host: localhost\r\nContent-Type: application/json";
    format!("POST /events HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{event}", event.len())
}
