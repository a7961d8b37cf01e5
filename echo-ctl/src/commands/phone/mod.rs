//! `echo-ctl phone`: pushes to a phone through ntfy, and takes its answers.
//!
//! `setup` is the one command for people. The daemon runs the rest as a child, whose `relay` reads
//! the status and the journal. What could be on the phone is a `subject`. The `plan` compares those
//! with the `state`, which has what is there. `compose` words the next step, and `send` takes it.
//! The `replies` that buttons publish are checked in `taps`.

mod compose;
mod failure;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzz;
mod message;
mod news;
mod ntfy;
mod plan;
mod relay;
mod replies;
mod request;
mod retry;
mod send;
mod setup;
mod state;
mod subject;
mod taps;

use std::thread;

use anyhow::Result;
use echo_proto::Home;
use sha2::{Digest, Sha256};

pub(crate) use self::setup::send_test;
use crate::supervised;

/// Be told on your phone, and answer from there, through ntfy
#[derive(Debug, clap::Subcommand)]
#[command(after_help = setup::EXAMPLES)]
pub(crate) enum Command {
    Setup(setup::Args),
    /// For echod: take the settings from stdin, report on stdout, and exit when stdin closes
    #[command(hide = true)]
    Supervised,
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        let home = Home::from_env()?;
        match self {
            Self::Setup(args) => args.run(&home),
            Self::Supervised => {
                let settings = supervised::settings()?;
                thread::spawn(supervised::exit_when_stdin_closes);
                relay::run(settings, home)
            }
        }
    }
}

/// 128 bits that nobody can guess, in hexadecimal.
fn random_secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// 128 bits that stand for these texts, and from which they cannot be found.
fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let add =
        |hash: Sha256, text: &str| hash.chain_update(text.len().to_be_bytes()).chain_update(text);
    hex::encode(&texts.into_iter().fold(Sha256::new(), add).finalize()[..16])
}
