//! Private key blocks, also where each line is quoted, numbered or escaped.

use std::ops::Range;

use super::cursor::Cursor;

pub(super) const HEADER: &str = "-----BEGIN";
pub(super) const FOOTER: &str = "-----END";

/// A key has ended after this many bytes with none of its lines. There is room for PGP's headers.
const MAX_GAP_BYTES: usize = 160;
const SHORTEST_LINE: usize = 20;

pub(super) fn find(cursor: &mut Cursor) -> Option<Range<usize>> {
    let start = cursor.position();
    cursor.skip(HEADER.len());
    if !title(cursor)?.contains("PRIVATE KEY") {
        return None;
    }
    let header_end = cursor.position();
    let mut reader = *cursor;
    let mut end = header_end;
    while reader.position() - end < MAX_GAP_BYTES && reader.peek().is_some() && !reader.sees(HEADER)
    {
        let gap = reader.slice(end..reader.position());
        if reader.eat(FOOTER) {
            if end > header_end || is_short_key(gap) {
                title(&mut reader);
                end = reader.position();
            }
            break;
        }
        let run = reader.take_while(is_base64_byte);
        if run.is_empty() {
            reader.skip(1);
        } else if run.len() >= SHORTEST_LINE && (is_base64(run) || !run.contains('/'))
            || reader.peek().is_none() && gap.ends_with('\n')
        {
            end = reader.position();
        }
    }
    // A header with no key is code that looks for one, unless the key is in the next string.
    let is_key = end > header_end || cursor.peek().is_none();
    cursor.skip(end - header_end);
    is_key.then_some(start..end)
}

fn title<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    let title = cursor.take_at_most(40, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    cursor.eat("-----").then_some(title)
}

fn is_short_key(text: &str) -> bool {
    let text = text.replace(r"\n", "");
    text.bytes().any(is_base64_byte)
        && text.bytes().all(|byte| is_base64_byte(byte) || b" \t\r\n.".contains(&byte))
}

fn is_base64_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// Rather than a path, which has few capitals.
pub(super) fn is_base64(run: &str) -> bool {
    6 * run.bytes().filter(u8::is_ascii_uppercase).count() >= run.len()
}
