//! The story and the queue, on a clock of the test's own.

use std::time::{Duration, Instant};

use echo_common::label::Labels;
use echo_proto::Event;
use serde_json::{Value, json};

use super::blocks::Blocks;
use super::queue::{Item, Queue, Utterance};
use super::story::{News, Story};
use crate::narration::{Report, Topic};
use crate::render::examples::status;

struct Listener {
    story: Story,
    queue: Queue,
    now: Instant,
}

impl Listener {
    fn new() -> Self {
        let mut queue = Queue::default();
        queue.is_spoken = true;
        Self { story: Story::default(), queue, now: Instant::now() }
    }

    fn event(&mut self, session: &str, kind: &str, fields: Value) {
        let mut event = json!({"seq": 1, "type": kind, "timestamp": 0, "session_id": session,
                               "agent": "a", "source": "hook", "summary": ""});
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let event: Event = serde_json::from_value(event).unwrap();
        let news = News { event: &event, name: session.into(), at: Some(self.now) };
        self.story.add(news, self.now, &mut self.queue);
    }

    fn edit(&mut self, session: &str, file: &str) {
        self.event(
            session,
            "tool_executed",
            json!({"action": "edit", "target": file, "outcome": "ok"}),
        );
    }

    fn block(&mut self, session: &str) {
        let (session, name) = (session.into(), session.into());
        let report = Report::new(Topic::Block, "wants to run make.");
        self.queue.push(Item { session, name, report, at: Some(self.now), block_id: None });
    }

    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.story.flush(false, self.now, &mut self.queue);
    }

    fn begin(&mut self) -> Utterance {
        self.queue.next(self.now).unwrap()
    }

    fn interrupts(&self, current: &Utterance) -> bool {
        self.queue.interrupts(current, self.now, |_| true)
    }

    fn hear(&mut self) -> Vec<String> {
        let mut heard = Vec::new();
        while !self.queue.is_empty() {
            heard.extend(self.queue.next(self.now).map(|it| it.text));
        }
        heard
    }
}

#[test]
fn steady_work_is_told_every_few_seconds_and_named_when_that_changes() {
    let mut it = Listener::new();
    let mut heard = Vec::new();
    for second in 0..14 {
        it.edit("shop", &format!("{second}.rs"));
        it.pass(1);
        heard.extend(it.hear());
    }
    assert_eq!(heard, ["shop edited seven files.", "It edited seven files."]);
    it.edit("api", "a.rs");
    it.pass(2);
    assert_eq!(it.hear(), ["api edited a.rs."]);
    it.pass(60);
    it.event("api", "agent_stopped", json!({}));
    assert_eq!(it.hear(), ["api finished."]);
}

#[test]
fn last_words_and_an_error_are_said_once_however_they_come() {
    let (message, stop) = (json!({"text": "All done."}), json!({"message": "All done."}));
    let mut it = Listener::new();
    it.event("a", "agent_message", message.clone());
    it.event("a", "agent_stopped", stop.clone());
    it.event("b", "agent_stopped", stop.clone());
    it.event("b", "session_end", json!({}));
    it.event("b", "agent_message", message.clone());
    it.event("c", "agent_message", message);
    it.pass(7);
    it.event("c", "agent_stopped", stop);
    let expected =
        ["a finished: All done.", "b finished: All done.", "c says: All done.", "It finished."];
    assert_eq!(it.hear(), expected);

    it.event("d", "agent_error", json!({"message": "Overloaded"}));
    it.event("d", "agent_stopped", json!({"stop_reason": "error"}));
    assert_eq!(it.hear(), ["d hit an error: Overloaded."]);
}

#[test]
fn a_block_interrupts_anything_once_and_what_it_cut_off_follows() {
    let mut it = Listener::new();
    it.event("shop", "agent_stopped", json!({}));
    for session in ["a", "b"] {
        let current = it.begin();
        assert!(!it.interrupts(&current));
        it.block(session);
        assert!(it.interrupts(&current));
        it.queue.put_back(current);
    }
    let current = it.begin();
    assert_eq!((current.text.as_str(), it.interrupts(&current)), ("b wants to run make.", false));
    assert!(it.queue.interrupts(&current, it.now, |_| false), "its block has ended");
    assert_eq!(it.hear(), ["a wants to run make.", "shop finished."]);
}

#[test]
fn late_speech_skips_progress_and_folds_the_rest_but_print_does_neither() {
    let heard = |is_spoken| {
        let mut it = Listener::new();
        it.queue.is_spoken = is_spoken;
        for session in ["a", "b", "c"] {
            it.edit(session, "x.rs");
            it.event(session, "agent_stopped", json!({"message": "Done."}));
            it.event(session, "agent_error", json!({"message": "Overloaded"}));
            it.block(session);
        }
        it.event("d", "agent_stopped", json!({"message": "Merge it?"}));
        it.pass(8);
        it.hear()
    };
    let folded =
        ["a, b and c are waiting for you.", "a, b and c hit errors.", "a, b and c finished."];
    assert_eq!(heard(true), [&folded[..], &["d finished: Merge it?"]].concat());
    assert_eq!(heard(false).len(), 13);
}

#[test]
fn an_error_cuts_off_other_speech_only_when_it_would_be_late() {
    let mut it = Listener::new();
    it.event("shop", "agent_stopped", json!({}));
    let current = it.begin();
    it.event("api", "agent_error", json!({"message": "Overloaded"}));
    assert!(!it.interrupts(&current));
    it.pass(8);
    assert!(it.interrupts(&current));
}

#[test]
fn however_long_each_line_is_every_session_is_named_within_ten_seconds() {
    let long = "The words of this go on for a good while, and then some more of them follow it.";
    for (kind, words) in
        [("agent_error", long.into()), ("agent_stopped", format!("{long} Merge it?"))]
    {
        for gap in [0, 1, 3, 7] {
            let mut it = Listener::new();
            let mut waiting = Vec::new();
            let mut speaking: Option<(Utterance, u64)> = None;
            for second in 0..90 {
                for number in (0..6).filter(|number| number * gap == second) {
                    it.event(&format!("s{number}"), kind, json!({"message": words}));
                    waiting.push((format!("s{number}"), second));
                }
                match speaking.take() {
                    Some((cut, end)) if second < end && it.interrupts(&cut) => {
                        it.queue.put_back(cut)
                    }
                    other => speaking = other.filter(|(_, end)| second < *end),
                }
                if speaking.is_none()
                    && let Some(line) = it.queue.next(it.now)
                {
                    waiting.retain(|(name, _)| !line.text.contains(name));
                    let seconds = if line.text.contains("words") { 20 } else { 2 };
                    speaking = Some((line, second + seconds));
                }
                assert!(
                    waiting.iter().all(|(_, since)| second - since < 10),
                    "{kind} {gap}: {waiting:?}"
                );
                it.pass(1);
            }
            assert!(it.queue.is_empty());
        }
    }
}

#[test]
fn late_news_cuts_off_a_long_block_or_question_which_is_then_said_again() {
    let mut it = Listener::new();
    it.block("shop");
    let current = it.begin();
    it.event("api", "agent_error", json!({"message": "Overloaded"}));
    it.pass(8);
    assert!(it.interrupts(&current));
    it.queue.put_back(current);
    assert_eq!(it.hear(), ["api hit an error: Overloaded.", "shop wants to run make."]);

    it.event("web", "agent_stopped", json!({"message": "Merge it?"}));
    let current = it.begin();
    it.event("api", "agent_stopped", json!({"message": "Done."}));
    it.pass(8);
    it.queue.put_back(current);
    assert_eq!(it.hear(), ["api finished.", "web finished: Merge it?"]);

    it.event("api", "agent_stopped", json!({}));
    it.pass(8);
    it.block("shop");
    let current = it.begin();
    assert!(!it.interrupts(&current), "a block that has only just begun");
}

#[test]
fn a_host_is_called_lost_once_and_not_for_a_restart() {
    let mut down = status();
    let host = json!({"name": "build", "connected": false, "since": 0, "error": "It hung up"});
    down.hosts.push(serde_json::from_value(host).unwrap());
    down.sessions[0].host = Some("build".into());
    down.sessions[0].stale = true;
    let (mut blocks, began) = (Blocks::default(), Instant::now());
    let lost = [(0, &down), (2, &status()), (4, &down), (6, &down), (7, &down), (20, &down)].map(
        |(second, status)| {
            let now = began + Duration::from_secs(second);
            blocks.update(status, &Vec::from_iter(&status.sessions), &Labels::default(), now);
            blocks.take_due(now).count()
        },
    );
    assert_eq!(lost, [0, 0, 0, 0, 1, 0]);
}
