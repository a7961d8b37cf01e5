//! A session as it passes between the tracker and the journal, neither of which knows the other.

/// One small row, and a row for each open call and block.
pub(crate) struct SessionRows<'a> {
    pub(crate) id: &'a str,
    pub(crate) is_live: bool,
    pub(crate) project: Option<String>,
    pub(crate) state: String,
    /// Only those that have changed.
    pub(crate) parts: Vec<PartRow>,
}

pub(crate) struct PartRow {
    pub(crate) id: u64,
    /// `None` for a part that is gone.
    pub(crate) state: Option<String>,
}
