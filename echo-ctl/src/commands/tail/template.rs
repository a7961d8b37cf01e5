//! Templates such as `{time}\t{tool_input.command}`.

use std::str::FromStr;

use echo_common::Time;
use echo_common::label::LabelParts;
use echo_proto::Event;
use serde::Deserialize;
use serde_json::Value;

use super::event_names::event_fields;
use crate::render::units::Clock;
use crate::render::{Line, style};

/// The placeholders that are no fields: the local time of day, and the session's label.
const TIME: &str = "time";
const LABEL: &str = "label";
const SPELLINGS: [(&str, &str); 5] =
    [("{{", "{"), ("}}", "}"), (r"\t", "\t"), (r"\n", "\n"), (r"\\", r"\")];

#[derive(Debug, Clone)]
pub(super) struct Template(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Literal(String),
    Time,
    Label,
    /// A JSON pointer into the event.
    Field(String),
}

impl Template {
    pub(super) fn fill(&self, event: &Value, clock: &Clock) -> Line {
        self.0.iter().fold(Line::default(), |line, piece| match piece {
            Piece::Literal(text) => line.then_verbatim(text),
            Piece::Time => {
                let time = event["timestamp"].as_f64().map_or(Time::EPOCH, Time::from_unix);
                line.then(style::PLAIN, clock.time_of_day(time))
            }
            Piece::Label => {
                let event = Event::deserialize(event).unwrap_or_default();
                line.then(style::PLAIN, LabelParts::from(&event).base())
            }
            Piece::Field(pointer) => match event.pointer(pointer) {
                None | Some(Value::Null) => line,
                Some(Value::String(text)) => line.then(style::PLAIN, text),
                Some(json) => line.then(style::PLAIN, json),
            },
        })
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut rest: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some(first) = rest.chars().next() {
            let spelled = SPELLINGS.iter().find(|(spelling, _)| rest.starts_with(spelling));
            let (piece, length) = match (spelled, first) {
                (Some(&(spelling, text)), _) => (Piece::Literal(text.into()), spelling.len()),
                (None, '{') => {
                    let end = rest.find('}').ok_or("a { is not closed; write {{ for a brace")?;
                    (placeholder(&rest[1..end])?, end + 1)
                }
                (None, '}') => return Err("a } closes nothing; write }} for a brace".into()),
                (None, _) => (Piece::Literal(first.into()), first.len_utf8()),
            };
            pieces.push(piece);
            rest = &rest[length..];
        }
        if pieces.iter().all(|piece| matches!(piece, Piece::Literal(_))) {
            return Err("give a template with a field, such as '{summary}', give live-protocol, or use --json".into());
        }
        Ok(Self(pieces))
    }
}

fn placeholder(path: &str) -> Result<Piece, String> {
    match path {
        TIME => return Ok(Piece::Time),
        LABEL => return Ok(Piece::Label),
        _ => {}
    }
    let field = path.split_once('.').map_or(path, |(field, _)| field);
    if !event_fields().contains(&field) {
        let fields = event_fields().join(", ");
        return Err(format!(
            "events have no field {{{field}}}; choose from {TIME}, {LABEL}, {fields}"
        ));
    }
    let pointer = path.replace('~', "~0").replace('/', "~1").replace('.', "/");
    Ok(Piece::Field(format!("/{pointer}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::examples::clock;

    fn fill(template: &str) -> Result<String, String> {
        let event = serde_json::json!({"seq": 7, "timestamp": 60.5, "summary": "a\tb\x1b{seq}",
            "tool_input": {"command": "ls\n"}, "options": ["Yes", "No"]});
        Ok(template.parse::<Template>()?.fill(&event, &clock()).to_string())
    }

    #[test]
    fn fields_are_escaped_and_the_users_own_text_is_not() {
        assert_eq!(fill(r"{seq}\t{summary}").unwrap(), "7\ta\\tb\\u001b{seq}");
        assert_eq!(fill("{{{time}}} é[{model}]").unwrap(), "{01:01:00} é[]");
        assert_eq!(fill("{tool_input.command} {options.1}").unwrap(), r"ls\n No");
        assert_eq!(fill("{options}").unwrap(), r#"["Yes","No"]"#);
    }

    #[test]
    fn mistakes_say_what_is_accepted() {
        assert!(fill("{sumary}").unwrap_err().contains("source, summary, cwd"));
        assert!(fill("{summary").unwrap_err().contains("not closed"));
        assert!(fill("{seq}}").unwrap_err().contains("closes nothing"));
        assert!(fill("json").unwrap_err().contains("--json"));
    }
}
