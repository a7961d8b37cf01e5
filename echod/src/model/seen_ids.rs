//! The ids that have been seen, so that what two sources both report makes one event.

/// The journal keeps them, so there is no size limit that a backlog could overrun.
pub(crate) trait SeenIds {
    fn contains(&mut self, key: &[u8]) -> bool;
    /// Returns whether the key is new.
    fn insert(&mut self, key: &[u8]) -> bool;
    /// Stores a value with the key. Returns the one that it had, unless the key is new.
    fn replace(&mut self, key: &[u8], value: &str) -> Option<String>;
}

#[cfg(any(test, feature = "fuzzing"))]
impl SeenIds for std::collections::HashMap<Vec<u8>, String> {
    fn contains(&mut self, key: &[u8]) -> bool {
        self.contains_key(key)
    }

    fn insert(&mut self, key: &[u8]) -> bool {
        self.replace(key, "").is_none()
    }

    fn replace(&mut self, key: &[u8], value: &str) -> Option<String> {
        Self::insert(self, key.to_vec(), value.into())
    }
}
