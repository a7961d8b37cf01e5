//! A JSON text that is edited by splicing. Removing a member undoes appending it, to the byte, and
//! comments stay where they are.
//!
//! `jsonc-parser` finds the comments, and does no more: its edits spread a one-line object over
//! several lines for good, and its parser refuses unpaired surrogates and deep nesting, which
//! agents accept. serde_json parses the rest. Its raw values borrow from the text, which gives
//! their positions.

mod comments;
mod edit;
mod layout;
mod raw;

use std::iter;
use std::ops::Range;

use anyhow::anyhow;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

const BOM: char = '\u{feff}';

/// JSON with an object at the top, which may have comments and a byte order mark.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    text: String,
    comments: Vec<Range<usize>>,
    /// The text with spaces for its comments and byte order mark: strict JSON, at the same offsets.
    strict: String,
}

/// A value's position in a document, until the next edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Node(Range<usize>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Object,
    Array,
    Scalar,
}

/// An object's property or an array's element.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    /// Empty in an array.
    pub(crate) key: String,
    pub(crate) value: Node,
    start: usize,
}

impl Document {
    /// A blank text counts as an empty object.
    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        if Self::is_blank(text) {
            return Ok(Self::new(format!("{text}{{}}{}", layout::line_end(text))));
        }
        let document = Self::new(text.to_owned());
        // Columns do not count the byte order mark.
        serde_json::from_str::<&RawValue>(&document.strict[bom_length(text)..])?;
        document.expect(&document.root(), Kind::Object, "the settings")?;
        Ok(document)
    }

    fn new(text: String) -> Self {
        let comments = comments::find(&text, bom_length(&text));
        let mut strict = text.clone();
        for range in comments.iter().cloned().chain(iter::once(0..bom_length(&text))) {
            strict.replace_range(range.clone(), &comments::blank_out(&text[range]));
        }
        Self { text, comments, strict }
    }

    pub(crate) fn is_blank(text: &str) -> bool {
        without_bom(text).trim_matches(layout::SPACE).is_empty()
    }

    pub(crate) fn has_bom(&self) -> bool {
        self.text.starts_with(BOM)
    }

    pub(crate) fn has_comments(&self) -> bool {
        !self.comments.is_empty()
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn root(&self) -> Node {
        self.locate(self.strict.trim_matches(layout::SPACE))
    }

    pub(crate) fn kind(&self, node: &Node) -> Kind {
        match self.source(node).as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            _ => Kind::Scalar,
        }
    }

    /// Fails with the line and column of a value of another kind.
    pub(crate) fn expect(&self, node: &Node, kind: Kind, name: &str) -> anyhow::Result<()> {
        if self.kind(node) == kind {
            return Ok(());
        }
        let (line, column) = position_after(&self.text[..node.0.start]);
        let wanted = if kind == Kind::Array { "an array" } else { "an object" };
        Err(anyhow!("{name} must be {wanted} at line {line} column {column}"))
    }

    pub(crate) fn value<T: DeserializeOwned>(&self, node: &Node) -> Option<T> {
        serde_json::from_str(self.source(node)).ok()
    }

    /// In order, repeated keys included. A scalar has none.
    pub(crate) fn members(&self, node: &Node) -> Vec<Member> {
        let member = |(key, value): raw::Member| Member {
            key: key.and_then(|key| serde_json::from_str(key.get()).ok()).unwrap_or_default(),
            start: self.locate(key.unwrap_or(value).get()).0.start,
            value: self.locate(value.get()),
        };
        raw::members(self.source(node)).into_iter().map(member).collect()
    }

    /// Of repeated keys the last counts, as in the parsers that agents use.
    pub(crate) fn get(&self, object: &Node, key: &str) -> Option<Node> {
        self.members(object).into_iter().rfind(|member| member.key == key).map(|found| found.value)
    }

    fn source(&self, node: &Node) -> &str {
        &self.strict[node.0.clone()]
    }

    fn locate(&self, slice: &str) -> Node {
        let start = slice.as_ptr().addr() - self.strict.as_ptr().addr();
        Node(start..start + slice.len())
    }
}

/// The line and column of what follows `before`.
pub(super) fn position_after(before: &str) -> (usize, usize) {
    let last_line = without_bom(before).rsplit('\n').next().unwrap_or_default();
    (before.split('\n').count(), last_line.chars().count() + 1)
}

pub(super) fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

fn bom_length(text: &str) -> usize {
    text.len() - without_bom(text).len()
}
