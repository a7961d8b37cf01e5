//! The last few calls that finished, to recognize a late report of one that has no id to go by.

use echo_common::Time;
use echo_proto::Source;
use serde::{Deserialize, Serialize};

use crate::model::{Call, Origin};

const MAX_FINISHED_CALLS: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(in crate::tracker) struct FinishedCalls(Vec<FinishedCall>);

/// Its fingerprint, when it finished, and what is still to come. It is stored as an array.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct FinishedCall(u64, Time, ExpectedReport);

/// A second report, which only the fingerprint can pair with the first.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum ExpectedReport {
    #[serde(rename = "nothing")]
    None,
    #[serde(rename = "id")]
    WithId,
    #[serde(rename = "hook")]
    WithoutId,
}

impl FinishedCalls {
    pub(in crate::tracker) fn add(&mut self, call: &Call, origin: &Origin) {
        let expected = match (&call.id, origin.source) {
            (None, _) => ExpectedReport::WithId,
            (_, Source::Transcript) => ExpectedReport::WithoutId,
            _ => ExpectedReport::None,
        };
        if self.0.len() == MAX_FINISHED_CALLS {
            let is_paired = |FinishedCall(.., expected): &_| *expected == ExpectedReport::None;
            self.0.remove(self.0.iter().position(is_paired).unwrap_or(0));
        }
        self.0.push(FinishedCall(call.fingerprint, origin.at, expected));
    }

    /// When a call just like this one last finished.
    pub(in crate::tracker) fn time_of(&self, call: &Call) -> Option<Time> {
        self.0.iter().rev().find_map(|&FinishedCall(fingerprint, at, _)| {
            (fingerprint == call.fingerprint).then_some(at)
        })
    }

    /// Returns whether `call` is the second report that one of them expected.
    pub(in crate::tracker) fn pair(&mut self, call: &Call) -> bool {
        let report =
            if call.id.is_some() { ExpectedReport::WithId } else { ExpectedReport::WithoutId };
        let found = self.0.iter_mut().find_map(|FinishedCall(fingerprint, _, expected)| {
            (*fingerprint == call.fingerprint && *expected == report).then_some(expected)
        });
        found.map(|expected| *expected = ExpectedReport::None).is_some()
    }
}
