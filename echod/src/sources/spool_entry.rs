//! One file in the spool: a hook's greeting, and then its payload.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use echo_proto::wire::{Delivery, Greeting, MAX_INPUT_BYTES, Request};

use crate::engine::{Content, Input, hook_payload};
use crate::intake::{self, Redactor};
use crate::is_out_of_descriptors;
use crate::model::FieldNames;

const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Empty if the payload names no session.
pub(super) fn session_id(entry: &Path) -> io::Result<String> {
    let mut file =
        BufReader::new(File::open(entry)?.take(MAX_HEADER_BYTES + MAX_INPUT_BYTES as u64));
    let mut header = Vec::new();
    file.read_until(b'\n', &mut header)?;
    let Some(adapter) = delivery_in(&header).ok().and_then(|it| hook_payload::adapter_of(&it))
    else {
        return Ok(String::new());
    };
    if let Some(id) = adapter.peek_session_id(file.fill_buf()?) {
        return Ok(id);
    }
    let mut payload = Vec::new();
    file.read_to_end(&mut payload)?;
    let parsed = intake::parse(&payload, &Redactor::OFF, FieldNames::NONE).ok();
    Ok(parsed.and_then(|(fields, _)| adapter.session_id(&fields)).unwrap_or_default())
}

/// `None` if the entry has gone. Fails only if trying again could help.
pub(super) fn read(entry: &Path, redactor: &Redactor) -> io::Result<Option<Input>> {
    match read_frame(entry) {
        Ok((delivery, payload)) => Ok(Some(hook_payload::decode(delivery, &payload, redactor))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if is_out_of_descriptors(&error) => Err(error),
        Err(error) => {
            let content = Content::Skipped(format!("a torn spool entry ({})", error.kind()));
            let once = entry.file_name().map(|name| name.as_encoded_bytes().to_vec());
            Ok(Some(Input { once, ..content.into() }))
        }
    }
}

fn read_frame(entry: &Path) -> io::Result<(Delivery, Vec<u8>)> {
    let mut file = BufReader::new(File::open(entry)?);
    let mut header = Vec::new();
    file.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut header)?;
    let delivery = delivery_in(&header)?;
    let length =
        delivery.bytes.filter(|&bytes| bytes <= MAX_INPUT_BYTES).ok_or(ErrorKind::InvalidData)?;
    let mut payload = vec![0; length];
    file.read_exact(&mut payload)?;
    Ok((delivery, payload))
}

fn delivery_in(header: &[u8]) -> io::Result<Delivery> {
    match serde_json::from_slice::<Greeting>(header)?.request {
        Request::Hook(delivery) => Ok(delivery),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}
