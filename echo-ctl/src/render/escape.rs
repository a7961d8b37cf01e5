//! The one place where an agent's text is made safe for a terminal.

use std::borrow::Cow;

use echo_platform::acts_on_display;

/// Spells out each character that could move the cursor, break the line or reorder text.
///
/// The spelling is JSON's, so compact JSON passes through with its meaning unchanged.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text) || !text.contains(acts_on_display) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => safe.push_str(r"\n"),
            '\r' => safe.push_str(r"\r"),
            '\t' => safe.push_str(r"\t"),
            _ if acts_on_display(character) => safe += &format!(r"\u{:04x}", character as u32),
            _ => safe.push(character),
        }
    }
    Cow::Owned(safe)
}

/// True of most text. With no early exit, the compiler tests many bytes at once.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// Spells out what is invisible or passes for a space, which a shell or a compiler sees all the same.
pub(super) fn reveal(code: &str) -> String {
    let spell = |character: char| match character {
        '\u{ad}'
        | '\u{200b}'
        | '\u{2060}'..='\u{2064}'
        | '\u{feff}'
        | '\u{e0000}'..='\u{e007f}' => true,
        other => other.is_whitespace() && !other.is_ascii(),
    };
    let mut plain = String::with_capacity(code.len());
    for character in code.chars() {
        match spell(character) {
            true => plain += &format!(r"\u{:04x}", character as u32),
            false => plain.push(character),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(
            escape("\x1b[2J\r\n\t\0\x7f\u{9b}\u{202e}\u{2066}\u{61c}\u{2028}"),
            r"\u001b[2J\r\n\t\u0000\u007f\u009b\u202e\u2066\u061c\u2028"
        );
    }

    #[test]
    fn writing_is_left_alone() {
        let text = r"naïve 日本語 שלום 👩‍💻 C:\temp";
        assert_eq!(escape(text), text);
    }

    #[test]
    fn json_keeps_its_meaning_for_every_character() {
        let text: String = ('\0'..=char::MAX).flat_map(|character| ['\\', character]).collect();
        let json = serde_json::to_string(&text).unwrap();
        let safe = escape(&json);
        assert!(!safe.contains(acts_on_display));
        assert!(serde_json::from_str::<String>(&safe).unwrap() == text);
    }
}
