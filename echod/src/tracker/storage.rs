//! A session as the journal stores it: one small row, and a row for each open call and block and for
//! its conversation.
//!
//! Those can be many and large, so they are written only when they change, and a copy of the
//! session shares them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Session;
use crate::model::{PartRow, Quirks, SessionRows, digest};

/// Part of the ids of stored rows.
const CALL: &str = "call";
const BLOCK: &str = "block";
const CONVERSATION: &str = "conversation";

/// A value with a row of its own, which knows whether it has changed since it was stored.
#[derive(Debug, Clone)]
pub(super) struct Row<T> {
    value: Arc<T>,
    is_stored: bool,
}

/// The numbers of the parts that have rows, in order. The first release kept parts in the session's row.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredParts {
    calls: Vec<u64>,
    blocks: Vec<u64>,
}

impl Session {
    /// The session's row, and the rows of the parts that have changed since the last call.
    pub(crate) fn changed_rows(&mut self) -> serde_json::Result<SessionRows<'_>> {
        let mut calls = std::mem::take(self.calls.rows());
        let mut blocks = std::mem::take(self.blocks.rows());
        let stored = &mut self.stored_parts;
        let mut parts = changes([&self.id, CALL], &mut calls, &mut stored.calls, |it| it.number)?;
        parts.extend(changes([&self.id, BLOCK], &mut blocks, &mut stored.blocks, |it| {
            it.event.seq
        })?);
        if !std::mem::replace(&mut self.conversation.is_stored, true) {
            let state = Some(serde_json::to_string(&self.conversation)?);
            parts.push(PartRow { id: part_id([&self.id, CONVERSATION], 0), state });
        }
        let state = serde_json::to_string(self);
        *self.calls.rows() = calls;
        *self.blocks.rows() = blocks;
        Ok(SessionRows {
            id: &self.id,
            host: None,
            is_live: self.is_live(),
            project: self.project(),
            label: self.label(),
            is_unseen: !self.is_live() && self.attention.is_unseen(),
            state: state?,
            parts,
        })
    }

    /// `None` if a row is missing or unreadable.
    pub(crate) fn from_rows<E>(
        row: &[u8],
        mut part_row: impl FnMut(u64) -> Result<Option<Vec<u8>>, E>,
        quirks_of: impl FnOnce(&str) -> &'static Quirks,
    ) -> Result<Option<Self>, E> {
        let Some(mut session) = parse::<Self>(row) else { return Ok(None) };
        let calls = read([&session.id, CALL], &session.stored_parts.calls, &mut part_row)?;
        let blocks = read([&session.id, BLOCK], &session.stored_parts.blocks, &mut part_row)?;
        let conversation = read([&session.id, CONVERSATION], &[0], &mut part_row)?;
        session.conversation = conversation.and_then(|mut it| it.pop()).unwrap_or_default();
        Ok(calls.zip(blocks).map(|(calls, blocks)| {
            session.calls.rows().extend(calls);
            session.blocks.rows().extend(blocks);
            session.quirks = quirks_of(&session.agent);
            session
        }))
    }
}

fn part_id([session, kind]: [&str; 2], number: u64) -> u64 {
    digest::of([session.as_bytes(), kind.as_bytes(), &number.to_le_bytes()])
}

fn changes<T: Serialize>(
    owner: [&str; 2],
    parts: &mut [Row<T>],
    stored: &mut Vec<u64>,
    number: fn(&T) -> u64,
) -> serde_json::Result<Vec<PartRow>> {
    let before = std::mem::replace(stored, parts.iter().map(|part| number(part)).collect());
    let gone = before.into_iter().filter(|number| !stored.contains(number));
    let mut rows: Vec<_> =
        gone.map(|number| PartRow { id: part_id(owner, number), state: None }).collect();
    for part in parts.iter_mut().filter(|part| !part.is_stored) {
        let state = Some(serde_json::to_string(part)?);
        rows.push(PartRow { id: part_id(owner, number(part)), state });
        part.is_stored = true;
    }
    Ok(rows)
}

fn read<T: DeserializeOwned, E>(
    owner: [&str; 2],
    numbers: &[u64],
    part_row: &mut impl FnMut(u64) -> Result<Option<Vec<u8>>, E>,
) -> Result<Option<Vec<Row<T>>>, E> {
    let part = |&number: &u64| {
        let value = part_row(part_id(owner, number))?.and_then(|row| parse(&row));
        Ok(value.map(|value| Row { value: Arc::new(value), is_stored: true }))
    };
    numbers.iter().map(part).collect()
}

fn parse<T: DeserializeOwned>(row: &[u8]) -> Option<T> {
    let mut parser = serde_json::Deserializer::from_slice(row);
    // A call's input may be nested to the limit, and its row wraps it further.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).ok()
}

impl<T: Clone> Row<T> {
    pub(super) fn into_inner(self) -> T {
        Arc::unwrap_or_clone(self.value)
    }
}

/// It needs no row until it changes.
impl<T: Default> Default for Row<T> {
    fn default() -> Self {
        Self { value: Arc::default(), is_stored: true }
    }
}

impl<T> From<T> for Row<T> {
    fn from(value: T) -> Self {
        Self { value: Arc::new(value), is_stored: false }
    }
}

impl<T> Deref for Row<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Clone> DerefMut for Row<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.is_stored = false;
        Arc::make_mut(&mut self.value)
    }
}

impl<T: Serialize> Serialize for Row<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Row<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}
