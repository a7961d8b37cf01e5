//! Fuzzes the target that `FUZZ_TARGET` names. `fuzz/run` builds and runs this.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let mut targets = echo_daemon::fuzz::TARGETS.iter().chain(&echo_ctl::fuzz::TARGETS);
    targets.find(|(known, _)| *known == name).expect("FUZZ_TARGET names no target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
