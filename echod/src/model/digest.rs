//! Short stand-ins for long values. The journal stores them, so the function never changes.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A digest of the parts, and of where one ends and the next begins.
pub(crate) fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> u64 {
    parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_ref(), seed))
}

/// The same for equal values, however they were spelled or ordered.
pub(crate) fn of_json(value: &Value) -> u64 {
    of([value.to_string()])
}
