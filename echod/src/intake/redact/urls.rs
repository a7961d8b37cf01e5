//! Passwords that are known by their place in an address.

use std::ops::Range;

use super::cursor::{Cursor, is_listed};
use super::scan::Findings;
use super::shape::Shape;

const MAX_DSN_PASSWORD_BYTES: usize = 128;

/// `scheme://user:password@host`, and a token in the user's place.
pub(super) fn find_userinfo(cursor: &mut Cursor, found: &mut Findings) -> Option<Range<usize>> {
    cursor.eat_any(&["://", r":\/\/"]);
    let start = cursor.position();
    let user = cursor.take_while(is_in_user);
    let is_token =
        |user: &str| Shape::of(user) == Shape::Random && !user.contains(['.', '@', '\\']);
    if cursor.eat(":")
        && let Some(password) = password(cursor)
    {
        if password.is_empty() || cursor.slice(password.clone()).starts_with('x') {
            found.secrets.extend(is_token(user).then_some(start..start + user.len()));
        }
        return is_password(cursor.slice(password.clone())).then_some(password);
    }
    let (user, _host) = user.split_once('@')?;
    is_token(user).then_some(start..start + user.len())
}

/// People leave `@`, `/` and `#` unescaped in a password, so it runs up to the host's `@`.
fn password(cursor: &mut Cursor) -> Option<Range<usize>> {
    let start = cursor.position();
    let mut end = None;
    let is_port = !cursor.take_while(|byte| byte.is_ascii_digit()).is_empty();
    if is_port && cursor.sees_one_of(b"/?#,;") {
        return None;
    }
    while cursor.peek().is_some_and(is_in_address) && !cursor.sees("://") {
        match cursor.peek() {
            Some(b'@') => end = Some(cursor.position()),
            Some(b'/' | b'?' | b',' | b';') if end.is_some() => break,
            _ => {}
        }
        cursor.skip(1);
    }
    Some(start..end?)
}

/// `user:password@tcp(host)/database`
pub(super) fn find_in_go_dsn(cursor: &mut Cursor) -> Option<Range<usize>> {
    let password = after_colon(cursor.before()).filter(|password| is_password(password))?;
    Some(cursor.position() - password.len()..cursor.position())
}

/// Go's is the one form whose keyword comes after the secret, so `word:word` has to wait for it.
pub(super) fn settled_length(text: &str) -> usize {
    let start = text.ceil_char_boundary(text.len().saturating_sub(2 * MAX_DSN_PASSWORD_BYTES));
    text.len() - after_colon(&text[start..]).map_or(0, str::len)
}

/// What follows the first colon in the last word.
fn after_colon(text: &str) -> Option<&str> {
    let word = text.rsplit(|c: char| !c.is_ascii() || !is_in_address(c as u8)).next()?;
    let (_, rest) = word.rsplit("://").next()?.split_once(':')?;
    (rest.len() <= MAX_DSN_PASSWORD_BYTES).then_some(rest)
}

/// `host:port:database:user:password`, from the port on.
pub(super) fn find_in_pgpass(cursor: &mut Cursor) -> Option<Range<usize>> {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.*@".contains(&byte);
    let mut reader = *cursor;
    reader.skip(1);
    for _port_database_user in 0..3 {
        if reader.take_at_most(64, is_in_name).is_empty() || !reader.eat(":") {
            return None;
        }
    }
    // A search prints `file:5432:code`, and an ARN has wildcards between its colons too.
    if cursor.before().rsplit([' ', '"', '\'']).next()?.contains("arn:") {
        return None;
    }
    let start = reader.position();
    let password = reader.take_while(is_in_address);
    *cursor = reader;
    is_password(password).then(|| start..cursor.position())
}

/// A Windows user is `domain\name`.
fn is_in_user(byte: u8) -> bool {
    byte == b'\\' || is_in_address(byte) && !b":/?#[".contains(&byte)
}

fn is_password(text: &str) -> bool {
    Shape::of(text) > Shape::Absent && !is_listed("password pass passwd pwd x-oauth-basic", text)
}

fn is_in_address(byte: u8) -> bool {
    byte > b' ' && !b"\"'`\\".contains(&byte)
}
