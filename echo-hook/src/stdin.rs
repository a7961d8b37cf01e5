//! Reading the payload in bounded time and memory, even from a writer that never closes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use echo_proto::wire::MAX_INPUT_BYTES;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use serde::de::IgnoredAny;

use crate::wait;

/// After this much silence, a payload that is whole goes on its way.
const PAUSE: Duration = Duration::from_millis(20);
/// After this much, so does one that is not: the spool could not save what has not arrived.
const STALL: Duration = Duration::from_millis(800);
/// Cuts off a writer that trickles. Stretched by [`TIME_PER_MIB`].
const TOTAL: Duration = Duration::from_millis(1400);
const TIME_PER_MIB: Duration = Duration::from_millis(200);

const FIRST_READ_BYTES: usize = 4 << 10;
const LARGEST_READ_BYTES: usize = 256 << 10;

/// Everything on standard input, or `None` as soon as that is over the limit.
pub(crate) fn read() -> Option<Vec<u8>> {
    let stdin = io::stdin();
    let began = Instant::now();
    let mut payload = vec![0; FIRST_READ_BYTES];
    let mut filled = 0;
    while more_follows(stdin.as_fd(), &payload[..filled], began) {
        if filled == payload.len() {
            payload.resize(filled + filled.min(LARGEST_READ_BYTES), 0);
        }
        match nix::unistd::read(&stdin, &mut payload[filled..]) {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            Ok(0) | Err(_) => break,
            Ok(count) => filled += count,
        }
        if filled > MAX_INPUT_BYTES {
            return None;
        }
    }
    payload.truncate(filled);
    Some(payload)
}

fn more_follows(stdin: BorrowedFd, so_far: &[u8], began: Instant) -> bool {
    let readable_within = |timeout| {
        let mut fds = [PollFd::new(stdin, PollFlags::POLLIN)];
        wait::until_ready(&mut fds, Instant::now() + timeout).is_ok()
    };
    let allowed = TOTAL + TIME_PER_MIB * (so_far.len() >> 20) as u32;
    began.elapsed() < allowed
        && (readable_within(PAUSE) || !is_whole(so_far) && readable_within(STALL))
}

fn is_whole(payload: &[u8]) -> bool {
    payload.trim_ascii_end().ends_with(b"}")
        && serde_json::from_slice::<IgnoredAny>(payload).is_ok()
}
