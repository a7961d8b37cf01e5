//! Says when exporting runs into trouble and when that is over, each once.

use crate::render::{note, say};

pub(super) struct Health {
    /// The daemon reads a line on stdout for each change. An empty one means that all is well.
    is_supervised: bool,
    last_line: Option<String>,
}

impl Health {
    pub(super) fn new(is_supervised: bool) -> Self {
        Self { is_supervised, last_line: None }
    }

    pub(super) fn trouble(&mut self, sentence: &str) {
        self.report(Vec::from_iter(sentence.split_whitespace()).join(" "));
    }

    pub(super) fn well(&mut self) {
        self.report(String::new());
    }

    fn report(&mut self, line: String) {
        match &self.last_line {
            Some(last) if *last == line => {}
            _ if self.is_supervised => say(&line),
            _ if !line.is_empty() => note(&line),
            Some(_) => note("the back end accepts spans again"),
            None => {}
        }
        self.last_line = Some(line);
    }
}
