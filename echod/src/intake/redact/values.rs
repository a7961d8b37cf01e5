//! Where a value begins and ends.

use std::ops::Range;

use super::cursor::Cursor;
use super::shape::{self, Shape};

const STRING_PREFIXES: [&str; 8] = ["b", "E", "r", "u", "f", "N", "@", "$"];
const MAX_ELEMENT_BYTES: usize = 4 << 10;

/// The inside of a string. Its quotes may be escaped, as in JSON within JSON, or tripled.
/// One that is not closed runs to the end of its line.
pub(super) fn quoted(cursor: &mut Cursor) -> Option<Range<usize>> {
    let mut reader = *cursor;
    reader.eat_any(&STRING_PREFIXES);
    let opening = reader.position();
    let escapes = reader.take_at_most(7, |byte| byte == b'\\').len();
    let is_multiline = reader.eat_any(&[r#"""""#, "'''", "\"", "'", "&quot;"])?.len() == 3;
    let start = reader.position();
    let quote = reader.slice(opening..reader.position());
    loop {
        reader.take_while(|byte| !b"\\\"'&\r\n".contains(&byte));
        let end = reader.position();
        // SQL and YAML escape a quote by doubling it.
        if quote == "'" && end > start && reader.eat("''") {
            continue;
        }
        let has_ended = reader.peek().is_none() || !is_multiline && reader.sees_one_of(b"\r\n");
        if has_ended || reader.eat(quote) {
            let is_string = !is_between_strings(cursor.before(), quote, reader.slice(start..end));
            return is_string.then(|| {
                *cursor = reader;
                start..end
            });
        }
        let backslashes = reader.take_while(|byte| byte == b'\\').len();
        let is_escaped = backslashes % 2 == 1 || escapes > 0;
        if backslashes == 0 || is_escaped && !reader.sees_one_of(b"\r\n") {
            reader.skip(1);
        }
    }
}

pub(super) fn sees_quote(mut cursor: Cursor) -> bool {
    cursor.eat_any(&STRING_PREFIXES);
    cursor.sees_one_of(b"\"'`\\")
}

/// Whether what looks like a string is the code between two, as it is in `"token=" + token + "&"`
/// and in `grep "password=" . && echo "done"`.
fn is_between_strings(before: &str, quote: &str, inside: &str) -> bool {
    let is_code = inside.is_empty()
        || inside
            .starts_with([' ', '\t', ';', '|', '&', '<', '>', ')', ']', '}', ',', '+', '.', ':'])
        || [" && ", " | ", " || ", "; "].iter().any(|operator| inside.contains(operator));
    let quotes = before.match_indices(quote).filter(|(at, _)| !before[..*at].ends_with('\\'));
    is_code && quotes.count() % 2 == 1
}

/// A value with no quotes, less the punctuation that follows it.
pub(super) fn bare(cursor: &mut Cursor) -> Range<usize> {
    let start = cursor.position();
    loop {
        cursor.take_while(is_plain);
        if !continues(*cursor) {
            break;
        }
        cursor.skip(1);
    }
    let mut value = cursor.slice(start..cursor.position());
    if !value.ends_with("...") {
        let is_opened = value.contains(['(', '[', '{']);
        value = value.trim_end_matches(|c| c == '.' || !is_opened && ")]}".contains(c));
    }
    start..start + value.len()
}

/// The text of an XML element.
pub(super) fn element(cursor: &mut Cursor) -> Option<Range<usize>> {
    let end = if cursor.eat("<![CDATA[") { "]]" } else { "</" };
    cursor.take_at_most(128, |byte| byte.is_ascii_whitespace());
    let start = cursor.position();
    let text = cursor.take_at_most(MAX_ELEMENT_BYTES, |byte| {
        !b"\n>".contains(&byte) && byte != end.as_bytes()[0]
    });
    cursor.take_at_most(128, |byte| byte.is_ascii_whitespace());
    cursor.sees(end).then(|| start..start + text.trim_end().len())
}

/// Lines of the same indentation that each hold one word, as in a YAML block.
pub(super) fn block(cursor: &mut Cursor) -> Option<Range<usize>> {
    let start = cursor.position();
    let indentation = cursor.before();
    let is_in_word = |byte: u8| byte > b' ' && !b":(".contains(&byte);
    let mut next = *cursor;
    while !next.take_while(is_in_word).is_empty() && next.sees_line_end() {
        *cursor = next;
        if next.eat_any(&["\r\n", "\n"]).is_none() || !next.eat(indentation) {
            break;
        }
    }
    (cursor.position() > start).then(|| start..cursor.position())
}

pub(super) fn quoted_or_bare(cursor: &mut Cursor) -> Range<usize> {
    quoted(cursor).unwrap_or_else(|| bare(cursor))
}

fn is_plain(byte: u8) -> bool {
    byte > b' ' && !b"\"'`\\;&|,<>".contains(&byte)
}

/// Whether a separator is part of a password, rather than followed by a command or a parameter.
fn continues(mut cursor: Cursor) -> bool {
    if cursor.eat("\\") {
        return cursor.peek().is_some_and(|byte| byte > b' ' && !b"nrt\"'\\".contains(&byte));
    }
    if cursor.sees("</") || cursor.eat_any(&[";", "&", "|", ",", "<", ">"]).is_none() {
        return false;
    }
    let rest = cursor.take_while(is_plain);
    !rest.contains(['=', ':', '/'])
        && (rest.contains(|c: char| c.is_ascii_digit())
            || shape::has_both_cases(rest)
            || rest.len() == 1)
}

/// Whether a call, an index, a type with parameters or an operator comes next.
pub(super) fn sees_expression(mut cursor: Cursor) -> bool {
    if cursor.sees_one_of(b"([{<=>|?") || cursor.sees("--") {
        return true;
    }
    cursor.take_at_most(2, |byte| b"&*!@:$-".contains(&byte));
    let name = cursor.take_at_most(64, is_in_identifier);
    let is_applied = cursor.eat_any(&["(", "[", "{", "::", "->", "?.", "!(", "![", "!."]).is_some()
        || cursor.eat("<") && !cursor.sees("/");
    is_applied && (Shape::of(name) <= Shape::Words || cursor.sees(")"))
}

pub(super) fn is_in_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.'
}
