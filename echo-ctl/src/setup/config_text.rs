//! Changes to the text of `config.toml`. All else stays as it is, byte for byte, which an editor for
//! TOML does not promise of comments and line ends.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::Value;
use toml::Spanned;
use toml::de::DeTable;

/// With these keys of one table set to these values.
pub(crate) fn with_keys(text: &str, table: &str, keys: &[(&str, Value)]) -> Result<String> {
    keys.iter().try_fold(text.to_owned(), |text, (key, value)| with_key(text, table, key, value))
}

fn with_key(mut text: String, table: &str, key: &str, value: &Value) -> Result<String> {
    let line = format!("{key} = {}", as_toml(value));
    let document = DeTable::parse(&text)?.into_inner();
    let Some(found) = document.get(table) else {
        return Ok(with_table(&text, &[&format!("[{table}]"), &line]));
    };
    let values = found.get_ref().as_table().into_iter().flatten();
    let spans = BTreeMap::from_iter(
        values.map(|(name, value)| (name.get_ref().to_string(), Spanned::span(value))),
    );
    let header = found.span();
    match spans.get(key) {
        Some(old) => text.replace_range(old.clone(), &as_toml(value)),
        None => {
            ensure!(
                text[header.clone()].starts_with('['),
                "config.toml has no line [{table}] above its keys; write it that way"
            );
            let last = spans.values().fold(header.end, |last, span| last.max(span.end));
            let end = text[last..].find(['\r', '\n']).map_or(text.len(), |at| last + at);
            text.insert_str(end, &format!("{}{line}", newline_of(&text)));
        }
    }
    Ok(text)
}

/// With these lines at its end, after a blank one.
pub(crate) fn with_table(text: &str, lines: &[&str]) -> String {
    let newline = newline_of(text);
    let is_blank = text.trim_start_matches('\u{feff}').is_empty();
    let gap = newline.repeat(if is_blank { 0 } else { 1 + usize::from(!text.ends_with('\n')) });
    format!("{text}{gap}{}{newline}", lines.join(newline))
}

pub(crate) fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A string or a boolean of JSON's is one of TOML's, but for this one character.
pub(crate) fn as_toml(value: &Value) -> String {
    value.to_string().replace('\x7f', r"\u007f")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(text: &str) -> Result<String> {
        with_keys(text, "phone", &[("url", json!("new")), ("answers", json!(true))])
    }

    #[test]
    fn keys_are_set_and_the_rest_stays_however_the_file_was_saved() {
        let before = "# Mine\n[ phone ]\n'url'='old' # secret\nafter = '1s' # soon\n\n[alerts]";
        let after = before.replace("'old'", "\"new\"").replace("soon", "soon\nanswers = true");
        for saved in
            [|it: &str| it.into(), |it: &str| format!("\u{feff}{}", it.replace('\n', "\r\n"))]
        {
            let saved: fn(&str) -> String = saved;
            assert_eq!(set(&saved(before)).unwrap(), saved(&after));
            assert_eq!(
                set(&saved("[alerts]\n")).unwrap(),
                saved("[alerts]\n\n[phone]\nurl = \"new\"\nanswers = true\n")
            );
        }
        assert_eq!(set("[phone]").unwrap(), "[phone]\nurl = \"new\"\nanswers = true");
    }

    #[test]
    fn a_table_with_no_header_gets_no_new_key() {
        for text in ["phone = {url = 'old'}", "phone.url = 'old'"] {
            assert!(set(text).unwrap_err().to_string().contains("[phone]"));
        }
        assert_eq!(
            set("phone = {url = '', answers = false}").unwrap(),
            "phone = {url = \"new\", answers = true}"
        );
    }
}
