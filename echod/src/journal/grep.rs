//! A regular expression over what an event says, rather than over its JSON.
//!
//! Parsing every event would take several times as long as reading it. So the pattern is first
//! tried on the JSON, in a form that allows for escapes, and only what passes is parsed.

use echo_proto::Event;
use regex::{Regex, bytes};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Capture, Class, Hir, HirKind, Repetition};
use serde_json::Value;

/// An escape in a JSON string.
const ESCAPE: &str = r"\\(?:u[0-9a-fA-F]{4}|[^u])";

#[derive(Debug, Clone)]
pub(super) struct Grep {
    on_text: Regex,
    /// `None` if that form is too large to compile.
    on_json: Option<bytes::Regex>,
}

impl Grep {
    pub(super) fn new(pattern: &str) -> Result<Self, String> {
        let on_text = echo_common::search_pattern(pattern)?;
        let on_json = || {
            let parsed = ParserBuilder::new().multi_line(true).build().parse(pattern).ok()?;
            let escape = regex_syntax::parse(ESCAPE).ok()?;
            bytes::Regex::new(&for_json(parsed, &escape).to_string()).ok()
        };
        Ok(Self { on_text, on_json: on_json() })
    }

    /// True of every event that matches, and of some others.
    pub(super) fn may_match(&self, json: &[u8]) -> bool {
        self.on_json.as_ref().is_none_or(|pattern| pattern.is_match(json))
    }

    /// Ids, folders and the names of fields are left out: they would match every event.
    pub(super) fn matches(&self, event: &Event) -> bool {
        let Event { text, message, detail, target, tool_name, name, .. } = event;
        let questions = event.questions.iter().flat_map(|it| it.options.iter().chain([&it.text]));
        let lists = [&event.options, &event.answers, &event.granted].into_iter().flatten();
        let single = [text, message, detail, target, tool_name, name].into_iter().flatten();
        let mut texts = single.chain([&event.summary]).chain(questions).chain(lists);
        let values = [&event.tool_input, &event.tool_output, &event.payload];
        texts.any(|text| self.on_text.is_match(text))
            || values.into_iter().flatten().any(|value| self.matches_within(value))
    }

    fn matches_within(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.on_text.is_match(text),
            Value::Array(items) => items.iter().any(|item| self.matches_within(item)),
            Value::Object(fields) => fields.values().any(|field| self.matches_within(field)),
            _ => false,
        }
    }
}

/// Matches the JSON string of any text that `pattern` matches.
fn for_json(pattern: Hir, escape: &Hir) -> Hir {
    let each = |parts: Vec<Hir>| parts.into_iter().map(|part| for_json(part, escape)).collect();
    match pattern.into_kind() {
        // The characters around a match are no longer those of the text.
        HirKind::Empty | HirKind::Look(_) => Hir::empty(),
        HirKind::Literal(literal) => {
            let quoted = Value::from(String::from_utf8_lossy(&literal.0)).to_string();
            Hir::literal(&quoted.as_bytes()[1..quoted.len() - 1])
        }
        HirKind::Class(class) if has_escaped_character(&class) => {
            Hir::alternation(vec![Hir::class(class), escape.clone()])
        }
        HirKind::Class(class) => Hir::class(class),
        HirKind::Repetition(repeated) => {
            let mut sub = for_json(*repeated.sub, escape);
            // Without a group, `(a+)?` would be printed as the lazy `a+?`.
            if matches!(sub.kind(), HirKind::Repetition(_)) {
                sub = Hir::capture(Capture { index: 1, name: None, sub: sub.into() });
            }
            Hir::repetition(Repetition { sub: sub.into(), ..repeated })
        }
        HirKind::Capture(group) => for_json(*group.sub, escape),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
    }
}

fn has_escaped_character(class: &Class) -> bool {
    let Class::Unicode(class) = class else { return true };
    class.iter().any(|range| {
        range.start() < ' '
            || ['"', '\\'].iter().any(|it| (range.start()..=range.end()).contains(it))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn no_match_is_lost_to_the_look_at_the_json(
            pattern in r#"(\(\?[is]\))?(([an"é.]|\\[\\ns]|\\x1b|\[\^a\]|\(a\|"\)|\(n\+\)|\(\?:a\{2\}\)|\(\^n\*\$\)|\(\))([*?+]|\{2\}|\{1,2\}\?)?|[$^]|\\b){1,4}"#,
            texts in prop::collection::vec("[an\"\\\\\n\t\x1bÉé ]{0,6}", 20),
        ) {
            let grep = Grep::new(&pattern).unwrap();
            prop_assert!(grep.on_json.is_some());
            for text in texts.into_iter().filter(|text| grep.on_text.is_match(text)) {
                let json = Value::from(text).to_string();
                prop_assert!(grep.may_match(json.as_bytes()), "{json}");
            }
        }
    }

    #[test]
    fn the_look_at_the_json_spares_most_events_a_parse() {
        let grep = Grep::new(r#"^rm "a\s+b""#).unwrap();
        assert!(grep.may_match(br#"{"text":"x\nrm \"a\tb\""}"#));
        assert!(!grep.may_match(br#"{"text":"rm a b"}"#));
    }
}
