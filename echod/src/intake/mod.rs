//! The one way in for outside JSON: repaired, parsed in bounded memory, redacted, then cut.
//!
//! All that is stored derives from [`parse`], so it cannot leak a secret.

mod addresses;
mod bounded;
mod lines;
mod redact;
mod repair;
mod stream;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::bounded::Limits;
use crate::model::limits::{MAX_LABEL_BYTES, MAX_WHOLE_BYTES};
use crate::model::{FieldNames, Fields, Marks};

pub(crate) use addresses::{remove_email_addresses, without_email_addresses};
pub(crate) use lines::{Line, LineSplitter};
pub(crate) use redact::Redactor;
pub(crate) use stream::Streams;

/// The fields that hold a shell command, in any agent's JSON.
const COMMAND_FIELDS: [&str; 2] = ["cmd", "command"];

/// Reads one JSON object. The error says why not, and never quotes the input.
pub(crate) fn parse(
    bytes: &[u8],
    redactor: &Redactor,
    names: FieldNames,
) -> Result<(Fields, Marks), String> {
    let text = repair::repair(bytes);
    if text.trim_ascii().is_empty() {
        return Err("it is empty".into());
    }
    match bounded::parse(&text, redactor, names, Limits::STORED) {
        Ok((Value::Object(object), marks)) => Ok((Fields::from(object), marks)),
        Ok(_) => Err("it is not a JSON object".into()),
        Err(_) if bytes.iter().take(4).any(|&byte| byte == 0) => Err("it is not UTF-8".into()),
        Err(error) => Err(format!("it is not valid JSON: {error}")),
    }
}

/// Reads one JSON object with nothing cut or redacted. Never store what this returns.
pub(crate) fn parse_verbatim(bytes: &[u8]) -> Option<Fields> {
    let text = (bytes.len() <= MAX_WHOLE_BYTES).then(|| repair::repair(bytes))?;
    let (value, marks) =
        bounded::parse(&text, &Redactor::OFF, FieldNames::NONE, Limits::WHOLE).ok()?;
    (!marks.truncated).then(|| value.into())
}

/// A name or an id that comes from outside, but not as JSON.
pub(crate) fn label(text: &str, redactor: &Redactor) -> String {
    redactor.scrub(text, 0..text.floor_char_boundary(MAX_LABEL_BYTES)).0
}
