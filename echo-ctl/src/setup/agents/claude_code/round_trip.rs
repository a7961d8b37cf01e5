//! Properties of installing and uninstalling, on generated settings files.

use echo_proto::Home;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use semver::Version;
use serde_json::Value;

use super::ClaudeCode;
use super::install::plan;
use crate::setup::agents::Agent;
use crate::setup::hooks::nested::{self, Plan};
use crate::setup::hooks::{HookLine, HooksFile, Original};

const SCALARS: &[&str] = &[
    "null",
    "1.50",
    "-2E+3",
    "123456789012345678901234567890",
    r#""""#,
    r#""}], \"hooks\": [{""#,
    r#""caf\u00e9 \/ 日本""#,
];
const USER_HOOKS: &[&str] = &[
    r#"{"type":"command","command":"make lint"}"#,
    r#"{ "command": "pgrep echo-hook", "type": "command" }"#,
    r#"{"type":"prompt","prompt":"Is it done?"}"#,
];

fn space() -> impl Strategy<Value = &'static str> {
    select(&["", "", " ", "\n", "\n  ", "\n    ", "\r\n\t", " \n\n "][..])
}

/// Members between brackets, with any white space around each.
fn container(
    brackets: [char; 2],
    members: impl Strategy<Value = Vec<String>>,
) -> impl Strategy<Value = String> {
    (members, vec((space(), space()), 8), space()).prop_map(move |(members, gaps, last)| {
        let spaced = members.iter().zip(gaps).map(|(member, (a, b))| format!("{a}{member}{b}"));
        format!("{}{}{last}{}", brackets[0], spaced.collect::<Vec<_>>().join(","), brackets[1])
    })
}

fn array(element: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    container(['[', ']'], vec(element, 0..3))
}

fn object(property: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    container(['{', '}'], vec(property, 0..4))
}

fn property(
    keys: &'static [&str],
    value: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    (select(keys), space(), value).prop_map(|(key, gap, value)| format!("\"{key}\":{gap}{value}"))
}

fn settings_file() -> impl Strategy<Value = Option<String>> {
    let any_value = select(SCALARS).prop_map(String::from).prop_recursive(2, 8, 3, |inner| {
        prop_oneof![array(inner.clone()), object(property(&["hooks", "Stop", "é"], inner))]
    });
    let hooks = array(select(USER_HOOKS).prop_map(String::from));
    let group = hooks.prop_map(|hooks| format!(r#"{{"matcher": "Bash", "hooks": {hooks}}}"#));
    let events = object(property(&["Stop", "PreToolUse", "Interrupt", "Setup"], array(group)));
    let root = object(prop_oneof![
        property(&["model", "env", "permissions"], any_value),
        property(&["hooks", r"\u0068ooks"], events),
    ]);
    let body = prop_oneof![9 => root, 1 => Just(String::new())];
    let file = (select(&["", "\u{feff}"][..]), space(), body, space());
    proptest::option::weighted(0.97, file.prop_map(|(bom, a, body, b)| [bom, a, &body, b].concat()))
}

fn any_plan() -> impl Strategy<Value = Plan> {
    (select(&["/a", "/it's here"][..]), select(&[0, 50, 358][..]), any::<bool>()).prop_map(
        |(home, patch, answers)| {
            let line = HookLine::new(&Home::at(home), ClaudeCode.name()).unwrap();
            plan(&line, Some(&Version::new(2, 1, patch)), Some(answers), &[])
        },
    )
}

/// The commands for `event`, as an ordinary JSON parser sees them.
fn commands(text: &str, event: &str) -> Vec<Value> {
    let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
    let groups = settings["hooks"][event].as_array().unwrap().iter();
    let hooks = groups.flat_map(|group| group["hooks"].as_array().unwrap());
    hooks.map(|hook| hook["command"].clone()).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_installs_are_undone_to_the_byte(
        original in settings_file(),
        plans in vec(any_plan(), 1..3),
    ) {
        let mut text = original.clone();
        let mut record = Original::default();
        for plan in &plans {
            let added = nested::add(text.as_deref(), plan, &record).unwrap();
            let (installed, new_record) = &added;
            prop_assert_eq!(&nested::add(Some(installed), plan, new_record).unwrap(), &added);
            prop_assert_eq!(installed.matches("test ! -x").count(), plan.len());
            for (event, hook) in plan {
                prop_assert!(commands(installed, event).contains(&hook.command.clone().into()));
            }
            text = Some(added.0);
            record = added.1;
        }
        let home = Home::at("/e");
        let file = HooksFile::new(&home, &ClaudeCode, "settings.json".into());
        prop_assert_eq!(ClaudeCode.remove(&file, &text.unwrap(), &record).unwrap(), original);
    }
}
