//! A session as it passes between the tracker and the journal, neither of which knows the other.

/// One small row, and a row for each of its larger parts.
pub(crate) struct SessionRows<'a> {
    pub(crate) id: &'a str,
    pub(crate) host: Option<&'a str>,
    pub(crate) is_live: bool,
    pub(crate) project: Option<String>,
    pub(crate) label: String,
    /// Whether it has ended with a turn that the user has not seen.
    pub(crate) is_unseen: bool,
    pub(crate) state: String,
    /// Only those that have changed.
    pub(crate) parts: Vec<PartRow>,
}

pub(crate) struct PartRow {
    pub(crate) id: u64,
    /// `None` for a part that is gone.
    pub(crate) state: Option<String>,
}
