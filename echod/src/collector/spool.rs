//! Drains the spool: in order, with the original times, and deleting only what is committed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Result, bail};
use echo_hook::spool::Spool;
use echo_proto::wire::{Delivery, Greeting, MAX_INPUT_BYTES, Request};

use super::Inbox;
use super::outbox::Outbox;
use super::transcripts::Transcripts;
use crate::engine::{Content, Input};
use crate::{delivery, is_out_of_descriptors};

const MAX_HEADER_BYTES: u64 = 64 << 10;

/// How many of the hooks' losses have been reported.
const LOST_NOTE: &str = "spool_lost";

pub(super) fn drain(
    spool: &Spool,
    transcripts: &mut Transcripts,
    out: &mut Outbox,
    inbox: &Inbox,
) -> Result<()> {
    let mut drained_any = false;
    loop {
        let entries = match spool.entries() {
            Err(error) if is_out_of_descriptors(&error) => return Err(error.into()),
            entries => entries.unwrap_or_default(),
        };
        if entries.is_empty() {
            break;
        }
        for entry in entries {
            if inbox.is_stopping() {
                bail!("the daemon is stopping");
            }
            let input = read(&entry, out)?;
            // What the session wrote before this hook ran goes first.
            if let Some(Input { content: Content::Observed(observation), .. }) = &input
                && let Some(transcript) = &observation.origin.transcript
            {
                let until = Some(observation.origin.at);
                while !transcripts.catch_up(transcript, until, out)? && !inbox.is_stopping() {}
            }
            out.batch.inputs.extend(input);
            out.drained.push(entry);
            out.commit_if_full()?;
        }
        out.commit()?;
        drained_any = true;
    }
    if drained_any {
        let _ = spool.mark_empty();
        echo_platform::release_freed_memory();
    }
    report_losses(spool, out)
}

/// `None` if the entry has gone.
fn read(entry: &Path, out: &Outbox) -> Result<Option<Input>> {
    match read_frame(entry) {
        Ok((delivery, payload)) => {
            Ok(Some(delivery::decode(delivery, &payload, out.engine.redactor())))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if is_out_of_descriptors(&error) => Err(error.into()),
        Err(error) => {
            let content = Content::Skipped(format!("a torn spool entry ({})", error.kind()));
            let once = entry.file_name().map(|name| name.as_encoded_bytes().to_vec());
            Ok(Some(Input { once, ..content.into() }))
        }
    }
}

fn read_frame(entry: &Path) -> io::Result<(Delivery, Vec<u8>)> {
    let (mut file, mut header) = (BufReader::new(File::open(entry)?), Vec::new());
    file.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut header)?;
    let Request::Hook(delivery) = serde_json::from_slice::<Greeting>(&header)?.request else {
        return Err(ErrorKind::InvalidData.into());
    };
    let length =
        delivery.bytes.filter(|&bytes| bytes <= MAX_INPUT_BYTES).ok_or(ErrorKind::InvalidData)?;
    let mut payload = vec![0; length];
    file.read_exact(&mut payload)?;
    Ok((delivery, payload))
}

fn report_losses(spool: &Spool, out: &mut Outbox) -> Result<()> {
    let lost = spool.lost();
    let reported = match out.losses_reported {
        Some(reported) => reported,
        None => out.engine.feed().note(LOST_NOTE)?.unwrap_or(0),
    };
    if lost != reported {
        // A counter that went down was deleted, and began again.
        let count = lost.checked_sub(reported).unwrap_or(lost);
        let message =
            format!("Lost {count} hook events: echod was away, and the spool or the disk was full");
        out.batch
            .inputs
            .extend((count > 0).then(|| Content::Lost { message, count: Some(count) }.into()));
        out.batch.notes.push((LOST_NOTE, lost.into()));
        out.commit()?;
        let _ = spool.mark_empty();
    }
    out.losses_reported = Some(lost);
    Ok(())
}
