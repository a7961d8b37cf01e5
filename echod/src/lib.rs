//! `echod`: merges what agents report into one durable stream of events.
//!
//! An input comes in by the `server` or the `sources`, is cleaned by `intake` and understood by
//! one of the `adapters`. The `engine` runs it through the `tracker` and into the `journal`, where
//! readers find it by cursor. Other machines' events come in by `hosts`, ready made.
//!
//! This crate serves Echo's own binaries and promises nothing to others.

mod adapters;
mod alerts;
mod child;
mod daemon;
mod engine;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod hosts;
mod intake;
mod journal;
mod model;
mod reports;
mod server;
mod sources;
mod tracker;

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use nix::errno::Errno;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Read at start, before an upgrade can replace the file.
static BUILD: LazyLock<Option<String>> =
    LazyLock::new(|| echo_common::build_id(&std::env::current_exe().ok()?).ok());

pub fn main() -> ExitCode {
    daemon::main()
}

/// One task's panic is no reason to stop serving the rest.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a `gap` explains a panic.
const FAULT: &str = "because of a fault in Echo; see its log";

/// The caller must discard or restore whatever `job` may have left half-changed.
fn unless_it_panics<T>(job: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(job)).ok()
}

/// Such an error says nothing about the file, and trying again will help.
fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error().map(Errno::from_raw), Some(Errno::EMFILE | Errno::ENFILE))
}

/// The same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0xec40);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
