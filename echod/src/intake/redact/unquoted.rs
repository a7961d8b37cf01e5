//! Distinguishes an unquoted value from a variable, a type or the next word of a sentence.

use std::ops::Range;

use super::cursor::{Cursor, is_listed};
use super::labels::{Label, is_upper_case};
use super::name::Name;
use super::operators::Operator;
use super::shape::{self, Shape};
use super::values;

pub(super) fn find(
    cursor: &mut Cursor,
    name: &Name,
    operator: Operator,
    is_command: bool,
) -> Option<Range<usize>> {
    // They mark a literal in Markdown and JavaScript, and code in a shell.
    let is_in_backticks = !is_command && cursor.eat("`");
    let range = values::bare(cursor);
    let value = cursor.slice(range.clone());
    let is_prose = matches!(operator, Operator::Space | Operator::Prose) && !name.takes_next_word();
    // Only to save time: most values are short words.
    if value.len() < 6
        && (is_prose && name.label != Label::Password || name.label.threshold() > Shape::Words)
    {
        return None;
    }
    let is_secret = match Shape::of(value) {
        Shape::Absent => false,
        Shape::Words if is_in_backticks || name.label.threshold() > Shape::Words => false,
        Shape::Words => {
            let may_be_yaml = !is_command && operator == Operator::Colon && name.begins_line();
            if may_be_yaml && name.label == Label::Password && skip_passphrase(cursor, range.start)
            {
                return Some(range.start..cursor.position());
            }
            is_secret_word(name, operator, value, *cursor)
        }
        _ => name.label.accepts(name.text, value) && (!is_prose || is_secret_in_prose(name, value)),
    };
    is_secret.then_some(range)
}

/// For a value that is not made of words, with only a space or a verb before it.
fn is_secret_in_prose(name: &Name, value: &str) -> bool {
    let is_code = value.trim_end_matches('=').contains(['=', '(', '[', '{']);
    // Redis has `AUTH hunter2`, and test runners have `PASS auth2.test`.
    let is_statement = is_upper_case(name.text) && name.text != "PASS" && name.begins_line();
    match name.label {
        _ if is_code || value.starts_with(['-', '#']) => false,
        Label::Password => true,
        Label::Key => false,
        _ => Shape::of(value) == Shape::Random || is_statement || name.text == "Bearer",
    }
}

/// For a value such as `swordfish`, which only its place distinguishes from a variable.
fn is_secret_word(name: &Name, operator: Operator, value: &str, after: Cursor) -> bool {
    if shape::is_number(value) && value.len() >= 6 && name.label == Label::Password {
        return true;
    }
    let is_environment = is_upper_case(name.text);
    let is_argument = after.sees(",") || after.before().ends_with([')', '}']);
    let is_lower_case = !value.contains(char::is_uppercase);
    // As in `--token TOKEN`.
    let is_usage = is_upper_case(value) && !shape::is_number(value);
    // As in Kubernetes's `secret: db-password`.
    let names_a_secret =
        name.label == Label::Secret && !is_environment && Label::of(value).is_some();
    let is_literal = !could_be_variable(value) && !names_a_secret;
    let is_setting = || is_literal && !is_argument && name.begins_line() && after.sees_line_end();
    match operator {
        Operator::Equals if name.is_option() => !is_usage && !shape::is_common(value),
        Operator::Equals if is_environment => {
            let is_member = value.contains('.') && Label::of(value).is_some();
            is_literal || !(is_argument || is_member || matches!(value, "0" | "1"))
        }
        Operator::Equals => !could_be_variable(value) && !is_argument && !name.is_member(),
        // A capital marks a type.
        Operator::Colon => is_setting() && (is_environment || is_lower_case),
        // Code is indented, and INI files are not.
        Operator::SpacedEquals => {
            is_setting() && is_lower_case && name.before.is_empty() && !name.is_member()
        }
        Operator::Space if name.takes_next_word() => is_literal && !is_usage,
        Operator::Space if name.label == Label::Password => {
            let is_netrc = name.before.split_ascii_whitespace().nth_back(1) == Some("login");
            // As in `requirepass swordfish`, where `password manager` would be prose.
            let is_directive = !is_listed("password passwd passphrase identified", name.text);
            is_netrc && is_literal || is_directive && is_setting()
        }
        _ => false,
    }
}

fn could_be_variable(value: &str) -> bool {
    let is_camel_case = shape::words(value).nth(1).is_some() && !value.contains('-');
    value.len() < 4
        || value.starts_with('-')
        || value.contains(|c: char| !c.is_alphanumeric() && c != '-')
        || shape::is_common(value)
        || is_camel_case && Label::of(value).is_some()
}

/// Moves past the rest of `correct horse battery staple`, if the line ends in such words.
fn skip_passphrase(cursor: &mut Cursor, start: usize) -> bool {
    let mut reader = *cursor;
    reader.take_at_most(100, |byte| byte.is_ascii_lowercase() || byte == b' ');
    let mut words = reader.slice(start..reader.position()).split(' ');
    let is_unusual = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_lowercase())
            && Shape::of(word) == Shape::Words
            && !shape::is_common(word)
    };
    let is_passphrase =
        reader.sees_line_end() && words.clone().count() >= 3 && words.all(is_unusual);
    if is_passphrase {
        *cursor = reader;
    }
    is_passphrase
}
