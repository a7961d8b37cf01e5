//! The committed JSON Schemas. `UPDATE_SCHEMAS=1 cargo test the_schemas_are` writes them anew.

use std::path::{Path, PathBuf};
use std::{env, fs};

use echo_proto::{Event, Status};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{Wire, confirmation, export, with};
use crate::support::Sandbox;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/schema/{name}.schema.json"))
}

fn committed(name: &str) -> Value {
    serde_json::from_slice(&fs::read(path(name)).unwrap()).unwrap()
}

fn validator(name: &str) -> impl Fn(&Value) -> Result<(), String> {
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("urn:echo", committed(name)).unwrap();
    let schema = compiler.compile("urn:echo", &mut schemas).unwrap();
    move |value| schemas.validate(value, schema).map_err(|error| format!("{error:#}"))
}

#[test]
fn the_schemas_are_those_of_the_types() {
    let generator = || SchemaSettings::draft2020_12().for_serialize().into_generator();
    let event = generator().into_root_schema_for::<Event>();
    for (name, schema) in
        [("event", event), ("status", generator().into_root_schema_for::<Status>())]
    {
        if env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(path(name), serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
        }
        assert!(
            schema.to_value() == committed(name),
            "run `UPDATE_SCHEMAS=1 cargo test the_schemas_are`"
        );
    }
}

#[test]
fn real_output_fits_the_schemas() {
    let sandbox = Sandbox::new();
    let check_event = validator("event");
    let check_status = validator("status");
    let status = || sandbox.ctl(&["status", "--all", "--json"]).json_lines().remove(0);
    assert_eq!(check_status(&status()), Ok(()));

    let _daemon = sandbox.daemon();
    export::play_eventful_session(&sandbox);
    let mut wire = Wire::to(&sandbox);
    wire.send(&[confirmation("c")]);
    let events = sandbox.ctl(&["tail", "--json", "--after", "0", "--no-follow"]).json_lines();
    events.iter().for_each(|event| assert_eq!(check_event(event), Ok(()), "{event}"));
    assert_eq!(check_status(&status()), Ok(()));

    assert!(check_event(&with(events[0].clone(), json!({"seq": "1"}))).is_err());
    assert!(check_status(&with(status(), json!({"sessions": [{}]}))).is_err());
}
