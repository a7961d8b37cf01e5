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
    let mut plain = String::with_capacity(code.len());
    let mut follows_ascii = true;
    for character in code.chars() {
        let is_hidden = match character {
            // Emoji and some scripts need one of these after a character.
            '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}' => follows_ascii,
            other => is_default_ignorable(other) || other.is_whitespace() && !other.is_ascii(),
        };
        match is_hidden {
            true => plain += &format!(r"\u{:04x}", character as u32),
            false => plain.push(character),
        }
        follows_ascii = character.is_ascii() || is_hidden;
    }
    plain
}

/// Unicode's `Default_Ignorable_Code_Point`: what is drawn as nothing.
fn is_default_ignorable(character: char) -> bool {
    matches!(
        u32::from(character),
        0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x202a..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0
            | 0xfff0..=0xfff8 | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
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
    fn all_that_is_invisible_in_code_is_spelled_out_and_emoji_stay() {
        let code = reveal("a\u{e0100}\u{fe00}\u{3164}b\u{200d}\u{200d}\u{34f}\u{a0}");
        assert_eq!(code, r"a\ue0100\ufe00\u3164b\u200d\u200d\u034f\u00a0");
        let writing = "👩‍💻 ❤️‍🔥 می‌خواهم";
        assert_eq!(reveal(writing), writing);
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
