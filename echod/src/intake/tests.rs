use echo_proto::Event;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::addresses::without_email_addresses;
use super::*;
use crate::model::limits::{MAX_DEPTH, MAX_EVENT_BYTES, fit_event};

fn redactor() -> Redactor {
    Redactor::new(Vec::new())
}

pub(super) fn parsed(bytes: &[u8]) -> (Value, Marks) {
    let (fields, marks) = parse(bytes, &redactor(), FieldNames::NONE).unwrap();
    (fields.into_value(), marks)
}

#[test]
fn depth_is_cut_at_the_limit_and_no_sooner() {
    let nested = |levels: usize| {
        format!(r#"{{"deep":{}1{},"after":2}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    assert!(!parsed(nested(MAX_DEPTH - 1).as_bytes()).1.truncated);
    for levels in [MAX_DEPTH, 100_000] {
        let (value, marks) = parsed(nested(levels).as_bytes());
        assert!(marks.truncated && value["after"] == 2);
        serde_json::from_str::<Value>(&value.to_string()).unwrap();
    }
}

#[test]
fn short_fields_survive_the_bulk_before_them() {
    let input = format!(
        r#"{{"data":{{"result":[{}0],"call_id":"c"}},"usage":{{"n":1}}}}"#,
        "0,".repeat(500_000)
    );
    let (value, marks) = parsed(input.as_bytes());
    assert!(marks.truncated && value["data"]["result"].as_array().unwrap().len() < 100_000);
    assert_eq!((&value["data"]["call_id"], &value["usage"]), (&json!("c"), &json!({"n": 1})));
}

#[test]
fn a_number_out_of_range_is_kept_as_a_string() {
    let digits = "9".repeat(400);
    let input =
        format!(r#"{{"a":[1e999,-1.5E+999,{digits},1e-999,2],"b":"é\" 1e999\\","c":1e999}}"#);
    let expected =
        json!({"a": ["1e999", "-1.5E+999", digits, 0.0, 2], "b": "é\" 1e999\\", "c": "1e999"});
    assert_eq!(parsed(input.as_bytes()).0, expected);
    assert_eq!(parse_verbatim(input.as_bytes()).unwrap().into_value(), expected);
    assert!(parse(br#"{"a":1e999,"b":"\"#, &redactor(), FieldNames::NONE).is_err());
}

#[test]
fn email_addresses_go_from_everything_but_content() {
    let payload = |me: &str| {
        json!({
            "user_email": me, "message": {"from": [format!("Dev <{me}>.")]}, "seats": {me: 1},
            "remote": "git@x.test:a/b", "package": "left-pad@1.3.0",
            "prompt": "Write to a@x.test", "tool_output": {"email": "a@x.test"},
        })
    };
    let mut marks = Marks::default();
    assert_eq!(
        without_email_addresses(payload("dév.a+b@mail.x.test"), &mut marks),
        payload("[REDACTED]")
    );
    assert!(marks.redacted);
}

fn json_value() -> impl Strategy<Value = Value> {
    let long =
        ("[a\u{1}é🎉\"]", 0..40_000usize).prop_map(|(unit, times)| Value::from(unit.repeat(times)));
    let leaf =
        prop_oneof![any::<i64>().prop_map(Value::from), ".{0,8}".prop_map(Value::from), long];
    leaf.prop_recursive(3, 24, 6, |inner| {
        let object = prop::collection::btree_map("[a-c]{1,3}", inner.clone(), 0..6)
            .prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..6).prop_map(Value::from), object]
    })
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn lines_are_the_same_however_the_bytes_arrive(bytes in "[ab\n]{0,200}", piece in 1..20usize, limit in 0..8usize) {
        let mut splitter = LineSplitter::new(limit);
        let mut lines = Vec::new();
        for mut rest in bytes.as_bytes().chunks(piece) {
            while !rest.is_empty() {
                let (taken, line) = splitter.push(rest);
                prop_assert!(splitter.held() <= limit);
                lines.extend(line);
                rest = &rest[taken..];
            }
        }
        lines.extend(splitter.finish());
        let model = |line: &str| if line.len() > limit { Line::Oversized } else { Line::Whole(line.into()) };
        prop_assert_eq!(lines, bytes.lines().map(model).collect::<Vec<_>>());
    }

    #[test]
    fn escapes_decode_as_lossy_utf16_would(units in prop::collection::vec(prop::sample::select(vec![0xd83du16, 0xdc00, 0x5c, 0x75, 0xe9]), 0..24)) {
        let escape = |&unit: &u16| match unit {
            0x5c => r"\\".into(),
            0x75 => "u".into(),
            _ => format!(r"\u{unit:04X}"),
        };
        let json = format!(r#"{{"text":"{}"}}"#, units.iter().map(escape).collect::<String>());
        prop_assert_eq!(&parsed(json.as_bytes()).0["text"], &String::from_utf16_lossy(&units));
    }

    #[test]
    fn invalid_utf8_costs_only_itself(bytes in prop::collection::vec(0x7f..=0xffu8, 0..24)) {
        let json = [b"\xef\xbb\xbf{\"text\":\"", &bytes[..], b"\"}\r\n"].concat();
        prop_assert_eq!(&parsed(&json).0["text"], &*String::from_utf8_lossy(&bytes));
    }

    #[test]
    fn an_event_always_fits_and_is_marked_exactly_when_it_was_cut(input in json_value(), output in json_value()) {
        let whole = json!({"input": input, "output": output});
        let (mut fields, marks) = parse(whole.to_string().as_bytes(), &Redactor::OFF, FieldNames::NONE).unwrap();
        let mut event = Event::default();
        event.tool_input = fields.take("input");
        event.tool_output = fields.take("output");
        event.truncated = marks.truncated;
        fit_event(&mut event);
        prop_assert!(serde_json::to_vec(&event).unwrap().len() <= MAX_EVENT_BYTES);
        prop_assert_eq!(event.truncated, json!({"input": event.tool_input, "output": event.tool_output}) != whole);
    }
}
