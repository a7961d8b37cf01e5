//! Values that are given to a name like a secret's, in code, configuration, commands and prose.
//!
//! The less a form says that its value is a literal, the more the value must look like a secret.

use std::ops::Range;

use super::cursor::Cursor;
use super::labels::{Label, is_upper_case};
use super::name::{MAX_NAME_BYTES, Name};
use super::operators::{self, Operator};
use super::scan::Findings;
use super::shape::Shape;
use super::{headers, unquoted, values};

pub(super) fn find(cursor: &mut Cursor, found: &mut Findings) -> Option<Range<usize>> {
    let name = Name::read(cursor)?;
    let mut reader = *cursor;
    let operator = operators::read(&mut reader, &name)?;
    let start = reader.position();
    let known = found.secrets.len();
    let assignment = Assignment { name, operator, is_command: found.is_command };
    let secret = match assignment.name.label {
        _ if operator == Operator::Argument && !values::sees_quote(reader) => return None,
        Label::Authorization => headers::find_credentials(&mut reader),
        Label::Cookie if headers::sees_cookie(reader) => headers::find_cookies(&mut reader, found),
        _ => assignment.find_value(&mut reader),
    };
    // A value that is no secret may hold another assignment. A long one is too slow to read again.
    if secret.is_some() || found.secrets.len() > known || reader.position() - start > MAX_NAME_BYTES
    {
        *cursor = reader;
    }
    secret
}

struct Assignment<'a> {
    name: Name<'a>,
    operator: Operator,
    is_command: bool,
}

impl Assignment<'_> {
    fn find_value(&self, cursor: &mut Cursor) -> Option<Range<usize>> {
        let Self { name, operator, .. } = self;
        let mut reader = *cursor;
        let range = match operator {
            Operator::Element => values::element(&mut reader)?,
            Operator::Block | Operator::NextLine => {
                values::quoted(&mut reader).or_else(|| values::block(&mut reader))?
            }
            Operator::Argument => values::quoted(&mut reader)?,
            _ => match values::quoted(&mut reader) {
                Some(range) => range,
                None => return self.find_unquoted(cursor),
            },
        };
        let may_be_words = match operator {
            Operator::Argument | Operator::NextLine => false,
            Operator::Space | Operator::Prose => {
                name.takes_next_word() || name.label == Label::Password
            }
            _ => true,
        };
        let value = reader.slice(range.clone());
        let is_secret = name.label.accepts(name.text, value)
            && (may_be_words || Shape::of(value) > Shape::Words);
        is_secret.then(|| {
            *cursor = reader;
            range
        })
    }

    fn find_unquoted(&self, cursor: &mut Cursor) -> Option<Range<usize>> {
        let Self { name, operator, is_command } = self;
        // In a shell's `PASSWORD= make`, the value is empty and the rest is a command.
        if *is_command
            && cursor.before().strip_suffix("= ").is_some_and(|it| it.ends_with(name.text))
        {
            return None;
        }
        let mut after_head = *cursor;
        let head = after_head.take_at_most(MAX_NAME_BYTES, |byte| {
            values::is_in_identifier(byte) || b":[]".contains(&byte)
        });
        // In `secret password=…`, what looked like the value is the real assignment.
        if (after_head.sees("=") || head.ends_with(':')) && Label::of(head).is_some() {
            return None;
        }
        // `PASSWORD=x7(k` calls no `x7`.
        let is_too_short_to_call = *operator == Operator::Equals
            && is_upper_case(name.text)
            && (1..3).contains(&head.len());
        if is_too_short_to_call || !values::sees_expression(*cursor) {
            return unquoted::find(cursor, name, *operator, *is_command);
        }
        // A constructor, as in `SecretStr("hunter2")`, wraps its argument. A method does not.
        let is_method = head.contains('.') && !head.starts_with(char::is_uppercase);
        if is_method
            || matches!(operator, Operator::Space | Operator::Prose)
            || !after_head.eat("(")
        {
            return None;
        }
        *cursor = after_head;
        Self { operator: Operator::Argument, ..*self }.find_value(cursor)
    }
}
