//! A JSON text that is edited by splicing. Removing a member undoes appending it, to the byte.
//!
//! serde_json does all the parsing: each raw value borrows from the text, which gives its place.

mod layout;

use std::fmt;
use std::ops::Range;

use anyhow::{anyhow, bail};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use self::layout::Layout;

const BOM: char = '\u{feff}';

/// Strict JSON with an object at the top, as the client demands.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    text: String,
}

/// A value's place in a document, until the next edit.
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
            return Ok(Self { text: format!("{text}{{}}{}", layout::line_end(text)) });
        }
        if let Err(error) = serde_json::from_str::<&RawValue>(without_bom(text)) {
            bail!("{error}{}", hint(without_bom(text), &error));
        }
        let document = Self { text: text.to_owned() };
        document.expect(&document.root(), Kind::Object, "the settings")?;
        Ok(document)
    }

    pub(crate) fn is_blank(text: &str) -> bool {
        without_bom(text).trim_matches(layout::SPACE).is_empty()
    }

    pub(crate) fn has_bom(&self) -> bool {
        self.text.starts_with(BOM)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn root(&self) -> Node {
        self.locate(without_bom(&self.text).trim_matches(layout::SPACE))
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
        let mut parser = serde_json::Deserializer::from_str(self.source(node));
        let member = |(key, value): RawMember| Member {
            key: key.and_then(|key| serde_json::from_str(key.get()).ok()).unwrap_or_default(),
            start: self.locate(key.unwrap_or(value).get()).0.start,
            value: self.locate(value.get()),
        };
        parser.deserialize_any(RawMembers).unwrap_or_default().into_iter().map(member).collect()
    }

    /// The value that the client sees: of repeated keys, the last.
    pub(crate) fn get(&self, object: &Node, key: &str) -> Option<Node> {
        self.members(object).into_iter().rfind(|member| member.key == key).map(|found| found.value)
    }

    /// What lies between a container's brackets, if that is only white space.
    pub(crate) fn blank_interior(&self, node: &Node) -> Option<&str> {
        let interior = (self.kind(node) != Kind::Scalar).then(|| &self.text[node.interior()])?;
        interior.trim_matches(layout::SPACE).is_empty().then_some(interior)
    }

    /// Adds a last member, laid out like its neighbours.
    pub(crate) fn append(
        &mut self,
        container: &Node,
        key: Option<&str>,
        value: &impl Serialize,
    ) -> serde_json::Result<()> {
        let first = self.members(&self.root()).into_iter().next();
        let sample = first.map(|first| first.start..first.value.0.start);
        let layout = Layout::of(&self.text, sample);
        let (place, addition) = match self.members(container).last() {
            Some(last) => {
                let end = last.value.0.end;
                (end..end, layout.next_member(&self.text[..last.start], key, value)?)
            }
            None => {
                let before = &self.text[..container.0.start];
                (container.interior(), layout.only_member(before, key, value)?)
            }
        };
        self.text.replace_range(place, &addition);
        Ok(())
    }

    /// Removes one member along with its comma. If it was alone, `blank` takes its place.
    pub(crate) fn remove(&mut self, container: &Node, member: &Member, blank: &str) {
        let members = self.members(container);
        let previous = members.iter().rfind(|other| other.start < member.start);
        let next = members.iter().find(|other| other.start > member.start);
        match (previous, next) {
            (Some(previous), _) => {
                self.text.replace_range(previous.value.0.end..member.value.0.end, "");
            }
            (None, Some(next)) => self.text.replace_range(member.start..next.start, ""),
            (None, None) => {
                let blank: String = blank.matches(layout::SPACE).collect();
                self.text.replace_range(container.interior(), &blank);
            }
        }
    }

    fn source(&self, node: &Node) -> &str {
        &self.text[node.0.clone()]
    }

    fn locate(&self, slice: &str) -> Node {
        let start = slice.as_ptr().addr() - self.text.as_ptr().addr();
        Node(start..start + slice.len())
    }
}

impl Node {
    fn interior(&self) -> Range<usize> {
        self.0.start + 1..self.0.end - 1
    }
}

/// Names the two mistakes that come from the habits of laxer formats.
fn hint(text: &str, error: &serde_json::Error) -> &'static str {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let (before, rest) = text.split_at_checked(offset).unwrap_or_default();
    if rest.starts_with(['/', '#']) {
        " (Claude Code allows no comments)"
    } else if rest.starts_with(['}', ']']) && before.trim_end().ends_with(',') {
        " (Claude Code allows no trailing comma)"
    } else {
        ""
    }
}

/// The line and column of what follows `before`.
pub(super) fn position_after(before: &str) -> (usize, usize) {
    let last_line = without_bom(before).rsplit('\n').next().unwrap_or_default();
    (before.split('\n').count(), last_line.chars().count() + 1)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

type RawMember<'a> = (Option<&'a RawValue>, &'a RawValue);

struct RawMembers;

impl<'de> Visitor<'de> for RawMembers {
    type Value = Vec<RawMember<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.map(|entry| entry.map(|(key, value)| (Some(key), value))).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let elements = std::iter::from_fn(|| seq.next_element().transpose());
        elements.map(|element| element.map(|value| (None, value))).collect()
    }
}
