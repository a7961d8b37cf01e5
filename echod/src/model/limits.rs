//! The size limits, and cutting an event down to them evenly, so that its shape survives.

use std::io;

use echo_proto::Event;
use serde::Serialize;
use serde_json::Value;

/// Ids, names and paths are cut here, so that only content can make an event large.
pub(crate) const MAX_LABEL_BYTES: usize = 2 << 10;

const MAX_TARGET_BYTES: usize = 4 << 10;

/// Any longer string is cut.
pub(crate) const MAX_STRING_BYTES: usize = 64 << 10;

/// An event's JSON is no longer than this.
pub(crate) const MAX_EVENT_BYTES: usize = 256 << 10;

/// A request is kept whole up to this size.
pub(crate) const MAX_WHOLE_BYTES: usize = 16 << 20;

/// A container at this level is cut. serde_json and others refuse to read that deep.
pub(crate) const MAX_DEPTH: usize = 128;

/// Stands where a container was cut off.
pub(crate) const ELLIPSIS: &str = "…";

/// A container may keep one item for every so many bytes that a string may.
const BYTES_PER_ITEM: usize = 16;

/// Cuts at a character boundary. Returns whether there was anything to cut.
pub(crate) fn cut(text: &mut String, limit: usize) -> bool {
    let too_long = text.len() > limit;
    text.truncate(text.floor_char_boundary(limit));
    too_long
}

/// Cuts a command, path or URL, and shows that it did. One that has been cut stays as it is.
pub(crate) fn cut_target(target: &mut String) {
    let was_cut = target.strip_suffix(ELLIPSIS).is_some_and(|it| it.len() <= MAX_TARGET_BYTES);
    if !was_cut && cut(target, MAX_TARGET_BYTES) {
        target.push_str(ELLIPSIS);
    }
}

/// Cuts a value down to what an event could hold. Returns whether it had to.
pub(crate) fn fit_value(value: &mut Value) -> bool {
    let mut limits = ever_tighter();
    let mut was_cut = false;
    while !fits(value)
        && let Some(limit) = limits.next()
    {
        was_cut = true;
        shrink(value, limit);
    }
    was_cut
}

/// Makes the event fit, and marks it if it did not. Results give way before what was asked.
pub(crate) fn fit_event(event: &mut Event) {
    // A payload sits one level deeper in its event than it did in the input.
    event.truncated |= event.payload.as_mut().is_some_and(|payload| flatten(payload, 2));
    for limit in ever_tighter() {
        for shrink_part in [shrink_results, shrink_requests] {
            if fits(event) {
                return;
            }
            event.truncated = true;
            shrink_part(event, limit);
        }
    }
}

fn ever_tighter() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(MAX_STRING_BYTES), |&limit| (limit > 0).then_some(limit / 2))
}

fn shrink_results(event: &mut Event, limit: usize) {
    let values = [&mut event.tool_output, &mut event.payload, &mut event.metadata];
    values.into_iter().flatten().for_each(|value| shrink(value, limit));
}

fn shrink_requests(event: &mut Event, limit: usize) {
    event.tool_input.iter_mut().for_each(|input| shrink(input, limit));
    event.questions.truncate(limit / BYTES_PER_ITEM);
    let mut texts: Vec<_> =
        [&mut event.text, &mut event.message, &mut event.detail].into_iter().flatten().collect();
    let mut lists = vec![&mut event.options, &mut event.answers, &mut event.targets];
    for question in &mut event.questions {
        texts.push(&mut question.text);
        lists.push(&mut question.options);
    }
    for list in lists {
        list.truncate(limit / BYTES_PER_ITEM);
        texts.extend(list);
    }
    for text in texts {
        cut(text, limit);
    }
}

fn shrink(value: &mut Value, limit: usize) {
    let mut room = limit / BYTES_PER_ITEM;
    match value {
        Value::String(text) => drop(cut(text, limit)),
        Value::Array(items) => {
            items.truncate(room);
            items.iter_mut().for_each(|item| shrink(item, limit));
        }
        Value::Object(fields) => fields.retain(|_, field| {
            shrink(field, limit);
            room.checked_sub(1).inspect(|&left| room = left).is_some()
        }),
        _ => {}
    }
}

/// Cuts off what lies too deep, given the value's own level. Returns whether there was any.
fn flatten(value: &mut Value, level: usize) -> bool {
    let any_cut = |was_cut, inner| flatten(inner, level + 1) || was_cut;
    match value {
        Value::Array(_) | Value::Object(_) if level >= MAX_DEPTH => {
            *value = ELLIPSIS.into();
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, any_cut),
        Value::Object(fields) => fields.values_mut().fold(false, any_cut),
        _ => false,
    }
}

fn fits(value: &impl Serialize) -> bool {
    struct BytesLeft(usize);

    impl io::Write for BytesLeft {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    serde_json::to_writer(BytesLeft(MAX_EVENT_BYTES), value).is_ok()
}
