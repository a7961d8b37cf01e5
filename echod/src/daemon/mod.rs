//! From the command line to a running daemon: its folder, its lock, its log, and detaching.

mod alerts;
mod config_links;
mod detach;
mod home_watch;
mod lock;
mod log;
mod outside;
mod reload;
pub(crate) mod runtimes;
mod serve;
mod supervisor;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::Parser;
use echo_platform::FileId;
use echo_proto::Home;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::{Mode, umask};

use self::serve::Settings;

/// The Echo daemon: merges what coding agents report into one durable stream of events.
///
/// It keeps its files in $ECHO_HOME, by default ~/.echo-copilot, and reads each agent's own
/// where that agent keeps them. `echo-ctl start` runs it for you.
#[derive(Debug, Parser)]
#[command(name = "echod", version)]
struct Args {
    /// Detach, and log to echod.log. Returns once the daemon serves
    #[arg(long)]
    daemon: bool,
    /// The exit status for a mistake in config.toml, which a service manager should not retry
    #[arg(long, value_name = "STATUS", default_value_t = 1)]
    config_error_status: u8,
    /// For `echo-ctl alert-test`: show a test alert in this tmux server, and print the result as JSON
    #[arg(long, value_name = "SOCKET", hide = true, exclusive = true)]
    test_tmux: Option<String>,
    /// For `echo-ctl uninstall`: withdraw the alerts that a stopped daemon left up
    #[arg(long, hide = true, exclusive = true)]
    withdraw_alerts: bool,
}

pub(crate) fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = if let Some(socket) = &args.test_tmux {
        alerts::print_tmux_test(socket).map_err(|error| (error, 1))
    } else if args.withdraw_alerts {
        alerts::withdraw().map_err(|error| (error, 1))
    } else {
        match load_settings() {
            Ok((home, settings)) => launch(&args, &home, &settings).map_err(|error| (error, 1)),
            Err(error) => Err((error, args.config_error_status)),
        }
    };
    let Err((error, status)) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "echod: {error:#}");
    status.into()
}

fn load_settings() -> Result<(Home, Settings)> {
    let home = Home::from_env()?;
    Ok((home.clone(), Settings::load(home)?))
}

fn launch(args: &Args, home: &Home, settings: &Settings) -> Result<()> {
    LazyLock::force(&crate::BUILD);
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    // Past a file size limit, a write should fail as on a full disk rather than kill us.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    if !args.daemon {
        // launchd points our stderr at the log, and would let it grow for ever.
        if FileId::of_stderr().is_ok_and(|stderr| stderr.is_at(&home.log())) {
            log::to_file(home.log());
        } else {
            log::to_stderr();
        }
        return serve::run(settings, || drop(sd_notify::notify(&[sd_notify::NotifyState::Ready])));
    }
    let Some(parent) = detach::fork()? else { return Ok(()) };
    log::to_file(home.log());
    serve::run(settings, || parent.release()).inspect_err(|error| {
        tracing::error!("{error:#}");
        parent.fail(error);
    })
}
