//! Saying text aloud: with Piper if a voice is set, and else with the system's synthesizer.

mod children;
mod piper;
mod system;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result};
use echo_proto::Home;

pub(crate) use self::children::Children;
use self::piper::Piper;

/// Piper is given up after failing so many times in a row.
const MAX_FAILURES: usize = 3;

/// Asked again and again during speech. It waits for up to so long, and says whether to stop.
pub(crate) type Interrupt<'a> = &'a mut dyn FnMut(Duration) -> bool;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spoken {
    Whole,
    Cut,
}

pub(crate) struct Speaker {
    children: Children,
    voice: Option<PathBuf>,
    piper: Option<Piper>,
    failures: usize,
    /// Why Piper has just failed, for [`Self::take_fault`].
    fault: Option<Error>,
}

impl Speaker {
    /// Piper starts now, so that it is warm when there is something to say.
    pub(crate) fn start(voice: &str, home: &Home, children: Children) -> Self {
        let voice = (!voice.is_empty()).then(|| piper::voice_file(voice, home));
        let mut speaker = Self { children, voice, piper: None, failures: 0, fault: None };
        speaker.start_piper();
        speaker
    }

    /// The program that would speak. It runs nothing.
    pub(crate) fn find(voice: &str, home: &Home) -> Result<&'static str> {
        match voice {
            "" => system::find(),
            voice => piper::find(&piper::voice_file(voice, home)),
        }
    }

    /// Fails if there is nothing to speak with.
    pub(crate) fn check(&self) -> Result<()> {
        if self.piper.is_some() { Ok(()) } else { system::find().map(drop) }
    }

    /// `text` is what `narration` has made. If Piper fails, the system's synthesizer says it.
    pub(crate) fn say(&mut self, text: &str, interrupt: Interrupt) -> Result<Spoken> {
        while let Some(piper) = &mut self.piper {
            match piper.say(text, interrupt) {
                Ok(spoken) => {
                    self.failures = 0;
                    return Ok(spoken);
                }
                Err(error) => self.note_failure(error),
            }
            self.start_piper();
            // It is quicker than a new Piper, which may die of the same text.
            if system::find().is_ok() {
                break;
            }
        }
        system::say(text, &self.children, interrupt)
    }

    /// Why the voice is not being used. Given once for each run of failures.
    pub(crate) fn take_fault(&mut self) -> Option<Error> {
        self.fault.take()
    }

    fn start_piper(&mut self) {
        self.piper = None;
        if let Some(voice) = self.voice.as_ref().filter(|_| self.failures < MAX_FAILURES) {
            match Piper::start(voice, &self.children) {
                Ok(piper) => self.piper = Some(piper),
                Err(error) => self.note_failure(error),
            }
        }
    }

    fn note_failure(&mut self, error: Error) {
        self.fault = self.fault.take().or((self.failures == 0).then_some(error));
        self.failures += 1;
    }
}

impl Drop for Speaker {
    fn drop(&mut self) {
        self.children.end_all();
    }
}

/// For speech that nothing interrupts.
pub(crate) fn to_the_end(pause: Duration) -> bool {
    std::thread::sleep(pause);
    false
}
