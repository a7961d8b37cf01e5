//! The comments in a JSON text.

use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

/// The comments from byte `start` on. Stops at a mistake, which is for the parser to report.
pub(super) fn find(text: &str, start: usize) -> Vec<Range<usize>> {
    let mut scanner = Scanner::new(&text[start..], &ScannerOptions::default());
    let mut comments = Vec::new();
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            comments.push(start + scanner.token_start()..start + scanner.token_end());
        }
    }
    comments
}

/// White space of as many bytes and lines.
pub(super) fn blank_out(comment: &str) -> String {
    comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}
