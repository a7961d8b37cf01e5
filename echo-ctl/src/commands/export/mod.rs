//! `echo-ctl export`.
//!
//! `reader` follows the journal, `traces` turns its events into spans, `requests` packs those,
//! and `backend` sends them. `exporter` runs the four, and saves its `state` once spans are accepted.

mod backend;
mod exporter;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzz;
mod reader;
mod requests;
mod settings;
mod state;
mod traces;

use std::io::{self, IsTerminal};
use std::{env, thread};

use anyhow::Result;
use echo_common::config::Config;
use echo_proto::{Client, Home};

use self::backend::Backend;
use self::exporter::Exporter;
use self::settings::{Settings, Variables};
use crate::render::note;
use crate::render::units::counted;
use crate::supervised::{self, Health, exit_when_stdin_closes};

const EXAMPLES: &str = "\
Examples:
  echo-ctl export otlp --endpoint http://collector:4318
  OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 echo-ctl export otlp --no-follow";

/// Send traces to an OpenTelemetry back end
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    protocol: Protocol,
}

#[derive(Debug, clap::Subcommand)]
enum Protocol {
    Otlp(Otlp),
}

/// Send a trace for each turn, as OTLP over HTTP
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
struct Otlp {
    /// The back end's address [default: from the OTEL_* variables, or else config.toml]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Send prompts, commands and output too
    #[arg(long)]
    content: bool,
    /// Exit after the stored events
    #[arg(long)]
    no_follow: bool,
    /// For echod: take the configuration from stdin, report on stdout, and exit when stdin closes
    #[arg(long, hide = true)]
    supervised: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let Protocol::Otlp(otlp) = self.protocol;
        otlp.run()
    }
}

impl Otlp {
    fn run(self) -> Result<()> {
        let home = Home::from_env()?;
        let config = match self.supervised {
            true => supervised::settings()?,
            false => Config::load(&home.config())?.export,
        };
        let mut health = Health::new(self.supervised);
        let variables = Variables::from_iter(env::vars_os());
        if variables.is_disabled() {
            health.trouble("OTEL_SDK_DISABLED is true, so nothing is exported; unset it to export");
            // Were we to exit, the daemon would only start us again.
            if self.supervised {
                exit_when_stdin_closes();
            }
            return Ok(());
        }
        if self.supervised {
            thread::spawn(exit_when_stdin_closes);
        }

        let Settings { connection, resource } = match self.supervised {
            true => Settings::for_daemon(&config, variables)?,
            false => Settings::new(self.endpoint.as_deref(), &config, &variables)?,
        };
        let file = state::lock(&home, &connection.endpoint)?;
        let follows = !self.no_follow;
        let (state, updates) = reader::start(&Client::new(home), state::load(&file)?, follows)?;
        let backend = Backend::new(connection, follows);
        let content = self.content || config.content;
        let spans = Exporter { backend, resource, content, health, file, state }.run(&updates)?;
        if io::stderr().is_terminal() {
            note(format_args!("sent {}", counted(spans, "new span")));
        }
        Ok(())
    }
}
