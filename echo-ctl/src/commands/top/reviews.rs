//! The whole request of each open block, fetched before the block is drawn so that no key waits.

use std::collections::HashMap;

use echo_proto::{Client, Event, Review, Status};

use crate::queries;
use crate::render::sessions::{Row, open_blocks};
use crate::render::{Line, review};

/// Knows which blocks it has fetched, and in what state.
#[derive(Debug, Default)]
pub(super) struct Fetcher {
    fetched: Vec<(Event, bool)>,
}

impl Fetcher {
    /// The reviews of the blocks that are new or have changed. One that fails is tried again later.
    pub(super) fn fetch(&mut self, client: &Client, status: &Status) -> Vec<Review> {
        let before = std::mem::take(&mut self.fetched);
        let mut reviews = Vec::new();
        for row in open_blocks(&status.sessions) {
            let Some(state) = row.block.cloned().map(|block| (block, row.is_answerable())) else {
                continue;
            };
            if !before.contains(&state) {
                let Ok(review) = queries::review(client, row) else { continue };
                reviews.push(review);
            }
            self.fetched.push(state);
        }
        reviews
    }
}

/// By block id.
#[derive(Debug, Default)]
pub(super) struct Reviews(HashMap<String, Page>);

#[derive(Debug)]
pub(super) struct Page {
    pub(super) review: Review,
    /// Whether its end has been on the screen.
    pub(super) is_read: bool,
    /// A request can be megabytes long, so it is laid out once for a width, not for every frame.
    layout: Option<(usize, Vec<Line>)>,
}

impl Reviews {
    pub(super) fn get(&self, block_id: &str) -> Option<&Page> {
        self.0.get(block_id)
    }

    pub(super) fn get_mut(&mut self, block_id: &str) -> Option<&mut Page> {
        self.0.get_mut(block_id)
    }

    pub(super) fn insert(&mut self, review: Review) {
        let id = review.block.block_id.clone().unwrap_or_default();
        if self.get(&id).is_none_or(|known| known.review != review) {
            self.0.insert(id, Page { review, is_read: false, layout: None });
        }
    }

    /// Forgets the blocks that have ended. One that has no review gets its stored form, which
    /// is not approved without asking.
    pub(super) fn align_with(&mut self, status: &Status) {
        let open = open_blocks(&status.sessions);
        self.0.retain(|id, _| open.iter().any(|row| row.block_id() == Some(id)));
        for row @ Row { block, .. } in open {
            if let Some(block) =
                block.filter(|_| row.block_id().is_some_and(|id| self.get(id).is_none()))
            {
                let mut stored = review::of_stored(block, row.is_answerable());
                stored.whole = false;
                stored.warnings.push("echod did not send the whole request. s asks again.".into());
                self.insert(stored);
            }
        }
    }
}

impl Page {
    pub(super) fn lines(&mut self, width: usize) -> &[Line] {
        self.layout.take_if(|(laid_out_for, _)| *laid_out_for != width);
        &self.layout.get_or_insert_with(|| (width, review::request(&self.review, width))).1
    }
}
