//! Turns a transcript's lines into inputs. History makes no event, but it does say which calls were
//! under way when it ended.

use std::io;

use echo_common::Time;
use echo_proto::Source;

use super::outbox::Outbox;
use super::tail::Tail;
use super::transcript_file::TranscriptFile;
use crate::adapters::{LineId, TranscriptLine};
use crate::engine::{self, Content, Input, WholeRequest};
use crate::intake::{self, Line};
use crate::journal::Position;
use crate::model::{Call, Fact, Observation, Origin, digest};
use crate::{FAULT, unless_it_panics};

// Flags of a position. They are stored.
/// The offset began at the very end of the history, so times need not separate the two.
pub(super) const EXACT: u8 = 0x10;
/// What was under way at the end of the history has been reported.
const UNDERWAY_REPORTED: u8 = 0x20;
/// The file has had no history so far.
const NO_HISTORY: u8 = 0x40;

pub(super) const SLICE_BYTES: u64 = 128 << 10;

pub(super) struct LineReader<'a> {
    file: &'a TranscriptFile,
    session_id: String,
    out: &'a mut Outbox,
}

impl<'a> LineReader<'a> {
    pub(super) fn new(file: &'a TranscriptFile, out: &'a mut Outbox) -> Self {
        Self { file, session_id: file.session_id(&out.engine.redactor()).unwrap_or_default(), out }
    }

    /// Reads one commit's worth of the lines that are stamped from `history_end` to `until`. Returns
    /// the new position, and whether that was all.
    pub(super) fn read_slice(
        &mut self,
        mut tail: Tail,
        history_end: Time,
        until: Time,
    ) -> io::Result<(Position, bool)> {
        let is_exact = tail.position.flags & EXACT != 0;
        let oldest =
            if is_exact { history_end - self.file.format.stamp_lead() } else { history_end };
        let slice_end = tail.position.offset + SLICE_BYTES;
        if tail.position.offset == 0 {
            tail.position.flags |= NO_HISTORY;
        }
        let is_done = loop {
            let bytes = match tail.next_line()? {
                Some(Line::Whole(bytes)) => bytes,
                Some(Line::Oversized) => {
                    let what = engine::oversized(&self.describe_line());
                    self.out.batch.inputs.push(Content::Skipped(what).into());
                    continue;
                }
                None => break true,
            };
            match self.parse(&bytes) {
                Ok(Some((line, _))) if line.written_at.is_some_and(|at| at < oldest) => {
                    tail.position.flags &= !NO_HISTORY;
                }
                Ok(Some((line, _)))
                    if line.written_at.is_some_and(|at| is_later(at, until, Time::now())) =>
                {
                    tail.put_back();
                    break true;
                }
                Ok(Some((line, origin))) => self.report(line, origin, &bytes, &mut tail)?,
                Ok(None) => {}
                Err(content) => self.out.batch.inputs.push(content.into()),
            }
            if self.out.is_full() || tail.position.offset >= slice_end {
                break false;
            }
        };
        Ok((Position { history_end: Some(history_end), ..tail.close()? }, is_done))
    }

    /// Reports the calls that the lines before the tail's position show to have begun since `since`.
    pub(super) fn report_underway(
        &mut self,
        mut tail: Tail,
        since: Time,
        origin: &Origin,
    ) -> io::Result<Position> {
        self.report_underway_once(&mut tail, Some(since), origin)?;
        tail.close()
    }

    fn report(
        &mut self,
        mut line: TranscriptLine,
        origin: Origin,
        bytes: &[u8],
        tail: &mut Tail,
    ) -> io::Result<()> {
        match &mut line.facts[..] {
            [Fact::Totals(totals)] => {
                totals.includes_history = tail.position.flags & NO_HISTORY == 0;
            }
            [Fact::Title(_)] => {}
            // A new turn leaves whatever was under way behind.
            [Fact::Prompt(_)] => tail.position.flags |= UNDERWAY_REPORTED,
            _ => self.report_underway_once(tail, None, &origin)?,
        }
        let once = Some(self.once_key(&line, bytes, tail.position.offset));
        let mut observation = Observation { origin, facts: line.facts };
        let request = observation.asked_call().map(|call| {
            let whole =
                intake::parse_verbatim(bytes).and_then(|it| self.file.adapter.read_request(it));
            WholeRequest::bind(
                whole,
                bytes,
                call,
                String::new(),
                false,
                &self.out.engine.redactor(),
            )
        });
        self.out.batch.inputs.push(Input { once, request, ..observation.into() });
        Ok(())
    }

    fn report_underway_once(
        &mut self,
        tail: &mut Tail,
        since: Option<Time>,
        reporting: &Origin,
    ) -> io::Result<()> {
        if tail.position.flags & UNDERWAY_REPORTED != 0 {
            return Ok(());
        }
        let mut calls = Vec::<Call>::new();
        let mut model = None;
        let mut agent_id = None;
        for bytes in tail.recent_history()?.split(|&byte| byte == b'\n') {
            let Ok(Some((line, origin))) = self.parse(bytes) else { continue };
            for fact in line.facts {
                match fact {
                    Fact::CallStarted(call) if since.is_none_or(|since| origin.at >= since) => {
                        calls.push(call);
                    }
                    Fact::CallFinished(result) => calls.retain(|call| call.id != result.id),
                    Fact::Prompt(_) | Fact::TurnEnded(_) | Fact::TurnSeemsOver(_) => calls.clear(),
                    _ => {}
                }
            }
            model = origin.model.or(model);
            agent_id = origin.agent_id;
        }
        // A model alone is no reason to believe in a session, but a status file is.
        if !calls.is_empty() || since.is_some() && model.is_some() {
            let origin = Origin { model, agent_id, turn_id: None, ..reporting.clone() };
            let facts = vec![Fact::CallsUnderway(calls)];
            self.out.batch.inputs.push(Observation { origin, facts }.into());
        }
        tail.position.flags |= UNDERWAY_REPORTED;
        Ok(())
    }

    /// `None` for a line that says nothing of use.
    fn parse(&self, bytes: &[u8]) -> Result<Option<(TranscriptLine, Origin)>, Content> {
        let TranscriptFile { adapter, format, path } = self.file;
        if bytes.trim_ascii().is_empty() || !format.may_matter(bytes) {
            return Ok(None);
        }
        let rejected = |why| Content::Rejected(format!("{}: {why}", self.describe_line()));
        let read = || {
            let redactor = &self.out.engine.redactor();
            let (fields, marks) =
                intake::parse(bytes, redactor, adapter.field_names()).map_err(rejected)?;
            let mut origin = adapter.origin(Source::Transcript, Time::now(), marks);
            origin.session_id.clone_from(&self.session_id);
            let line = format.read_line(fields, path, &mut origin);
            let Some(line) = line.filter(|line| !line.facts.is_empty()) else { return Ok(None) };
            if origin.session_id.is_empty() {
                return Err(rejected("neither it nor its file names a session".into()));
            }
            origin.at = line.written_at.unwrap_or(origin.at);
            origin.transcript.get_or_insert_with(|| path.clone());
            Ok(Some((line, origin)))
        };
        let skipped = || Err(Content::Skipped(format!("{} {FAULT}", self.describe_line())));
        unless_it_panics(read).unwrap_or_else(skipped)
    }

    /// The same for a line that is read again. Time comes first, to keep keys together on disk.
    fn once_key(&self, line: &TranscriptLine, bytes: &[u8], offset: u64) -> Vec<u8> {
        let millis = (line.written_at.unwrap_or_default().unix() * 1000.0) as u64;
        let id = match &line.id {
            LineId::Own(id) => digest::of([id]),
            LineId::Text => digest::of([bytes]),
            LineId::Place => {
                digest::of([&self.file.key().to_le_bytes(), &offset.to_le_bytes(), bytes])
            }
        };
        [millis.to_be_bytes(), id.to_be_bytes()].concat()
    }

    fn describe_line(&self) -> String {
        format!("a line of {}", self.file.path.display())
    }
}

/// A time in the future is from before the clock was set back, and so comes before all others.
fn is_later(time: Time, than: Time, now: Time) -> bool {
    (time <= now, time) > (than <= now, than)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_stamped_before_the_clock_was_set_back_comes_first() {
        let in_order = [110.0, 120.0, 80.0, 90.0].map(Time::from_unix);
        let now = Time::from_unix(100.0);
        assert!(in_order.is_sorted_by(|&a, &b| is_later(b, a, now) && !is_later(a, b, now)));
    }
}
