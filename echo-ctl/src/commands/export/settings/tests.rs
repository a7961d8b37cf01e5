use super::*;

/// `X=y` stands for `OTEL_EXPORTER_OTLP_X=y`.
fn variables(list: &[&str]) -> Variables {
    let pairs = list.iter().map(|item| item.split_once('=').unwrap());
    pairs.map(|(name, value)| (format!("OTEL_EXPORTER_OTLP_{name}").into(), value.into())).collect()
}

fn config() -> Export {
    let headers = [("key".into(), "configured".into())].into();
    Export { otlp: "http://file".into(), content: false, headers }
}

fn connection(flag: Option<&str>, list: &[&str]) -> Connection {
    Settings::new(flag, &config(), &variables(list)).unwrap().connection
}

fn error(flag: Option<&str>, list: &[&str]) -> String {
    format!("{:#}", Settings::new(flag, &config(), &variables(list)).err().unwrap())
}

#[test]
fn the_flag_comes_first_then_the_variables_then_the_file() {
    let both = ["ENDPOINT=http://base", "TRACES_ENDPOINT=http://traces"];
    let address = |flag, list| connection(flag, list).endpoint.to_string();
    assert_eq!(address(Some("http://flag"), &both), "http://flag/v1/traces");
    assert_eq!(address(None, &both), "http://traces/");
    assert_eq!(address(None, &both[..1]), "http://base/v1/traces");
    assert_eq!(address(None, &["ENDPOINT=", "TRACES_ENDPOINT= "]), "http://file/v1/traces");
}

#[test]
fn a_base_address_gets_the_path_once() {
    for (base, whole) in [
        ("http://h:4318/", "http://h:4318/v1/traces"),
        ("HTTPS://h/otlp", "https://h/otlp/v1/traces"),
        ("http://[::1]/v1/traces/", "http://[::1]/v1/traces"),
        ("http://u:p@h?key=k", "http://u:p@h/v1/traces?key=k"),
    ] {
        assert_eq!(connection(Some(base), &[]).endpoint.uri().to_string(), whole);
    }
}

#[test]
fn no_key_is_ever_shown() {
    let endpoint = connection(Some("https://u:SECRET@h:1/x?key=SECRET"), &[]).endpoint;
    assert_eq!(endpoint.to_string(), "https://h:1/x/v1/traces");
    for address in ["u:SECRET@h", "http://u:1/SECRET@h", "ftp://SECRET", "http://h:SECRET", ""] {
        let error = error(Some(address), &[]);
        assert!(error.starts_with("--endpoint is not") && !error.contains("SECRET"), "{error}");
    }
    for variable in
        ["HEADERS=SECRET", "HEADERS=a=SECRET%0A", "HEADERS=SECRET x=1", "CERTIFICATE=SECRET"]
    {
        let error = error(None, &[variable]);
        assert!(error.contains("OTEL_EXPORTER_OTLP_") && !error.contains("SECRET"), "{error}");
    }
}

#[test]
fn the_files_headers_go_only_to_the_files_address() {
    assert_eq!(connection(None, &[]).headers["key"], "configured");
    assert_eq!(connection(Some("http://file/v1/traces"), &[]).headers["key"], "configured");
    assert!(connection(Some("http://other"), &[]).headers.is_empty());
    assert!(connection(None, &["ENDPOINT=https://file"]).headers.is_empty());
}

#[test]
fn the_daemons_variables_count_unless_they_are_for_another_back_end() {
    let connect = |list| Settings::for_daemon(&config(), variables(list)).unwrap().connection;
    assert_eq!(connect(&["HEADERS=a=b"]).headers["a"], "b");
    assert_eq!(connect(&["HEADERS=a=b", "ENDPOINT=http://file/"]).headers["a"], "b");
    let other = connect(&["HEADERS=a=b", "ENDPOINT=http://other:4317", "PROTOCOL=grpc"]);
    assert_eq!(other.endpoint.to_string(), "http://file/v1/traces");
    assert!(!other.headers.contains_key("a"));
}

#[test]
fn the_variables_for_traces_replace_the_general_ones() {
    let list = ["HEADERS=a=1", "TRACES_HEADERS= b = x%2Cy== ,", "TIMEOUT=1", "TRACES_TIMEOUT=0"];
    let connection = connection(Some("http://h"), &list);
    assert_eq!(Vec::from_iter(connection.headers.values()), ["x,y=="]);
    assert_eq!(connection.timeout, None);
}

#[test]
fn a_mistaken_option_is_ignored_but_another_protocol_is_refused() {
    let connection = connection(None, &["TIMEOUT=-5", "COMPRESSION=zstd"]);
    assert_eq!((connection.timeout, connection.gzip), (Some(DEFAULT_TIMEOUT), false));
    assert!(error(None, &["PROTOCOL=grpc"]).contains("only http/protobuf"));
    assert!(error(None, &["CLIENT_KEY=k"]).contains("both"));
}
