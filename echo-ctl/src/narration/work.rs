//! A burst of tool calls, folded into one sentence.

use std::collections::BTreeSet;

use echo_proto::{Action, Event, Outcome};
use serde_json::Value;

use super::shell::steps;
use super::words::{count, file_name, list, phrase, sentence, site};
use super::{Report, Topic, command, pattern};

#[derive(Debug, Default)]
pub(crate) struct Work {
    changed: BTreeSet<String>,
    read: BTreeSet<String>,
    /// What was done besides, by verb: how often, and to what the last time.
    others: Vec<(Verb, usize, Option<String>)>,
    /// Of the last run, unless a file has changed since.
    tests: Option<Tests>,
    /// How many words the command had that last saw them fail.
    failed_with_words: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Searched,
    Fetched,
    Used,
    Delegated,
    Ran,
    Failed,
    Denied,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tests {
    Pass,
    Fail,
    Unknown,
}

impl Work {
    /// Takes a `tool_executed`.
    pub(crate) fn add(&mut self, call: &Event) {
        let target = call.target.as_deref();
        let action = call.action.unwrap_or(Action::Other);
        let object = match action {
            Action::Run => target.and_then(command::in_brief),
            _ if !call.targets.is_empty() => Some(count(call.targets.len(), "file")),
            Action::Read | Action::Edit | Action::Write => target.map(|it| phrase(file_name(it))),
            Action::Fetch => target.map(site).map(phrase),
            _ => None,
        };
        let file = || target.unwrap_or(&call.summary).to_owned();
        match (outcome(call), action) {
            (Outcome::Interrupted | Outcome::Unknown, _) => {}
            (Outcome::Denied, _) => self.note(Verb::Denied, attempt(action, object)),
            (_, Action::Run) if let Some(tests) = tests(call) => self.note_tests(tests, target),
            // An agent looks for what is not there all the time.
            (Outcome::Failed, Action::Read | Action::Search) | (_, Action::Ask) => {}
            (Outcome::Failed, _) => self.note(Verb::Failed, attempt(action, object)),
            (_, Action::Edit | Action::Write) => {
                self.changed.insert(file());
                self.changed.extend(call.targets.iter().cloned());
                self.tests = self.tests.map(|_| Tests::Unknown);
            }
            (_, Action::Read) => _ = self.read.insert(file()),
            (_, Action::Run) => {
                self.note(Verb::Ran, object);
                if target.is_some_and(may_edit) {
                    self.tests = self.tests.map(|_| Tests::Unknown);
                }
            }
            (_, Action::Search) => self.note(Verb::Searched, object),
            (_, Action::Fetch) => self.note(Verb::Fetched, object),
            (_, Action::Delegate) => self.note(Verb::Delegated, object),
            _ => self.note(Verb::Used, object),
        }
    }

    /// Whether a call says no more than that what was asked for has been done.
    pub(crate) fn only_confirms(call: &Event) -> bool {
        call.action == Some(Action::Run) && outcome(call) == Outcome::Ok && tests(call).is_none()
    }

    /// Whether it has changed nothing and run nothing.
    pub(crate) fn only_looks(&self) -> bool {
        let looks = self.others.iter().all(|(verb, ..)| *verb < Verb::Delegated);
        looks && self.changed.is_empty() && self.tests.is_none()
    }

    /// A longer command may run only some of the tests, and so does not clear a failure.
    fn note_tests(&mut self, tests: Tests, command: Option<&str>) {
        let words = command.unwrap_or_default().split_whitespace().count();
        let is_narrower = self.failed_with_words.is_some_and(|failed| words > failed);
        self.tests = Some(match tests {
            Tests::Pass if is_narrower => {
                self.tests.filter(|it| *it == Tests::Fail).unwrap_or(Tests::Unknown)
            }
            tests => tests,
        });
        if tests == Tests::Fail {
            self.failed_with_words = Some(words);
        }
    }

    fn note(&mut self, verb: Verb, object: Option<String>) {
        match self.others.binary_search_by_key(&verb, |it| it.0) {
            Ok(at) => self.others[at] = (verb, self.others[at].1 + 1, object),
            Err(at) => self.others.insert(at, (verb, 1, object)),
        }
    }

    /// Looking around is told only if there is nothing else to tell.
    pub(crate) fn report(&self) -> Option<Report> {
        let only_looks = self.only_looks();
        let mut parts = Vec::from_iter(match only_looks {
            true => files("read", &self.read),
            false => files("edited", &self.changed),
        });
        let told = self.others.iter().filter(|(verb, ..)| only_looks || *verb >= Verb::Delegated);
        parts.extend(told.map(|(verb, times, object)| verb.told(*times, object.as_deref())));
        parts.extend(self.tests.map(|tests| match (tests, parts.is_empty()) {
            (Tests::Unknown, _) => "ran the tests".into(),
            (Tests::Pass, true) => "saw the tests pass".into(),
            (Tests::Fail, true) => "saw the tests fail".into(),
            (Tests::Pass, false) => "the tests pass".into(),
            (Tests::Fail, false) => "the tests fail".to_owned(),
        }));
        let has_failed = self.others.iter().any(|(verb, ..)| *verb >= Verb::Failed);
        let is_a_setback = has_failed || self.tests == Some(Tests::Fail);
        let topic = if is_a_setback { Topic::Setback } else { Topic::Progress };
        let text = match &parts[..] {
            [] => return None,
            [done @ .., verdict] if verdict.starts_with("the tests") && done.len() > 1 => {
                format!("{}, and {verdict}", list(done, "and"))
            }
            all => list(all, "and"),
        };
        Some(Report::new(topic, sentence(&text)))
    }
}

impl Verb {
    fn told(self, times: usize, object: Option<&str>) -> String {
        let only = object.filter(|it| times == 1 && !it.is_empty());
        let what = |thing| only.map_or_else(|| count(times, thing), Into::into);
        match (self, only) {
            (Self::Searched, _) => "searched".into(),
            (Self::Fetched, _) => format!("fetched {}", what("page")),
            (Self::Used, _) => format!("used {}", what("tool")),
            (Self::Delegated, _) => format!("delegated {}", what("task")),
            (Self::Ran, _) => format!("ran {}", what("command")),
            (Self::Failed, Some(attempt)) => attempt.strip_prefix("run ").map_or_else(
                || format!("failed to {attempt}"),
                |command| format!("saw {command} fail"),
            ),
            (Self::Failed, None) => format!("had {} fail", what("call")),
            (Self::Denied, Some(attempt)) => format!("was not allowed to {attempt}"),
            (Self::Denied, None) => format!("had {} denied", what("request")),
        }
    }
}

fn may_edit(command: &str) -> bool {
    pattern!(
        r"\b(sed|perl) (\S+ )*-\w*i|(^|[;&|] *)(patch|mv|cp|rm|tee) |[^0-9&]>>? *[^\s/&]|--(fix|write)\b",
        r"|\bgit (apply|checkout|merge|pull|rebase|reset|restore|revert|stash|switch)\b",
    )
    .is_match(command)
}

fn attempt(action: Action, object: Option<String>) -> Option<String> {
    object.map(|object| format!("{action} {object}"))
}

pub(super) fn files<'a>(verb: &str, paths: impl IntoIterator<Item = &'a String>) -> Option<String> {
    match Vec::from_iter(paths)[..] {
        [] => None,
        [only] => Some(format!("{verb} {}", phrase(file_name(only)))),
        ref all => Some(format!("{verb} {}", count(all.len(), "file"))),
    }
}

/// A protocol agent may call it a success that a command ran at all.
fn outcome(call: &Event) -> Outcome {
    match (call.outcome.unwrap_or(Outcome::Unknown), call.exit_code) {
        (Outcome::Ok, Some(code)) if code != 0 => Outcome::Failed,
        (outcome, _) => outcome,
    }
}

/// `None` unless the command runs tests. Its status is theirs only if nothing else could have set it.
fn tests(call: &Event) -> Option<Tests> {
    let line = call.target.as_deref()?;
    let steps = steps(line);
    steps.iter().find(|step| step.runs_tests())?;
    let is_chain = steps.iter().all(|step| matches!(step.after, "" | "&&"));
    let is_whole = !line.ends_with('…') && !line.contains('#') && !line.contains("exit");
    let is_alone = steps.iter().all(|step| step.runs_tests() || step.is_preparation());
    match outcome(call) {
        Outcome::Ok if is_chain && is_whole && !is_in_doubt(call) => Some(Tests::Pass),
        Outcome::Ok => Some(Tests::Unknown),
        // To a shell, 126 and above mean that the program never ran, or was killed.
        _ => {
            (is_chain && is_alone && matches!(call.exit_code, Some(1..126))).then_some(Tests::Fail)
        }
    }
}

/// Not every agent reports an exit status, and a command in the background succeeds by starting.
fn is_in_doubt(call: &Event) -> bool {
    let text = |value: &Option<Value>| value.as_ref().map(Value::to_string).unwrap_or_default();
    let runs_on = pattern!(r#"(?i)background[a-z_]*":(true|")|"mode":"async""#);
    let failures =
        pattern!(r"FAIL|[1-9][0-9]* (failed|failing|failure)|(?i:exit(ed with)? code:? [1-9])");
    let (input, output) = (text(&call.tool_input), text(&call.tool_output));
    runs_on.is_match(&input) || runs_on.is_match(&output) || failures.is_match(&output)
}
