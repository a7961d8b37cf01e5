//! What matters most in an agent's last message.

/// Of a longer message, so many characters of each end. A warning or a question tends to come last.
const HEAD_CHARS: usize = 100;
const TAIL_CHARS: usize = 200;

/// The last sentence, if it is a question. Emphasis, quotes and emoji may follow it; code may not.
pub fn closing_question(text: &str) -> Option<&str> {
    let is_question_mark = |c: char| matches!(c, '?' | '？' | '؟');
    let is_trimming = |c: char| !(c.is_alphanumeric() || is_question_mark(c) || "`.;}".contains(c));
    let bare =
        Some(text.trim_end_matches(is_trimming)).filter(|it| it.ends_with(is_question_mark))?;
    let breaks = ["\n", ". ", "! ", "? ", "。"].map(|end| bare.rfind(end).map(|at| at + end.len()));
    Some(text[breaks.into_iter().flatten().max().unwrap_or(0)..].trim())
}

/// The message, or of a long one its start and its end.
pub fn both_ends(line: &str) -> String {
    let head_end = line.char_indices().nth(HEAD_CHARS).map_or(line.len(), |(at, _)| at);
    let tail_start = line.char_indices().nth_back(TAIL_CHARS - 1).map_or(0, |(at, _)| at);
    if tail_start <= head_end {
        return line.into();
    }
    // Cut between words, unless a script without spaces would lose much by that.
    let is_short = |part: &str| part.chars().count() < HEAD_CHARS / 4;
    let head = &line[..head_end];
    let head = head.rsplit_once(' ').filter(|(_, cut)| is_short(cut)).map_or(head, |it| it.0);
    let tail = &line[tail_start..];
    let tail = tail.split_once(' ').filter(|(cut, _)| is_short(cut)).map_or(tail, |it| it.1);
    format!("{head} … {tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_its_ends() {
        let fits = "é".repeat(HEAD_CHARS + TAIL_CHARS);
        assert_eq!(both_ends(&fits), fits);
        let ends = format!("{} … {}", "é".repeat(HEAD_CHARS), "é".repeat(TAIL_CHARS));
        assert_eq!(both_ends(&format!("{fits}é")), ends);

        let words = both_ends(&format!("Begun. {}Shall I merge?", "Tested it. ".repeat(99)));
        assert!(words.starts_with("Begun. Tested") && words.ends_with("it. Shall I merge?"));
        assert!(words.contains("Tested it. … it. Tested"), "{words}");
    }
}
