//! Turns a transcript's lines into inputs. History makes no event, but it does say what was
//! under way when the news began.

use std::io;
use std::path::Path;

use super::outbox::Outbox;
use super::tail::Tail;
use crate::adapters::claude_code::transcript::{self, Entry};
use crate::engine::{Content, Input, delivery};
use crate::intake::{self, Line};
use crate::journal::Position;
use crate::model::{Call, Fact, Observation, Origin, digest};
use crate::{FAULT, unless_it_panics};

/// The offset began at the very end of the history, so times need not tell the two apart.
pub(super) const EXACT: u8 = 0x10;
/// What was under way at the end of the history has been told.
const RECALLED: u8 = 0x20;
/// The file has had no history so far.
const ALL_NEWS: u8 = 0x40;

/// A line is stamped when its message begins, which may be this long before it is written.
pub(super) const STAMP_LEAD: f64 = 60.0;
pub(super) const SLICE_BYTES: u64 = 128 << 10;

pub(super) struct Reading<'a> {
    pub(super) path: &'a Path,
    /// Lines stamped before this are history.
    pub(super) horizon: f64,
    /// Lines stamped after this are left for later.
    pub(super) until: Option<f64>,
}

impl Reading<'_> {
    /// Reads one commit's worth. Returns the new position, and whether that was all.
    pub(super) fn slice(&self, mut tail: Tail, out: &mut Outbox) -> io::Result<(Position, bool)> {
        let horizon =
            self.horizon - if tail.position.flags & EXACT == 0 { 0.0 } else { STAMP_LEAD };
        let slice_end = tail.position.offset + SLICE_BYTES;
        if tail.position.offset == 0 {
            tail.position.flags |= ALL_NEWS;
        }
        let is_done = loop {
            let bytes = match tail.next_line()? {
                Some(Line::Whole(bytes)) => bytes,
                Some(Line::Oversized) => {
                    let what = delivery::oversized(&format!("a line of {}", self.path.display()));
                    out.batch.inputs.push(Content::Skipped(what).into());
                    continue;
                }
                None => break true,
            };
            match parse(&bytes, self.path, out) {
                Ok(Some(entry)) if entry.written_at.is_some_and(|at| at < horizon) => {
                    tail.position.flags &= !ALL_NEWS;
                }
                Ok(Some(entry))
                    if entry.written_at.zip(self.until).is_some_and(|(at, until)| at > until) =>
                {
                    tail.put_back();
                    break true;
                }
                Ok(Some(entry)) => self.tell(entry, &bytes, &mut tail, out)?,
                Ok(None) => {}
                Err(content) => out.batch.inputs.push(content.into()),
            }
            if out.is_full() || tail.position.offset >= slice_end {
                break false;
            }
        };
        Ok((Position { horizon: Some(self.horizon), ..tail.close()? }, is_done))
    }

    fn tell(
        &self,
        mut entry: Entry,
        line: &[u8],
        tail: &mut Tail,
        out: &mut Outbox,
    ) -> io::Result<()> {
        let Observation { origin, facts } = &mut entry.observation;
        match &mut facts[..] {
            [Fact::Totals(totals)] => totals.includes_history = tail.position.flags & ALL_NEWS == 0,
            // A new turn leaves whatever was under way behind.
            [Fact::Prompt(_)] => tail.position.flags |= RECALLED,
            _ => {
                tell_underway(tail, self.path, None, origin, out)?;
                tail.position.flags |= RECALLED;
            }
        }
        let once = Some(once_key(&entry, line));
        out.batch.inputs.push(Input { once, ..entry.observation.into() });
        Ok(())
    }
}

/// Tells what the lines before the tail's position show to have been under way since `since`.
pub(super) fn recall(
    mut tail: Tail,
    path: &Path,
    since: f64,
    origin: &Origin,
    out: &mut Outbox,
) -> io::Result<Position> {
    tell_underway(&tail, path, Some(since), origin, out)?;
    tail.position.flags |= RECALLED;
    tail.close()
}

fn tell_underway(
    tail: &Tail,
    path: &Path,
    since: Option<f64>,
    news: &Origin,
    out: &mut Outbox,
) -> io::Result<()> {
    if tail.position.flags & RECALLED != 0 {
        return Ok(());
    }
    let (mut calls, mut model, mut agent_id) = (Vec::<Call>::new(), None, None);
    for line in tail.recent_history()?.split(|&byte| byte == b'\n') {
        let Ok(Some(Entry { observation, .. })) = parse(line, path, out) else { continue };
        let Observation { origin, facts } = observation;
        (model, agent_id) = (origin.model.or(model), origin.agent_id);
        for fact in facts {
            match fact {
                Fact::CallStarted(call) if since.is_none_or(|since| origin.at >= since) => {
                    calls.push(call)
                }
                Fact::CallFinished(result) => calls.retain(|call| call.id != result.id),
                Fact::Prompt(_) | Fact::TurnEnded(_) | Fact::TurnSeemsOver(_) => calls.clear(),
                _ => {}
            }
        }
    }
    // A model alone is no reason to believe in a session, but a status file is.
    if !calls.is_empty() || since.is_some() && model.is_some() {
        let origin = Origin { model, agent_id, turn_id: None, ..news.clone() };
        out.batch
            .inputs
            .push(Observation { origin, facts: vec![Fact::CallsUnderway(calls)] }.into());
    }
    Ok(())
}

fn parse(line: &[u8], path: &Path, out: &Outbox) -> Result<Option<Entry>, Content> {
    if !transcript::may_matter(line) {
        return Ok(None);
    }
    let read = || {
        let (fields, marks) = intake::parse(line, out.engine.redactor())
            .map_err(|why| Content::Rejected(format!("a line of {}: {why}", path.display())))?;
        Ok(transcript::observe(fields, marks, path, echo_platform::now()))
    };
    let skipped = || Err(Content::Skipped(format!("a line of {} {FAULT}", path.display())));
    unless_it_panics(read).unwrap_or_else(skipped)
}

/// The same for a line that is read again or that a fork copied. Time first, to keep keys together.
fn once_key(entry: &Entry, line: &[u8]) -> Vec<u8> {
    let millis = (entry.written_at.unwrap_or_default() * 1000.0) as u64;
    let id = digest::of([entry.id.as_ref().map_or(line, String::as_bytes)]);
    [millis.to_be_bytes(), id.to_be_bytes()].concat()
}
