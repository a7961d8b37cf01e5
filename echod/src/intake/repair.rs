//! Makes JSON as it really comes into JSON that a strict parser takes.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\uXXXX".len();

/// Drops a byte order mark, and turns invalid UTF-8 and lone surrogate escapes into U+FFFD.
pub(super) fn repair(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The strict check is several times quicker, and nearly always passes.
    let mut text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
    let mut from = 0;
    while let Some(at) = next_lone_surrogate(text.as_bytes(), from) {
        from = at + ESCAPE_BYTES;
        text.to_mut().replace_range(at..from, r"\ufffd");
    }
    text
}

fn next_lone_surrogate(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let at = from + memchr::memmem::find(&text[from..], br"\u")?;
        let backslashes_before = text[from..at].iter().rev().take_while(|&&b| b == b'\\').count();
        from = match (code_unit(text, at), code_unit(text, at + ESCAPE_BYTES)) {
            _ if backslashes_before % 2 == 1 => at + 2,
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 2 * ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => return Some(at),
            _ => at + 2,
        };
    }
}

fn code_unit(text: &[u8], at: usize) -> Option<u32> {
    let digits = text.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
}

/// Puts quotes around the numbers that no `f64` holds, such as `1e999`. `None` if there are none.
pub(super) fn quote_huge_numbers(text: &str) -> Option<String> {
    let mut quoted = String::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        let rest = &text.as_bytes()[at..];
        let length = match byte {
            b'"' => string_length(rest),
            b'-' | b'0'..=b'9' => {
                rest.iter().take_while(|b| b"0123456789+-.eE".contains(b)).count()
            }
            _ => 1,
        };
        if let Some(number) = text.get(at..at + length).filter(|_| *byte != b'"' && length > 1)
            && number.parse().is_ok_and(f64::is_infinite)
        {
            quoted.extend([&text[copied..at], "\"", number, "\""]);
            copied = at + length;
        }
        at += length;
    }
    (copied > 0).then(|| quoted + &text[copied..])
}

/// With its quotes.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(found) = text.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[length + found] == b'"' {
            return length + found + 1;
        }
        length += found + 2;
    }
    text.len()
}
