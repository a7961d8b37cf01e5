//! An alert in words.

use echo_common::spoken::{Alert, Subject};

use super::words::{duration, name};
use super::{Report, Topic};

/// Of a merged alert. The rest are counted.
const MAX_NAMES: usize = 8;

pub(crate) fn of(alert: &Alert) -> String {
    let report = |subject: &Subject| {
        let Subject { label, event, .. } = subject;
        Some((name(label, event.host.as_deref()), Report::of(event)?))
    };
    let reports = Vec::from_iter(alert.subjects.iter().take(MAX_NAMES).filter_map(report));
    let mut sentences = match &reports[..] {
        [(name, only)] => vec![only.told_of(name)],
        all => folded(all),
    };
    let unnamed = alert.subjects.len() - reports.len();
    sentences.extend((unnamed > 0).then(|| format!("And {unnamed} more.")));
    let waited = alert.subjects.iter().filter_map(|subject| subject.waited).max();
    sentences.extend(waited.map(|waited| format!("Still waiting after {}.", duration(waited))));
    sentences.join(" ")
}

fn folded(reports: &[(String, Report)]) -> Vec<String> {
    let mut topics: Vec<Topic> = Vec::new();
    for (_, report) in reports {
        topics.extend((!topics.contains(&report.topic)).then_some(report.topic));
    }
    let names =
        |topic| reports.iter().filter(move |it| it.1.topic == topic).map(|it| it.0.as_str());
    topics.into_iter().map(|topic| topic.folded(names(topic))).collect()
}
