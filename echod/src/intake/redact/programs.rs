//! Passwords on command lines, where what an option such as `-p` means depends on the program.
//!
//! Options that say so themselves, such as `--password`, are [assignments](super::assignments).

use std::ops::Range;

use super::cursor::{Cursor, is_listed, is_word_start};
use super::scan::Findings;
use super::shape::{self, Shape};
use super::{headers, values};

/// Where a program takes its secret. Options are separated by spaces.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// `-p secret` or `-psecret`
    Option(&'static str),
    /// `-psecret`. After a space comes something else, such as a database.
    Attached(&'static str),
    /// `-u user:secret`, with this separator
    AfterUser(&'static str, char),
    Cookies(&'static str),
    /// `user/secret@database`
    OracleLogin,
    /// The argument that has this many others before it, options aside.
    Argument(usize),
    /// `echo secret | sudo -S`
    Piped,
}

/// A name also stands for those that begin with it, such as `mysqldump`.
pub(super) const PROGRAMS: [(&str, Place); 24] = [
    ("mysql mariadb 7z unrar", Place::Attached("-p")),
    // `login` is the subcommand of docker, podman, helm, az, oc, cf and others.
    ("login sshpass mongo cqlsh twine useradd usermod keychain rabbitmqadmin", Place::Option("-p")),
    ("sqlcmd bcp ipmitool mosquitto_ zip unzip", Place::Option("-P")),
    ("redis-cli valkey-cli", Place::Option("-a")),
    ("ldap generic-password internet-password", Place::Option("-w")),
    ("xfreerdp", Place::Option("/p:")),
    ("ssh-keygen", Place::Option("-N -P")),
    ("openssl nuget", Place::Option("-k")),
    ("secret", Place::Option("-b --body")),
    ("curl", Place::AfterUser("-u --user", ':')),
    ("curl", Place::AfterUser("-U --proxy-user", ':')),
    ("curl", Place::Cookies("-b")),
    ("http xh", Place::AfterUser("-a", ':')),
    ("etcdctl", Place::AfterUser("--user", ':')),
    ("smbclient rpcclient", Place::AfterUser("-U --user", '%')),
    ("lftp", Place::AfterUser("-u", ',')),
    ("sqlplus expdp impdp", Place::OracleLogin),
    ("oracle:thin:", Place::OracleLogin),
    ("ConvertTo-SecureString", Place::Argument(0)),
    ("add_user change_password wpa_passphrase", Place::Argument(1)),
    ("htpasswd", Place::Argument(1)),
    ("htpasswd", Place::Argument(2)),
    ("echo", Place::Piped),
    ("printf", Place::Piped),
];

/// What reads a secret from its input.
const READERS: [&str; 6] =
    ["sudo -S", "chpasswd", "-stdin", "--with-token", "secret create", "secret set"];

pub(super) fn find(
    cursor: &mut Cursor,
    place: Place,
    found: &mut Findings,
) -> Option<Range<usize>> {
    if !is_word_start(cursor.slice(0..cursor.position())) {
        return None;
    }
    if cursor.eat("oracle:thin:") {
        return oracle_password(cursor);
    }
    cursor.pass_over(|byte| values::is_in_identifier(byte) || byte == b'-');
    let mut quote = None;
    let mut arguments = 0;
    loop {
        if !skip_separator(cursor) {
            return None;
        }
        let mut word = *cursor;
        let is_option = word.sees("-");
        let secret = match place {
            Place::Option(options)
                if eat_option(&mut word, options) && !sees_rest_of_option(word) =>
            {
                skip_separator(&mut word);
                // What follows belongs to another program, as in `sshpass -p secret ssh -p 22`.
                *cursor = word;
                return password(cursor, Shape::Words);
            }
            Place::Attached(options) if eat_option(&mut word, options) => {
                let threshold = if word.skip_blanks() { Shape::Generated } else { Shape::Words };
                password(&mut word, threshold)
            }
            Place::AfterUser(options, separator) if eat_option(&mut word, options) => {
                skip_separator(&mut word);
                after_user(&mut word, separator)
            }
            Place::Cookies(options) if eat_option(&mut word, options) => {
                word.skip_blanks();
                headers::find_cookies(&mut word, found)
            }
            Place::OracleLogin if !is_option => oracle_password(&mut word),
            Place::Argument(index) if !is_option && index == arguments => {
                return password(cursor, Shape::Generated);
            }
            Place::Piped if !is_option && !word.sees("'%s") && !word.sees("\"%s") => {
                return piped(&mut word);
            }
            _ => None,
        };
        if secret.is_some() {
            *cursor = word;
            return secret;
        }
        arguments += usize::from(!is_option);
        skip_word(cursor, &mut quote);
    }
}

/// What separates two arguments, in a shell or in a list of strings.
fn skip_separator(cursor: &mut Cursor) -> bool {
    let start = cursor.position();
    while cursor.eat_any(&[" ", "\t", "\\\n", "\\\r\n", "\", \"", "\",\"", "', '"]).is_some() {
        cursor.settle();
    }
    cursor.position() > start
}

/// Stops at the next separator, or at the command's end. `quote` is the one that is open.
fn skip_word(cursor: &mut Cursor, quote: &mut Option<u8>) {
    while let Some(byte) = cursor.peek() {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => break,
            b';' | b'|' | b'&' | b'`' if quote.is_none() => break,
            b'\\' | b'"' | b'\'' if skip_separator(&mut { *cursor }) => break,
            b'"' | b'\'' if *quote == Some(byte) => *quote = None,
            b'"' | b'\'' => *quote = quote.or(Some(byte)),
            _ => {}
        }
        cursor.skip(1);
        cursor.settle();
    }
}

/// Also at the end of a group such as `-fsSu`.
fn eat_option(cursor: &mut Cursor, options: &str) -> bool {
    if !cursor.sees_one_of(b"-/") {
        return false;
    }
    let mut reader = *cursor;
    let word = reader.take_at_most(16, |byte| byte.is_ascii_alphabetic() || b"-/:".contains(&byte));
    let is_whole = !reader.peek().is_some_and(|byte| byte.is_ascii_alphanumeric());
    let length = options.split(' ').find_map(|option| match option.as_bytes() {
        [b'-', b'-', ..] => (word == option).then_some(word.len()),
        _ if word.starts_with(option) => Some(option.len()),
        _ => {
            let group = word.strip_prefix('-')?.strip_suffix(&option[1..])?;
            // `-uroot` ends in a letter too, and is an option with its value.
            (is_whole && group.chars().all(|c| "fsSLkivIrq".contains(c))).then_some(word.len())
        }
    });
    let Some(length) = length else { return false };
    cursor.skip(length);
    cursor.eat("=");
    true
}

/// As `-keyout` has after `-k`.
fn sees_rest_of_option(mut cursor: Cursor) -> bool {
    let rest = cursor.take_at_most(8, |byte| byte.is_ascii_lowercase());
    !rest.is_empty() && rest.len() < 8 && cursor.sees_one_of(b" =")
}

fn password(cursor: &mut Cursor, threshold: Shape) -> Option<Range<usize>> {
    if cursor.sees_one_of(b"-<>[") {
        return None;
    }
    let range = values::quoted_or_bare(cursor);
    let value = cursor.slice(range.clone());
    let is_port = value.split([':', '.']).all(|part| part.len() <= 5 && shape::is_number(part));
    let is_prose = shape::is_common(value) && value != "secret";
    (Shape::of(value) >= threshold && !is_port && !is_prose).then_some(range)
}

fn after_user(cursor: &mut Cursor, separator: char) -> Option<Range<usize>> {
    let range = values::quoted(cursor).unwrap_or_else(|| {
        let start = cursor.position();
        start..start + cursor.take_while(|byte| byte > b' ' && !b";|`\"'".contains(&byte)).len()
    });
    let (user, secret) = cursor.slice(range.clone()).split_once(separator)?;
    match secret {
        "" if cursor.sees_one_of(b"\"'") => password(cursor, Shape::Words),
        // Some services take a key in the user's place.
        "" | "x" | "X" => {
            (Shape::of(user) == Shape::Random).then(|| range.start..range.start + user.len())
        }
        _ => (Shape::of(secret) > Shape::Absent && !is_listed("password pass", secret))
            .then(|| range.end - secret.len()..range.end),
    }
}

fn oracle_password(cursor: &mut Cursor) -> Option<Range<usize>> {
    if cursor.take_at_most(32, values::is_in_identifier).is_empty() || !cursor.eat("/") {
        return None;
    }
    let range = password(cursor, Shape::Words)?;
    let length = cursor.slice(range.clone()).rfind('@').unwrap_or(range.len());
    Some(range.start..range.start + length)
}

fn piped(cursor: &mut Cursor) -> Option<Range<usize>> {
    let mut reader = *cursor;
    let range = values::quoted(&mut reader).unwrap_or_else(|| {
        let start = reader.position();
        start..start + reader.take_at_most(256, |byte| byte > b' ' && byte != b'|').len()
    });
    reader.skip_blanks();
    if !reader.eat("|") {
        return None;
    }
    let command = reader.take_at_most(160, |byte| !b"\n;|&".contains(&byte));
    let is_read = READERS.iter().any(|name| command.contains(name));
    (is_read && Shape::of(reader.slice(range.clone())) > Shape::Absent).then_some(range)
}
