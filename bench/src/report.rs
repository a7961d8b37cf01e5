//! The table, and the verdict on each of its lines.

use std::fmt::{self, Display};
use std::time::Duration;

pub(crate) const HEADER: &str =
    "| Measure | Figure | Reference | Target | Met |\n|---|---|---|---|---|";

pub(crate) struct Line {
    pub(crate) measure: String,
    pub(crate) figure: String,
    pub(crate) reference: String,
    pub(crate) target: Option<Target>,
}

pub(crate) struct Target {
    pub(crate) wording: String,
    pub(crate) is_met: bool,
}

impl Target {
    pub(crate) fn at_most(limit: f64, unit: &str, found: f64) -> Option<Self> {
        Some(Self { wording: format!("≤ {limit}{unit}"), is_met: found <= limit })
    }

    pub(crate) fn at_least(limit: f64, unit: &str, found: f64) -> Option<Self> {
        Some(Self { wording: format!("≥ {limit}{unit}"), is_met: found >= limit })
    }
}

impl Line {
    /// A time that may be at most `limit` times its reference's.
    pub(crate) fn within(
        limit: f64,
        measure: impl Display,
        time: Duration,
        (name, reference): (&str, Duration),
    ) -> Self {
        let ratio = time.div_duration_f64(reference);
        Self {
            measure: measure.to_string(),
            figure: format!("{}, {ratio:.2}×", ms(time)),
            reference: format!("{name}: {}", ms(reference)),
            target: Target::at_most(limit, "×", ratio),
        }
    }

    /// A time that must be at least `factor` times shorter than its reference's.
    pub(crate) fn faster(
        factor: f64,
        measure: impl Display,
        time: Duration,
        (name, reference): (&str, Duration),
    ) -> Self {
        let ratio = reference.div_duration_f64(time);
        Self {
            measure: measure.to_string(),
            figure: format!("{}, {ratio:.2}× faster", ms(time)),
            reference: format!("{name}: {}", ms(reference)),
            target: Target::at_least(factor, "× faster", ratio),
        }
    }

    pub(crate) fn unmeasured(measure: impl Display, why: impl Display) -> Self {
        Self {
            measure: measure.to_string(),
            figure: why.to_string().replace(['\n', '|'], " "),
            reference: String::new(),
            target: None,
        }
    }
}

impl Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (target, verdict) = match &self.target {
            Some(Target { wording, is_met: true }) => (wording.as_str(), "yes"),
            Some(Target { wording, is_met: false }) => (wording.as_str(), "**no**"),
            None => ("", ""),
        };
        let Self { measure, figure, reference, .. } = self;
        write!(out, "| {measure} | {figure} | {reference} | {target} | {verdict} |")
    }
}

pub(crate) fn ms(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1e3;
    let decimals = if millis < 10.0 { 3 } else { 1 };
    format!("{millis:.decimals$} ms")
}

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}
