//! How rules read text. A rule that runs into the end of it might decide otherwise once more has
//! arrived, and the cursor notes that, so that no rule needs to know about streaming.

use std::cell::Cell;
use std::ops::Range;

/// Rules look no further back than this.
const LOOKBEHIND_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// The rule will find no more secrets before this.
    start: usize,
    /// The lowest `start` of any cursor that has run into the end.
    settled: &'a Cell<usize>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, at: usize, settled: &'a Cell<usize>) -> Self {
        Self { text, at, start: at, settled }
    }

    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// Promises that the rule is done with what it has read.
    pub(super) fn settle(&mut self) {
        self.start = self.at;
    }

    pub(super) fn slice(&self, range: Range<usize>) -> &'a str {
        &self.text[range]
    }

    /// The line up to here.
    pub(super) fn before(&self) -> &'a str {
        let start = self.text.ceil_char_boundary(self.at.saturating_sub(LOOKBEHIND_BYTES));
        let before = &self.text[start..self.at];
        memchr::memrchr(b'\n', before.as_bytes()).map_or(before, |end| &before[end + 1..])
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, offset: usize) -> Option<u8> {
        let byte = self.text.as_bytes().get(self.at + offset).copied();
        if byte.is_none() {
            self.settled.set(self.settled.get().min(self.start));
        }
        byte
    }

    /// Whether this comes next, in either case.
    pub(super) fn sees(&self, expected: &str) -> bool {
        let is_at = |(offset, byte): (usize, u8)| {
            self.peek_at(offset).is_some_and(|found| found.eq_ignore_ascii_case(&byte))
        };
        expected.bytes().enumerate().all(is_at)
    }

    pub(super) fn sees_one_of(&self, bytes: &[u8]) -> bool {
        self.peek().is_some_and(|byte| bytes.contains(&byte))
    }

    /// Whether only blanks or a comment are left of the line.
    pub(super) fn sees_line_end(mut self) -> bool {
        self.skip_blanks();
        self.peek().is_none() || self.sees_one_of(b"\r\n#") || self.sees(r"\n")
    }

    pub(super) fn eat(&mut self, expected: &str) -> bool {
        self.eat_any(&[expected]).is_some()
    }

    pub(super) fn eat_any<'e>(&mut self, expected: &[&'e str]) -> Option<&'e str> {
        let found = expected.iter().find(|expected| self.sees(expected))?;
        self.at += found.len();
        Some(found)
    }

    /// Moves on by at least this many bytes, to a character's start.
    pub(super) fn skip(&mut self, bytes: usize) {
        self.at = self.text.ceil_char_boundary(self.at + bytes);
    }

    /// Moves past what is no secret however it goes on, and settles there.
    pub(super) fn pass_over(&mut self, accept: impl Fn(u8) -> bool) {
        self.skip(self.text[self.at..].bytes().take_while(|byte| accept(*byte)).count());
        self.settle();
    }

    pub(super) fn skip_blanks(&mut self) -> bool {
        !self.take_while(|byte| byte == b' ' || byte == b'\t').is_empty()
    }

    pub(super) fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        self.take_at_most(usize::MAX, accept)
    }

    pub(super) fn take_at_most(&mut self, limit: usize, accept: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        let mut length = 0;
        while length < limit && self.peek_at(length).is_some_and(&accept) {
            length += 1;
        }
        self.skip(length);
        &self.text[start..self.at]
    }
}

/// Whether a word can begin after this text. In logs, one follows `\n` or a colour code directly.
pub(super) fn is_word_start(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] => true,
        [code @ .., b'm' | b'K'] => {
            code.iter().rev().take(16).find(|byte| !matches!(byte, b'0'..=b'9' | b';'))
                == Some(&b'[')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Whether `word`, in either case, is in a list that is in lower case and separated by spaces.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    let list = list.as_bytes();
    let word = word.as_bytes();
    let Some(initial) = word.first().filter(|_| !word.contains(&b' ')) else { return false };
    // Several times quicker than splitting the list, and rules spend most of their time here.
    memchr::memchr_iter(initial.to_ascii_lowercase(), list).any(|start| {
        let end = start + word.len();
        (start == 0 || list[start - 1] == b' ')
            && list.get(end).is_none_or(|&byte| byte == b' ')
            && list.get(start..end).is_some_and(|listed| listed.eq_ignore_ascii_case(word))
    })
}
