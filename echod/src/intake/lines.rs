//! Splits a stream of bytes into lines, in bounded memory, however it arrives in pieces.

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// Without its newline.
    Whole(Vec<u8>),
    /// It was over the limit, and has been skipped to its end.
    Oversized,
}

#[derive(Debug)]
pub(crate) struct LineSplitter {
    limit: usize,
    partial: Vec<u8>,
    skipping: bool,
}

impl LineSplitter {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), skipping: false }
    }

    /// Takes `bytes` up to the first newline. Returns how many, and the line if they end one.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> (usize, Option<Line>) {
        let newline = memchr::memchr(b'\n', bytes);
        let piece = &bytes[..newline.unwrap_or(bytes.len())];
        self.skipping |= self.partial.len() + piece.len() > self.limit;
        if self.skipping {
            self.partial = Vec::new();
        } else {
            self.partial.extend_from_slice(piece);
        }
        match newline {
            Some(at) => (at + 1, Some(self.take())),
            None => (bytes.len(), None),
        }
    }

    /// The line that the stream ended in the middle of, if it did.
    pub(crate) fn finish(&mut self) -> Option<Line> {
        (self.skipping || !self.partial.is_empty()).then(|| self.take())
    }

    /// How much of an unfinished line is held.
    pub(crate) fn held(&self) -> usize {
        self.partial.len()
    }

    /// What is held of it.
    pub(crate) fn partial(&self) -> &[u8] {
        &self.partial
    }

    fn take(&mut self) -> Line {
        let line = std::mem::take(&mut self.partial);
        if std::mem::take(&mut self.skipping) { Line::Oversized } else { Line::Whole(line) }
    }
}
