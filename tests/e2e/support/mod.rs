//! What every test needs: a sandbox, processes that die with it, and waiting with a deadline.

mod process;
mod sandbox;

use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

pub(crate) use process::{Finished, Running};
pub(crate) use sandbox::Sandbox;

/// Far longer than anything should take, so that only a fault reaches it.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// Waits until `probe` gives a value.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(began.elapsed() < DEADLINE, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until `condition` holds.
#[track_caller]
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// The string `field` of each event.
pub(crate) fn strings<'a>(events: &'a [Value], field: &str) -> Vec<&'a str> {
    events.iter().map(|event| event[field].as_str().unwrap_or_default()).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn assert_fails(done: &Finished, code: i32, says: &[&str]) {
    assert_eq!((done.code, done.stdout.as_str()), (Some(code), ""), "{done:#?}");
    assert_has(&done.stderr, says);
}
