//! Whether an agent has ended its turn by asking something.

/// The last sentence, if it is a question. Emphasis, quotes and emoji may follow it; code may not.
pub fn closing_question(text: &str) -> Option<&str> {
    let is_question_mark = |c: char| matches!(c, '?' | '？' | '؟');
    let is_trimming = |c: char| !(c.is_alphanumeric() || is_question_mark(c) || "`.;}".contains(c));
    let bare =
        Some(text.trim_end_matches(is_trimming)).filter(|it| it.ends_with(is_question_mark))?;
    let breaks = ["\n", ". ", "! ", "? ", "。"].map(|end| bare.rfind(end).map(|at| at + end.len()));
    Some(text[breaks.into_iter().flatten().max().unwrap_or(0)..].trim())
}
