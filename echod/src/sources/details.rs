//! The small file beside a transcript in which an agent may keep a session's name.

use std::path::Path;

use echo_common::Time;
use echo_proto::Source;

use super::outbox::Outbox;
use super::status_files::read_file;
use crate::adapters::Adapter;
use crate::intake;
use crate::model::{Marks, Observation};

/// `path` is the transcript, or any file beside it.
pub(super) fn read_beside(
    path: &Path,
    adapter: &'static dyn Adapter,
    out: &mut Outbox,
) -> Option<()> {
    let format = adapter.transcripts()?;
    let file = path.with_file_name(format.details_file()?);
    let mut origin = adapter.origin(Source::Transcript, Time::now(), Marks::default());
    origin.session_id = format.session_in_path(&file)?;
    out.engine.sources_of(&origin.session_id)?;
    let (bytes, _) = read_file(&file).ok()?;
    let redactor = out.engine.redactor();
    let label = |text: &str| intake::label(text, &redactor);
    let facts = format.read_details(&String::from_utf8_lossy(&bytes), &label, &mut origin);
    out.batch.inputs.push(Observation { origin, facts }.into());
    Some(())
}
