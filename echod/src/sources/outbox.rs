//! What the collector has read and not yet committed.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::engine::{Batch, Engine};

/// A hook may have to wait for one commit of this size.
const FULL_INPUTS: usize = 16;
const FULL_POSITIONS: usize = 512;

pub(super) struct Outbox {
    pub(super) engine: Arc<Engine>,
    pub(super) batch: Batch,
    /// Spool entries, to delete once their content is safe.
    pub(super) drained: Vec<PathBuf>,
}

impl Outbox {
    pub(super) fn new(engine: &Arc<Engine>) -> Self {
        Self { engine: Arc::clone(engine), batch: Batch::default(), drained: Vec::new() }
    }

    pub(super) fn is_full(&self) -> bool {
        self.batch.inputs.len() >= FULL_INPUTS || self.batch.positions.len() >= FULL_POSITIONS
    }

    /// Call only where every input has its position, or its entry, in here with it.
    pub(super) fn commit_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.commit() } else { Ok(()) }
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        if !(batch.inputs.is_empty() && batch.positions.is_empty() && batch.notes.is_empty()) {
            self.engine.commit(batch)?;
        }
        for entry in self.drained.drain(..) {
            fs::remove_file(&entry)
                .or_else(|error| if entry.exists() { Err(error) } else { Ok(()) })?;
        }
        Ok(())
    }
}
