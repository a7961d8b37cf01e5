//! What the phone's child reads, for `crate::fuzz`.

use echo_common::Time;
use echo_common::config::Config;
use echo_common::phone::Settings;
use echo_proto::{Event, Home, Status};

use super::state::State;
use super::subject::{self, Subjects};
use super::{ntfy, plan, replies};

pub(crate) fn messages(stream: &[u8]) {
    replies::read_all(stream);
    ntfy::latest_in(stream, "s");
}

pub(crate) fn events(stored: &str, events: &[Event], status: &Status, now: Time) {
    let config = Config::parse("phone.url = 'http://ntfy.example/topic'").unwrap();
    let settings = Settings::of(&config, &Home::at("/")).unwrap();
    let mut state: State = serde_json::from_str(stored).unwrap_or_default();
    events.iter().for_each(|event| state.news.observe(event, &settings, now));
    state.news.follow(status, now);
    let subjects = subject::all(status, &state.news, &Subjects::new(), &settings, now);
    state.forget_old(|id| subjects.contains_key(id), now);
    plan::next(&subjects, &state.pushes, &settings, None, now);
}
