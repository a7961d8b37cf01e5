//! The loop that takes in what happens, and prints and says it.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use echo_common::Time;
use echo_common::label::Labels;
use echo_proto::{Event, Source, Status};

use super::blocks::Blocks;
use super::feed::Input;
use super::model::Model;
use super::queue::{Queue, Utterance};
use super::story::{News, Story};
use crate::narration::words;
use crate::render::style::PLAIN;
use crate::render::{ColorFlag, Output, note, prose};
use crate::speech::{Speaker, Spoken};

pub(super) struct Narrator {
    inputs: Receiver<Input>,
    /// The key of the one session to tell of.
    session: Option<String>,
    model: Option<Model>,
    no_follow: bool,
    labels: Labels,
    blocks: Blocks,
    story: Story,
    queue: Queue,
    has_caught_up: bool,
    is_speech_failing: bool,
}

impl Narrator {
    pub(super) fn new(
        inputs: Receiver<Input>,
        session: Option<String>,
        model: Option<Model>,
        no_follow: bool,
    ) -> Self {
        Self {
            inputs,
            session,
            model,
            no_follow,
            labels: Labels::default(),
            blocks: Blocks::default(),
            story: Story::default(),
            queue: Queue::default(),
            has_caught_up: false,
            is_speech_failing: false,
        }
    }

    pub(super) fn run(mut self, mut speaker: Option<Speaker>) -> Result<()> {
        let output = Output::new(ColorFlag::default());
        self.queue.is_spoken = speaker.is_some();
        speaker.iter_mut().filter_map(Speaker::take_fault).for_each(note_fault);
        if let Some(Err(why)) = speaker.as_ref().map(Speaker::check) {
            self.note_silence(&why);
        }
        while !(self.no_follow && self.has_caught_up && self.queue.is_empty()) {
            self.take_inputs(self.time_to_wait())?;
            let now = Instant::now();
            // While anything is queued, bursts go on folding.
            if self.has_caught_up && self.queue.is_empty() {
                self.story.flush(false, now, &mut self.queue);
            }
            if let Some(model) = &mut self.model {
                self.queue.offer(now, |id, text| model.ask(id, text, now));
            }
            let Some(utterance) = self.queue.next(now) else { continue };
            if !utterance.is_repeat {
                output.print(prose::wrap(PLAIN, &utterance.text, output.width()))?;
            }
            if let Some(speaker) = &mut speaker {
                self.say(speaker, utterance)?;
            }
        }
        Ok(())
    }

    fn time_to_wait(&self) -> Duration {
        let now = Instant::now();
        let story_due = self.story.next_due().filter(|_| self.has_caught_up);
        match story_due.into_iter().chain(self.blocks.next_due()).min() {
            _ if !self.queue.is_empty() => self.queue.time_to_wait(now),
            Some(due) => due.saturating_duration_since(now),
            None => Duration::MAX,
        }
    }

    /// Speech that fails is reported once, and tried again with each line.
    fn say(&mut self, speaker: &mut Speaker, utterance: Utterance) -> Result<()> {
        let mut taken = Ok(());
        let spoken = speaker.say(&utterance.text, &mut |pause| {
            taken = self.take_inputs(pause);
            let is_open = |item: &_| self.blocks.is_open(item);
            taken.is_err() || self.queue.interrupts(&utterance, Instant::now(), is_open)
        });
        speaker.take_fault().into_iter().for_each(note_fault);
        self.is_speech_failing &= spoken.is_err();
        match spoken {
            Ok(Spoken::Cut) => {
                self.queue.put_back(utterance);
                self.queue.retain_blocks(|item| self.blocks.is_open(item));
            }
            Ok(Spoken::Whole) => {}
            Err(why) => self.note_silence(&why),
        }
        taken
    }

    fn note_silence(&mut self, why: &anyhow::Error) {
        if !std::mem::replace(&mut self.is_speech_failing, true) {
            note(format_args!("{why:#}. Until then, the lines are only printed"));
        }
    }

    /// Waits for one, and takes those that came with it.
    fn take_inputs(&mut self, timeout: Duration) -> Result<()> {
        let first = self.inputs.recv_timeout(timeout).ok();
        let waiting = self.inputs.try_iter().take(super::MAX_WAITING_INPUTS);
        for input in Vec::from_iter(first.into_iter().chain(waiting)) {
            let now = Instant::now();
            match input {
                Input::Event(event) => self.take_event(&event, now),
                Input::Status(status) => self.take_status(&status, now),
                Input::CaughtUp if self.has_caught_up => {}
                Input::CaughtUp => {
                    self.story.flush(true, now, &mut self.queue);
                    self.has_caught_up = true;
                }
                Input::Reply(reply) => {
                    let id = reply.id;
                    self.queue.release(id, self.model.as_mut().and_then(|it| it.judge(reply)));
                }
                Input::NobodyReads => return Err(io::Error::from(io::ErrorKind::BrokenPipe).into()),
                Input::Failed(error) => return Err(error.into()),
            }
        }
        self.blocks.take_due(Instant::now()).for_each(|item| self.queue.push(item));
        Ok(())
    }

    fn take_event(&mut self, event: &Event, now: Instant) {
        // A backlog is late when it arrives. A protocol agent's clock may say anything.
        let age = Time::now().since(Time::from_unix(event.timestamp));
        let happened = now.checked_sub(age).filter(|_| event.source != Source::Protocol);
        let at = self.has_caught_up.then(|| happened.unwrap_or(now));
        let name = words::name(&self.labels.of(event).to_string(), event.host.as_deref());
        self.story.add(News { event, name, at }, now, &mut self.queue);
    }

    fn take_status(&mut self, status: &Status, now: Instant) {
        self.labels.update(&status.sessions);
        let mut sessions = Vec::from_iter(&status.sessions);
        sessions.retain(|it| self.session.as_ref().is_none_or(|key| it.key() == *key));
        let news = self.blocks.update(status, &sessions, &self.labels, now);
        self.queue.retain_blocks(|item| self.blocks.is_open(item));
        news.into_iter().for_each(|item| self.queue.push(item));
        sessions
            .iter()
            .flat_map(|it| &it.blocks)
            .for_each(|block| self.story.note_request(block, now));
    }
}

fn note_fault(why: anyhow::Error) {
    note(format_args!("{why:#}. Until then, the system's speech is used"));
}
