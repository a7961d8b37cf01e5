//! Adds, changes and removes a `[[hosts]]` entry in the text of `config.toml`.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use echo_common::host::Host;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use crate::setup::config_text::{as_toml, newline_of, with_table};

type Entry = Spanned<BTreeMap<String, Spanned<Value>>>;

/// An entry of that name gets the command, and keeps the rest.
pub(super) fn with(text: &str, host: &Host) -> Result<String> {
    let newline = newline_of(text);
    let words = Vec::from_iter(host.words().into_iter().map(quoted));
    let command = format!("[{}]", words.join(", "));
    let mut text = text.to_owned();
    match find(&text, &host.name)? {
        Some(entry) => match entry.get_ref().get("command") {
            Some(old) if *old.get_ref() == Value::from(host.words()) => {}
            Some(old) => text.replace_range(old.span(), &command),
            None => {
                let end = text[..lines_of(&text, &entry).end].trim_end_matches(['\r', '\n']).len();
                text.insert_str(end, &format!("{newline}command = {command}"));
            }
        },
        None => {
            let name = format!("name = {}", quoted(&host.name));
            text = with_table(&text, &["[[hosts]]", &name, &format!("command = {command}")]);
        }
    }
    Ok(text)
}

pub(super) fn without(text: &str, name: &str) -> Result<String> {
    let unknown = || format!("no host is called {name}; `echo-ctl host list` shows them");
    let entry = find(text, name)?.with_context(unknown)?;
    let lines = lines_of(text, &entry);
    let before = &text[..lines.start];
    let blank_line = ["\n\r\n", "\n\n"].into_iter().find(|end| before.ends_with(end));
    let kept = before.len() - blank_line.map_or(0, |end| end.len() - 1);
    Ok([&before[..kept], &text[lines.end..]].concat())
}

fn find(text: &str, name: &str) -> Result<Option<Entry>> {
    #[derive(Deserialize)]
    struct Document {
        hosts: Option<Spanned<Vec<Entry>>>,
    }

    let Some(hosts) = toml::from_str::<Document>(text)?.hosts else { return Ok(None) };
    ensure!(
        text[hosts.span()].starts_with("[["),
        "config.toml has its hosts in a list; edit that by hand, or write each as [[hosts]]"
    );
    let has_name =
        |entry: &Entry| entry.get_ref().get("name").is_some_and(|it| it.get_ref() == name);
    Ok(hosts.into_inner().into_iter().find(has_name))
}

/// From its header to the end of the line of its last value.
fn lines_of(text: &str, entry: &Entry) -> Range<usize> {
    let start = text[..entry.span().start].trim_end_matches([' ', '\t']).len();
    let last = entry.get_ref().values().map(|value| value.span().end).max().unwrap_or(start);
    start..text[last..].find('\n').map_or(text.len(), |at| last + at + 1)
}

fn quoted(text: &str) -> String {
    as_toml(&text.into())
}

#[cfg(test)]
mod tests {
    use echo_common::config::Config;

    use super::*;

    fn host(name: &str, words: &[&str]) -> Host {
        Host::new(name.into(), words.iter().map(|&word| word.into()).collect())
    }

    #[test]
    fn adding_and_removing_gives_the_file_back_however_it_was_saved() {
        let clean = "# Mine\n[alerts]\nafter = '1s'\n# speak = true\n";
        let other = "[[hosts]]\nname = 'web' # the shop\n";
        let saved = [
            "",
            "\u{feff}",
            clean,
            &clean.replace('\n', "\r\n"),
            &format!("\u{feff}{clean}"),
            other,
        ];
        let build = host("build", &["sh", "-c", "echo \"é\\\x7f\n\""]);
        for text in saved {
            let added = with(text, &build).unwrap();
            assert_eq!(Config::parse(&added).unwrap().hosts.last(), Some(&build));
            assert_eq!(with(&added, &build).unwrap(), added);
            assert_eq!(without(&added, "build").unwrap(), text);
        }
    }

    #[test]
    fn a_known_host_gets_the_command_and_keeps_the_rest() {
        let text = "  [[ hosts ]]\n  name = 'a' # mine\n  answers = false\n# Quiet\n[alerts]";
        let once = with(text, &host("a", &["one"])).unwrap();
        assert_eq!(once, text.replace("false\n", "false\ncommand = [\"one\"]\n"));
        assert_eq!(with(&once, &host("a", &["two"])).unwrap(), once.replace("one", "two"));
        assert_eq!(without(&once, "a").unwrap(), "# Quiet\n[alerts]");
    }

    #[test]
    fn hosts_in_a_list_are_left_to_the_user() {
        for text in ["hosts = []", "hosts = [{name = 'a'}]"] {
            assert!(without(text, "a").unwrap_err().to_string().contains("by hand"));
        }
    }
}
