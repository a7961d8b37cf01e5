//! A session as the journal stores it: one small row, and a row for each open call and block.
//!
//! Those can be many and large, so they are written only when they change, and a copy of the
//! session shares them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Session;
use crate::model::digest;

/// A value that knows whether it has changed since it was stored.
#[derive(Debug, Clone)]
pub(super) struct Part<T> {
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

/// What to store of a session.
pub(crate) struct Rows {
    pub(crate) session: String,
    /// By id. `None` for a part that is gone.
    pub(crate) parts: Vec<(u64, Option<String>)>,
}

impl Session {
    /// The rows that have changed since the last call.
    pub(crate) fn changed_rows(&mut self) -> serde_json::Result<Rows> {
        let mut calls = std::mem::take(&mut self.calls.open);
        let mut blocks = std::mem::take(&mut self.blocks.open);
        let (id, stored) = (self.id.as_str(), &mut self.stored_parts);
        let mut parts = changes([id, "call"], &mut calls, &mut stored.calls, |open| open.number)?;
        parts.extend(changes([id, "block"], &mut blocks, &mut stored.blocks, |it| it.event.seq)?);
        let session = serde_json::to_string(self);
        (self.calls.open, self.blocks.open) = (calls, blocks);
        Ok(Rows { session: session?, parts })
    }

    /// `None` if a row is missing or unreadable.
    pub(crate) fn from_rows<E>(
        row: &[u8],
        mut part_row: impl FnMut(u64) -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<Self>, E> {
        let Some(mut session) = parse::<Self>(row) else { return Ok(None) };
        let (id, stored) = (session.id.as_str(), &session.stored_parts);
        let calls = read([id, "call"], &stored.calls, &mut part_row)?;
        let blocks = read([id, "block"], &stored.blocks, &mut part_row)?;
        Ok(calls.zip(blocks).map(|(calls, blocks)| {
            session.calls.open.extend(calls);
            session.blocks.open.extend(blocks);
            session
        }))
    }
}

fn part_id([session, kind]: [&str; 2], number: u64) -> u64 {
    digest::of([session.as_bytes(), kind.as_bytes(), &number.to_le_bytes()])
}

fn changes<T: Serialize>(
    owner: [&str; 2],
    parts: &mut [Part<T>],
    stored: &mut Vec<u64>,
    number: fn(&T) -> u64,
) -> serde_json::Result<Vec<(u64, Option<String>)>> {
    let before = std::mem::replace(stored, parts.iter().map(|part| number(part)).collect());
    let gone = before.into_iter().filter(|number| !stored.contains(number));
    let mut rows: Vec<_> = gone.map(|number| (part_id(owner, number), None)).collect();
    for part in parts.iter_mut().filter(|part| !part.is_stored) {
        rows.push((part_id(owner, number(part)), Some(serde_json::to_string(part)?)));
        part.is_stored = true;
    }
    Ok(rows)
}

fn read<T: DeserializeOwned, E>(
    owner: [&str; 2],
    numbers: &[u64],
    part_row: &mut impl FnMut(u64) -> Result<Option<Vec<u8>>, E>,
) -> Result<Option<Vec<Part<T>>>, E> {
    let part = |&number: &u64| {
        let value = part_row(part_id(owner, number))?.and_then(|row| parse(&row));
        Ok(value.map(|value| Part { value: Arc::new(value), is_stored: true }))
    };
    numbers.iter().map(part).collect()
}

fn parse<T: DeserializeOwned>(row: &[u8]) -> Option<T> {
    let mut parser = serde_json::Deserializer::from_slice(row);
    // A call's input may be nested to the limit, and its row wraps it further.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).ok()
}

impl<T> From<T> for Part<T> {
    fn from(value: T) -> Self {
        Self { value: Arc::new(value), is_stored: false }
    }
}

impl<T> Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Clone> DerefMut for Part<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.is_stored = false;
        Arc::make_mut(&mut self.value)
    }
}

impl<T: Serialize> Serialize for Part<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Part<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}
