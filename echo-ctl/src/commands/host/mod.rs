//! `echo-ctl host`.

mod check;
mod entries;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use echo_common::config::Config;
use echo_common::host::link::SILENCE;
use echo_common::host::{self, Host};
use echo_proto::wire::Hello;
use echo_proto::{Client, Error, Home, HostStatus, Status};

use crate::process::poll;
use crate::queries;
use crate::render::units::{Clock, counted};
use crate::render::{ColorFlag, Line, Output, hosts, say};
use crate::setup::{edit_config, shown};

/// How long the daemon may take to read the configuration again.
const RELOAD_TIME: Duration = Duration::from_secs(5);

/// Follow the agents on other machines and in containers
#[derive(Debug, clap::Subcommand)]
#[command(after_help = "\
Examples:
  echo-ctl host add build
  echo-ctl host list")]
pub(crate) enum Command {
    /// Check the link to a machine, and follow it from now on
    #[command(after_help = "\
Examples:
  echo-ctl host add build
  echo-ctl host add lab -- ssh -p 2222 me@lab.example .cargo/bin/echo-ctl bridge
  echo-ctl host add web -- docker exec -i web echo-ctl bridge

Echo must be running there. Adding a name again changes its command.")]
    Add(Add),
    /// Stop following a machine. Its stored events stay
    #[command(after_help = "Examples:\n  echo-ctl host remove build")]
    Remove {
        /// As `echo-ctl host list` shows it
        name: String,
    },
    /// Show each host, and whether it is connected or why not
    #[command(after_help = "Examples:\n  echo-ctl host list\n  echo-ctl host list --json")]
    List(List),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Add {
    /// What to call it: its sessions are shown as NAME:LABEL
    #[arg(value_parser = host::parse_name)]
    name: String,
    /// Any command that gives a pipe to its bridge [default: ssh NAME echo-ctl bridge]
    #[arg(last = true)]
    command: Vec<String>,
    /// Save it unchecked, for a machine that is off now
    #[arg(long)]
    force: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct List {
    /// Print one JSON object for each host
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    color: ColorFlag,
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        let home = Home::from_env()?;
        match self {
            Self::Add(add) => add.run(&home),
            Self::Remove { name } => remove(&name, &home),
            Self::List(list) => list.run(&home),
        }
    }
}

impl Add {
    fn run(mut self, home: &Home) -> Result<()> {
        // The daemon runs it from another folder.
        if let Some(program) = self.command.first_mut().filter(|program| program.contains('/')) {
            *program = std::path::absolute(&*program)?.to_string_lossy().into();
        }
        let known = Config::load(&home.config())?.hosts.into_iter().find(|it| it.name == self.name);
        // A command that may work is not replaced by the default unchecked.
        let known = known.filter(|_| self.force && self.command.is_empty());
        let host = known.unwrap_or_else(|| Host::new(self.name, self.command));
        let name = &host.name;
        let client = Client::new(home.clone());
        // The daemon would run any command for an agent, `echo-ctl approve` included.
        queries::check_caller(&client)?;
        let check = || refuse_second_name(name, check::check(&host)?, &client);
        let hello = (!self.force).then(check).transpose();
        let hello =
            hello.map_err(|why| anyhow!("cannot follow {name}, so it is not saved: {why}"))?;

        let before = link_to(name, &client);
        let has_changed = edit_config(home, |text| entries::with(text, &host))?;
        let saved = format!("{name} is saved in {}", shown(&home.config()));
        match (&hello, &before) {
            (_, Err(Error::NotRunning(_))) => {
                say(format_args!("{saved}. `echo-ctl start` follows it."))
            }
            (None, _) => say(format_args!("{saved}. `echo-ctl host list` shows when it connects.")),
            (Some(hello), _) => {
                let outdated = before.ok().flatten().filter(|it| has_changed || it.error.is_some());
                await_link(name, &client, outdated).map_err(|why| anyhow!("{saved}, but {why}"))?;
                report(name, hello, client.status()?);
            }
        }
        Ok(())
    }
}

/// Its events would be stored twice, and counted so in `stats` even after one name is removed.
fn refuse_second_name(name: &str, hello: Hello, client: &Client) -> Result<Hello, String> {
    let hosts = client.status().map(|status| status.hosts).unwrap_or_default();
    let mut same = hosts.iter().filter(|it| it.instance.is_some() && it.instance == hello.instance);
    match same.find(|it| it.name != name) {
        Some(HostStatus { name: other, .. }) => Err(format!(
            "it is the same machine as {other}; use that name, or run `echo-ctl host remove {other}` first"
        )),
        None => Ok(hello),
    }
}

fn report(name: &str, hello: &Hello, Status { sessions, .. }: Status) {
    let count = sessions.iter().filter(|it| it.host.as_deref() == Some(name)).count();
    let live = if count > 0 {
        format!(", with {}", counted(count as u64, "live session"))
    } else {
        String::new()
    };
    let read_only = if hello.read_only { " Its bridge is read-only." } else { "" };
    say(format_args!("Following {name}{live}.{read_only}"));
}

/// The daemon's environment is not ours, so a link that works from here may still fail there.
fn await_link(name: &str, client: &Client, outdated: Option<HostStatus>) -> Result<(), String> {
    // An entry that has changed, or whose link had failed, gets a new one.
    let is_new = |link: &HostStatus| outdated.as_ref().is_none_or(|old| old.since != link.since);
    let outcome = poll(RELOAD_TIME + SILENCE, || {
        let link = link_to(name, client).ok()??;
        (is_new(&link) && (link.connected || link.error.is_some())).then_some(link.error)
    });
    match outcome {
        Some(None) => Ok(()),
        Some(Some(why)) => Err(format!("echod cannot follow it: {why}")),
        None => Err("echod has not connected to it; run `echo-ctl restart`".into()),
    }
}

fn link_to(name: &str, client: &Client) -> Result<Option<HostStatus>, Error> {
    Ok(client.status()?.hosts.into_iter().find(|link| link.name == name))
}

fn remove(name: &str, home: &Home) -> Result<()> {
    edit_config(home, |text| entries::without(text, name))?;
    let client = Client::new(home.clone());
    let is_gone = || !matches!(link_to(name, &client), Ok(Some(_)));
    let gone = poll(RELOAD_TIME, || is_gone().then_some(()));
    ensure!(
        gone.is_some(),
        "{name} is removed, but echod still follows it; run `echo-ctl restart`"
    );
    say(format_args!("No longer following {name}. Its stored events stay."));
    Ok(())
}

impl List {
    fn run(self, home: &Home) -> Result<()> {
        let links = Client::new(home.clone()).status()?.hosts;
        let output = Output::new(self.color);
        if self.json {
            let lines: Result<Vec<_>, _> = links.iter().map(serde_json::to_string).collect();
            return Ok(output.print(lines?.into_iter().map(Line::plain))?);
        }
        if links.is_empty() {
            return Ok(
                output.print([Line::plain("No hosts. `echo-ctl host add NAME` follows one.")])?
            );
        }
        Ok(output.print(hosts::table(&links, &Clock::system(), output.width()))?)
    }
}

#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(config: &str) {
    let _ = entries::with(config, &Host::new("build".into(), vec!["pipe".into()]));
    let _ = entries::without(config, "build");
}
