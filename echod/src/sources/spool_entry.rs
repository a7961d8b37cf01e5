//! One file in the spool: a hook's greeting, and then its payload.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use echo_proto::wire::{Delivery, Greeting, MAX_INPUT_BYTES, Request};

use crate::adapters::claude_code::hook;
use crate::engine::{Content, Input, delivery};
use crate::intake::Redactor;
use crate::is_out_of_descriptors;

const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Empty if the payload names no session.
pub(super) fn session_id(entry: &Path) -> io::Result<String> {
    let mut file =
        BufReader::new(File::open(entry)?.take(MAX_HEADER_BYTES + MAX_INPUT_BYTES as u64));
    file.skip_until(b'\n')?;
    if let Some(id) = hook::leading_session_id(file.fill_buf()?) {
        return Ok(id);
    }
    let mut payload = Vec::new();
    file.read_to_end(&mut payload)?;
    Ok(hook::session_id(&payload).unwrap_or_default())
}

/// `None` if the entry has gone. Fails only if trying again could help.
pub(super) fn read(entry: &Path, redactor: &Redactor) -> io::Result<Option<Input>> {
    match read_frame(entry) {
        Ok((delivery, payload)) => Ok(Some(delivery::decode(delivery, &payload, redactor))),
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
