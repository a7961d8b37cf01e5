//! Durations and points in time, as people type them.

use std::time::Duration;

use echo_common::Time;
use jiff::civil::{self, DateTime};
use jiff::{Timestamp, ZonedDateTime};

/// A bare number counts seconds.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    seconds()
        .or_else(|| echo_common::parse_duration(text))
        .ok_or("give a duration such as 30s, 500ms, 10m or 1h30m")
}

pub(crate) fn parse_time(text: &str) -> Result<Time, &'static str> {
    let time = time_before(&ZonedDateTime::now(), text.trim()).ok_or(
        "give an age (10m, 2h, 3d), a local time (14:30), a day (today, yesterday, 2026-03-10), \
         both (\"yesterday 14:30\") or RFC 3339 (2026-03-10T14:30:00Z)",
    )?;
    Ok(time.into())
}

fn time_before(now: &ZonedDateTime, text: &str) -> Option<Timestamp> {
    let local = |time: DateTime| now.time_zone().to_timestamp(time).ok();
    let (word, rest) = text.split_once(' ').unwrap_or((text, "0:00"));
    for (name, day) in [("today", Some(now.date())), ("yesterday", now.date().yesterday().ok())] {
        if word.eq_ignore_ascii_case(name) {
            return local(day?.to_datetime(time_of_day(rest.trim())?));
        }
    }
    // Before an age, since a duration may be written `14:30:05` too.
    if let Some(time) = time_of_day(text) {
        let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
        return local(day.to_datetime(time));
    }
    // `--since 0` could be meant as the beginning, so it must not pass for "now".
    let age = Some(text.trim_end_matches(" ago")).filter(|age| *age != "0");
    let age = || now.timestamp().checked_sub(echo_common::parse_duration(age?)?).ok();
    text.parse().ok().or_else(|| local(text.parse().ok()?)).or_else(age)
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    ["%H:%M", "%T%.f"].into_iter().find_map(|format| civil::Time::strptime(format, text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Option<String> {
        let now = "2026-03-10T14:30:00+01:00[+01:00]".parse().unwrap();
        time_before(&now, text).map(|time| time.to_string())
    }

    #[test]
    fn times_are_local_and_in_the_past() {
        for (text, expected) in [
            ("10m", "2026-03-10T13:20:00Z"),
            ("1h30m ago", "2026-03-10T12:00:00Z"),
            ("2d", "2026-03-08T13:30:00Z"),
            ("9:05", "2026-03-10T08:05:00Z"),
            ("14:29:59", "2026-03-10T13:29:59Z"),
            ("23:00", "2026-03-09T22:00:00Z"),
            ("today", "2026-03-09T23:00:00Z"),
            ("Yesterday", "2026-03-08T23:00:00Z"),
            ("yesterday 14:30", "2026-03-09T13:30:00Z"),
            ("2026-03-01", "2026-02-28T23:00:00Z"),
            ("2026-03-01 08:00", "2026-03-01T07:00:00Z"),
            ("2026-03-01T08:00:00.5-05:00", "2026-03-01T13:00:00.5Z"),
        ] {
            assert_eq!(time(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_not_a_time_is_refused() {
        for text in [
            "",
            "0",
            "10",
            "soon",
            "today 25:00",
            "-5m",
            "25:00",
            "25:00:00",
            "2026-02-30",
            "7000000d",
        ] {
            assert_eq!(time(text), None, "{text}");
        }
    }

    #[test]
    fn durations_take_units_or_count_seconds() {
        let millis = |text| parse_duration(text).ok().map(|duration| duration.as_millis());
        let good = ["0", "1.5", "500ms", "0.2s", "1h30m", "1d"].map(millis);
        assert_eq!(good, [0, 1500, 500, 200, 5_400_000, 86_400_000].map(Some));
        assert_eq!(["", "-1", "-1s", "NaN", "1e99", "soon"].map(millis), [None; 6]);
    }
}
