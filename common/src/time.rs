//! Points in time, and durations as people write them.

use std::cmp::Ordering;
use std::ops::{Add, Sub, SubAssign};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

/// A reading of the wall clock, which may be set back between two of them.
///
/// It is stored as Unix seconds, like the times in events.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(f64);

impl Time {
    pub const EPOCH: Self = Self(0.0);

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub const fn from_unix(seconds: f64) -> Self {
        Self(seconds)
    }

    /// In Unix seconds.
    pub fn unix(self) -> f64 {
        self.0
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::try_from_secs_f64((self.0 - earlier.0).max(0.0)).unwrap_or(Duration::MAX)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as f64 / 1e6)
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(time.as_microsecond() as f64 / 1e6)
    }
}

impl From<Time> for Timestamp {
    /// A time that no calendar holds becomes the epoch.
    fn from(time: Time) -> Self {
        Self::from_microsecond((time.0 * 1e6).round() as i64).unwrap_or_default()
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_secs_f64())
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration.as_secs_f64())
    }
}

impl SubAssign<Duration> for Time {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl Ord for Time {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Time {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Time {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Time {}

/// Such as `500ms`, `1h 30m` or `2 weeks`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    match text.trim() {
        "0" => Some(Duration::ZERO),
        text if text.is_empty() || text.contains(':') => None,
        text => fixed_length(text).or_else(|| sum_of_terms(text)),
    }
}

fn fixed_length(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// What configurations may hold beyond that: `1.5d`, `30m 1h` or `6months`.
fn sum_of_terms(mut text: &str) -> Option<Duration> {
    const MONTH: Duration = Duration::from_secs(2_630_016);
    const YEAR: Duration = Duration::from_hours(8766);

    let mut sum = Duration::ZERO;
    while !text.is_empty() {
        let (amount, rest) = text.split_at(text.find(char::is_alphabetic)?);
        text = rest.trim_start_matches(char::is_alphabetic);
        let unit = match &rest[..rest.len() - text.len()] {
            "M" | "month" | "months" => MONTH,
            "y" | "yr" | "yrs" | "year" | "years" => YEAR,
            other => fixed_length(&format!("1{other}"))?,
        };
        let amount: f64 = amount.trim().parse().ok()?;
        sum = sum.checked_add(Duration::try_from_secs_f64(amount * unit.as_secs_f64()).ok()?)?;
    }
    Some(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_that_a_release_took_keeps_its_length() {
        let units = [
            ("nanos nsec ns", 1e-9),
            ("usec us µs", 1e-6),
            ("millis msec ms", 1e-3),
            ("seconds second secs sec s", 1.0),
            ("minutes minute min mins m", 60.0),
            ("hours hour hr hrs h", 3600.0),
            ("days day d", 86_400.0),
            ("weeks week wk wks w", 604_800.0),
            ("months month M", 2_630_016.0),
            ("years year yr yrs y", 31_557_600.0),
        ];
        for (names, seconds) in units {
            for name in names.split(' ') {
                let expected = Some(Duration::from_secs_f64(2.0 * seconds));
                assert_eq!(parse_duration(&format!("2{name}")), expected, "{name}");
                assert_eq!(parse_duration(&format!(" 2 {name} ")), expected, "{name}");
            }
        }
        for (text, minutes) in
            [("0", 0), ("1h30m", 90), ("30m 1h", 90), ("1m1m", 2), ("1.5d", 2160)]
        {
            assert_eq!(parse_duration(text), Some(Duration::from_mins(minutes)), "{text}");
        }
    }

    #[test]
    fn what_is_no_duration_is_refused() {
        for text in ["", "5", "s", "-5s", "1h 5", "1h -5m", "5 parsecs", "1:30:00", "1e400s", "1h0"]
        {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn time_since_a_later_or_a_distant_one_saturates() {
        assert_eq!(Time::EPOCH.since(Time::now()), Duration::ZERO);
        assert_eq!(Time::from_unix(1e300).since(Time::EPOCH), Duration::MAX);
    }
}
