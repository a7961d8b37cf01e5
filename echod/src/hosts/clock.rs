//! Puts a host's times on our clock, so that skew changes no waiting time.

use echo_common::Time;
use echo_common::host::link::SILENCE;

/// In seconds. Clocks that are this close count as equal, which leaves their times as they are.
const TOLERANCE: f64 = 0.5;

/// The end of the year 9999.
const LATEST: f64 = 253_402_300_799.0;

#[derive(Debug, Default)]
pub(super) struct Clock {
    /// How many seconds ours is ahead.
    offset: f64,
    /// What the last heartbeat made it.
    last_reading: Option<f64>,
}

impl Clock {
    /// A heartbeat that was sent at `theirs` has arrived at `ours`.
    pub(super) fn compare(&mut self, theirs: Time, ours: Time) {
        let reading = ours.unix() - theirs.unix().clamp(0.0, LATEST);
        let change = reading - self.offset;
        // A delay on the way looks like a clock that is behind, but it is short and does not repeat.
        let may_be_a_delay = (0.0..SILENCE.as_secs_f64()).contains(&change)
            && self.last_reading.is_some_and(|last| (reading - last).abs() > TOLERANCE);
        if change.abs() > TOLERANCE && !may_be_a_delay {
            self.offset = if reading.abs() > TOLERANCE { reading } else { 0.0 };
        }
        self.last_reading = Some(reading);
    }

    pub(super) fn to_ours(&self, time: Time) -> Time {
        Time::from_unix((time.unix() + self.offset).clamp(0.0, LATEST))
    }

    pub(super) fn to_theirs(&self, time: Time) -> Time {
        Time::from_unix(time.unix() - self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offset after each of these readings.
    fn offsets<const N: usize>(readings: [f64; N]) -> [f64; N] {
        let mut clock = Clock::default();
        readings.map(|reading| {
            clock.compare(Time::from_unix(1e6), Time::from_unix(1e6 + reading));
            clock.to_ours(Time::from_unix(1e6)).unix() - 1e6
        })
    }

    #[test]
    fn clocks_that_agree_change_no_time() {
        assert_eq!(offsets([0.25, -0.25, 0.125]), [0.0; 3]);
    }

    #[test]
    fn skew_and_jumps_are_followed_at_once() {
        assert_eq!(offsets([5.0, 5.25, -3600.0, 7200.0, 0.25]), [5.0, 5.0, -3600.0, 7200.0, 0.0]);
    }

    #[test]
    fn a_stalled_link_is_no_skew_but_a_lasting_difference_is() {
        assert_eq!(offsets([0.0, 9.0, 4.0, 0.0]), [0.0; 4]);
        assert_eq!(offsets([0.0, 4.0, 4.0]), [0.0, 0.0, 4.0]);
    }
}
