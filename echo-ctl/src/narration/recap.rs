//! A session's recap in words.

use echo_common::reports::{Outcome, SessionRecap};

use super::request::quoted;
use super::words::{count, list, name, sentence};
use super::{Message, Report, Topic, work};

pub(crate) fn of(recap: &SessionRecap) -> String {
    let session = &recap.session;
    let mut reports = Vec::new();
    let mut tell = |predicate: String| reports.push(Report::new(Topic::Progress, predicate));

    if let Some(task) = session.task.as_ref().or(session.title.as_ref()) {
        tell(sentence(&format!("was asked: {}", quoted(task))));
    }
    let denials = Some(recap.denials.len()).filter(|&denials| denials > 0);
    let denials = denials.map(|denials| format!("had {} denied", count(denials, "request")));
    let done =
        Vec::from_iter(work::files("edited", &recap.files_changed).into_iter().chain(denials));
    if !done.is_empty() {
        tell(list(&done, "and"));
    }
    if session.stale {
        tell("cannot be reached, so this may have changed".into());
    }
    let outcome = match recap.outcome {
        Outcome::Blocked => None,
        Outcome::Working => Some("is still working"),
        Outcome::Done => Some("finished"),
        Outcome::Failed => Some("failed"),
        Outcome::Interrupted => Some("was interrupted"),
        Outcome::None => Some("has finished no turn"),
    };
    let message = Message::parse(session.last_message.as_deref().unwrap_or_default());
    reports.extend(outcome.map(|outcome| Report::new(Topic::Finished, outcome).with(message)));
    reports.extend(session.blocks.iter().filter(|_| outcome.is_none()).filter_map(Report::of));

    let name = name(&recap.label, session.host.as_deref());
    let subjects = [name.as_str()].into_iter().chain(std::iter::repeat("It"));
    Vec::from_iter(reports.iter().zip(subjects).map(|(report, who)| report.told_of(who))).join(" ")
}
