//! Times and amounts, as a person reads them.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

#[derive(Debug, Clone)]
pub(crate) struct Clock {
    /// In Unix seconds.
    pub(crate) now: f64,
    pub(crate) zone: TimeZone,
}

impl Clock {
    pub(crate) fn system() -> Self {
        Self { now: echo_platform::now(), zone: TimeZone::system() }
    }

    /// A timestamp beyond any calendar reads as the epoch.
    pub(crate) fn local(&self, timestamp: f64) -> ZonedDateTime {
        let instant = Timestamp::from_second(timestamp.floor() as i64).unwrap_or_default();
        instant.to_zoned_datetime(self.zone.clone())
    }

    pub(crate) fn time_of_day(&self, timestamp: f64) -> String {
        self.local(timestamp).strftime("%H:%M:%S").to_string()
    }

    /// Counts in the clock's whole seconds, so that all timers on a screen tick together.
    pub(crate) fn since(&self, timestamp: f64) -> String {
        duration((self.now.floor() - timestamp.floor()) as u64)
    }
}

pub(crate) fn duration(seconds: u64) -> String {
    let (minutes, hours) = (seconds / 60, seconds / 3600);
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

/// `1 gap` or `2 gaps`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_show_their_two_largest_units() {
        let shown = [0, 59, 60, 3599, 3600, 86_399, 90_000].map(duration);
        assert_eq!(shown, ["0s", "59s", "1m00s", "59m59s", "1h00m", "23h59m", "1d01h"]);
    }

    #[test]
    fn amounts_stay_short() {
        let shown = [999, 1000, 9999, 999_999, 1_250_000, 20_000_000_000].map(amount);
        assert_eq!(shown, ["999", "1.0k", "9.9k", "999k", "1.2M", "20G"]);
    }

    #[test]
    fn absurd_timestamps_are_harmless() {
        let clock = Clock { now: 100.0, zone: TimeZone::UTC };
        assert_eq!(clock.since(200.0), "0s");
        assert_eq!(clock.time_of_day(1e300), "00:00:00");
    }
}
