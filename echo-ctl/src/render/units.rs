//! Times and amounts, as a person reads them.

use std::time::Duration;

use echo_common::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

#[derive(Debug, Clone)]
pub(crate) struct Clock {
    pub(crate) now: Time,
    pub(crate) zone: TimeZone,
}

impl Clock {
    pub(crate) fn system() -> Self {
        Self { now: Time::now(), zone: TimeZone::system() }
    }

    /// A time beyond any calendar reads as the epoch.
    pub(crate) fn local(&self, time: Time) -> ZonedDateTime {
        Timestamp::from(time).to_zoned_datetime(self.zone.clone())
    }

    pub(crate) fn time_of_day(&self, time: Time) -> String {
        self.local(time).strftime("%H:%M:%S").to_string()
    }

    /// Counts in the clock's whole seconds, so that all timers on a screen tick together.
    pub(crate) fn since(&self, time: Time) -> String {
        duration(whole_seconds(self.now).since(whole_seconds(time)))
    }

    pub(crate) fn until(&self, time: Time) -> String {
        duration(Duration::from_secs(time.since(self.now).as_secs_f64().round() as u64))
    }

    /// How long until the timers next change.
    pub(crate) fn until_next_tick(&self) -> Duration {
        (whole_seconds(self.now) + Duration::from_secs(1)).since(self.now)
    }
}

fn whole_seconds(time: Time) -> Time {
    Time::from_unix(time.unix().floor())
}

pub(crate) fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let minutes = seconds / 60;
    let hours = minutes / 60;
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{:02}s", seconds % 60),
        3600..86_400 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{}d{:02}h", hours / 24, hours % 24),
    }
}

/// A count in at most three digits, such as `1.2k` or `345M`.
pub(crate) fn amount(count: u64) -> String {
    let units = [(1_000_000_000, 'G'), (1_000_000, 'M'), (1_000, 'k')];
    match units.into_iter().find(|&(size, _)| count >= size) {
        None => count.to_string(),
        Some((size, unit)) if count >= 10 * size => format!("{}{unit}", count / size),
        Some((size, unit)) => format!("{}.{}{unit}", count / size, count % size * 10 / size),
    }
}

/// `~` marks an estimate. An amount below a cent keeps enough digits not to read as nothing.
pub(crate) fn dollars(amount: f64, is_estimate: bool) -> String {
    let about = if is_estimate { "~" } else { "" };
    match amount {
        ..=0.0 => format!("{about}$0"),
        ..0.000_95 => format!("{about}<$0.001"),
        ..0.009_5 => format!("{about}${amount:.3}"),
        ..999.995 => format!("{about}${amount:.2}"),
        ..1e9 => format!("{about}${amount:.0}"),
        _ => format!("{about}${amount:.1e}"),
    }
}

/// `1 gap` or `2 gaps`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_show_their_two_largest_units() {
        let shown = [0, 59, 60, 3599, 3600, 86_399, 90_000].map(Duration::from_secs).map(duration);
        assert_eq!(shown, ["0s", "59s", "1m00s", "59m59s", "1h00m", "23h59m", "1d01h"]);
    }

    #[test]
    fn amounts_stay_short() {
        let shown = [999, 1000, 9999, 999_999, 1_250_000, 20_000_000_000].map(amount);
        assert_eq!(shown, ["999", "1.0k", "9.9k", "999k", "1.2M", "20G"]);
    }

    #[test]
    fn only_nothing_reads_as_nothing() {
        let shown = [0.0, 0.000_2, 0.004, 0.009_9, 12.345, 1234.5].map(|it| dollars(it, false));
        assert_eq!(shown, ["$0", "<$0.001", "$0.004", "$0.01", "$12.35", "$1234"]);
    }

    #[test]
    fn absurd_timestamps_are_harmless() {
        let clock = Clock { now: Time::from_unix(100.0), zone: TimeZone::UTC };
        assert_eq!(clock.since(Time::from_unix(200.0)), "0s");
        assert_eq!(clock.time_of_day(Time::from_unix(1e300)), "00:00:00");
    }
}
