//! The regular expressions that people search with.

use regex::{Regex, RegexBuilder};

/// As in grep, `^` and `$` match at each line. The error is one line, and can follow "is".
pub fn search_pattern(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
        let why = error.to_string();
        let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("not a regular expression: {why}")
    })
}
