pub(crate) mod corpus;

use proptest::prelude::*;
use serde_json::json;

use super::Redactor;
use crate::intake::parse;
use crate::intake::tests::parsed;
use crate::model::FieldNames;
use crate::model::limits::MAX_STRING_BYTES;

const FIELD_NAMES: FieldNames =
    FieldNames { ids: &["session_id", "id", "uuid"], content: &["input"] };

fn scrubbed(text: &str) -> String {
    Redactor::new(Vec::new()).scrub(text, 0..text.len()).0
}

/// Texts with `@@` where the secret goes, and the secret. Tokens are put together here so that
/// secret scanners leave this file alone.
fn secrets() -> Vec<(&'static str, String)> {
    let token = |prefix: &str, length| format!("{prefix}{}", &"Zq7xK2mP9v".repeat(10)[..length]);
    let plain = |secret: &str| secret.to_owned();
    vec![
        ("key @@ here", token("sk-ant-api03-", 60)),
        ("(@@)", token("sk-proj-", 48)),
        ("@@", token("sk-", 48)),
        ("git push @@", token("ghp_", 36)),
        (r"line\n@@", token("ghp_", 36)),
        ("\x1b[32m@@", token("ghp_", 36)),
        ("vault kv put secret password=@@", plain("hunter2")),
        ("(cd x && export PASSWORD=@@)", plain("hunter2")),
        ("password=@@, user=bob", plain("hunter2")),
        ("DB_PASSWORD=@@ make", plain("x7(k[9<q")),
        ("@@", token("github_pat_", 80)),
        ("@@", token("xoxb-1234-", 24)),
        ("@@", token("AIza", 35)),
        ("id=@@;", format!("AKIA{}", "Q7".repeat(8))),
        ("jwt @@", format!("{}.{}.{}", token("eyJ", 20), token("eyJ", 30), token("", 43))),
        (
            "a\n@@\nb",
            format!(
                "-----BEGIN RSA {0}-----\n{1}\n-----END RSA {0}-----",
                "PRIVATE KEY",
                token("", 64)
            ),
        ),
        ("curl -H 'Authorization: Bearer @@' x", plain("abc.DEF-ghi")),
        (r#"{"authorization": "Basic @@"}"#, plain("dXNlcjpwYXNz")),
        ("Authorization: @@", token("", 16)),
        ("curl -s -u admin:@@ host", plain("hunter2")),
        ("postgres://app:@@@db/main", plain("p@ss:word")),
        ("redis://:@@@cache", plain("hunter2")),
        ("PASSWORD=@@ make", plain("hunter2")),
        ("export DB_PASSWORD='@@'", plain("correct horse")),
        ("AWS_SECRET_ACCESS_KEY=@@", plain("wJalr/K7MDENG+bPx")),
        ("STRIPE_KEY=@@", plain("abc123def456")),
        ("mysql --password=@@ db", plain("swordfish")),
        ("login --token @@", plain("abc123def456")),
        ("https://x/?api_key=@@&page=2", plain("abc123def456")),
        (r#"{"client_secret": "@@"}"#, plain("open sesame")),
        (r#"-d "{\"password\":\"@@\"}""#, plain("hunter2")),
        ("db:\n  password: @@\n", plain("hunter2")),
        (r#"const apiKey = "@@";"#, plain("abc123")),
    ]
}

#[test]
fn secrets_go_and_what_is_around_them_stays() {
    for (text, secret) in secrets() {
        assert_eq!(
            scrubbed(&text.replacen("@@", &secret, 1)),
            text.replacen("@@", "[REDACTED]", 1)
        );
    }
}

#[test]
fn hashes_ids_and_ordinary_code_stay() {
    for text in [
        "git show 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "5102efca-757d-4c36-b3f0-1cfd8cd0f358",
        "let token = lexer.next_token();",
        "let password = read_password()?;",
        "token = tokens[i]",
        "if password == expected { ok() }",
        "if PASSWORD==other",
        "fn login(password: &str, token: Token) {}",
        "password: string;",
        "secret: Sha256,",
        "connect(password=password, token=self.token)",
        "connect(host, password=pw)",
        "PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} SECRET=$(cat file)",
        r#"PASSWORD="$1""#,
        "API_KEY=<your key>",
        "API_KEY = os.environ[\"API_KEY\"]",
        "max_tokens=4096 input_tokens: 100",
        "PWD=/home/dev bypass=true",
        "Enter your password: it is on the card",
        "the token \"foo\" is unexpected",
        "Authorization: required for this endpoint",
        "https://example.com:8080/a@b ssh://git@host/repo",
        "task-runner-with-a-very-long-descriptive-name sk-learn",
        "-----BEGIN PUBLIC KEY-----",
        "use token::Kind;",
    ] {
        assert_eq!(scrubbed(text), text);
    }
}

#[test]
fn a_field_is_redacted_by_its_name_and_by_the_users_patterns() {
    let redactor = Redactor::new(vec![regex::Regex::new(r"ACME-\d+").unwrap()]);
    let input = json!({"session_id": "ACME-1", "env": {"DB_PASSWORD": "x", "note": "ACME-22!"}, "max_tokens": "5"});
    let (fields, marks) = parse(input.to_string().as_bytes(), &redactor, FIELD_NAMES).unwrap();
    let expected = json!({"session_id": "ACME-1", "env": {"DB_PASSWORD": "[REDACTED]", "note": "[REDACTED]!"}, "max_tokens": "5"});
    assert_eq!((fields.into_value(), marks.redacted), (expected, true));
}

#[test]
fn in_a_command_secrets_go_and_code_stays() {
    let [begin, end] =
        ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA {}-----", "PRIVATE KEY"));
    let line = "Zq7xK2mP9v".repeat(6);
    let path = "/home/dev/projects/customer/production/backups";
    let command = |text: &str| {
        let (value, marks) = parsed(json!({"command": text}).to_string().as_bytes());
        (value["command"].as_str().unwrap().replace("[REDACTED]", "@@"), marks.hides_code)
    };
    for (text, stored) in [
        (r#"TOKEN="x$(make deploy)y" ls"#, r#"TOKEN="@@$(make deploy)@@" ls"#),
        (r#"TOKEN="x$(PASSWORD=hunter2 make)" ls"#, r#"TOKEN="@@$(PASSWORD=@@ make)" ls"#),
        (
            r#"grep "password=" . && rm a && TOKEN="b c""#,
            r#"grep "password=" . && rm a && TOKEN="@@""#,
        ),
        ("grep 'token:'; git push -f; echo 'ok'", "grep 'token:'; git push -f; echo 'ok'"),
        (
            &format!("grep -e '{begin}' *.pem; rm -r {path}"),
            &format!("grep -e '{begin}' *.pem; rm -r {path}"),
        ),
        (&format!("cat <<E\n{begin}\n{line}\nabc\n{end}\nE\nrm a"), "cat <<E\n@@\nE\nrm a"),
    ] {
        assert_eq!(command(text).0, stored);
    }
    for text in [r#"PASSWORD="Tr0ub$(4dor&3" make"#, "echo \"it's\"; PASSWORD='4dor;3 x'"] {
        let (stored, hides_code) = command(text);
        assert!(!stored.contains("4dor") && hides_code, "{stored}");
    }
    let stored = command(&format!("printf '%s\\n' '{begin}' '{line}' 'LastLine' '{end}' >id")).0;
    assert!(!stored.contains(&line) && !stored.contains("LastLine") && stored.ends_with(">id"));
    for (text, secret) in secrets() {
        assert!(!command(&text.replacen("@@", &secret, 1)).0.contains(&secret), "{text}");
    }
}

#[test]
fn a_word_that_could_run_is_shown_or_flagged() {
    for text in [
        "X=login time -p reboot",
        "X=openssl sh -c -k 'reboot now'",
        "PASSWORD= reboot",
        "PASSWORD=x;reboot",
        "PASSWORD=x&reboot2",
        "TOKEN=abc123|reboot",
        "echo reboot | sudo -S sh",
        "echo password: |\n  reboot2",
        "mysql -pabc$(reboot)",
        "curl -u a:b`reboot` x",
        "curl -b sid=1>reboot x",
        "curl http://a:$(reboot)@x",
        "curl http://a:b;reboot;@x",
    ] {
        let (value, marks) = parsed(json!({"command": text}).to_string().as_bytes());
        assert!(marks.hides_code || value.to_string().contains("reboot"), "{text}");
    }
    for text in ["mysql -phunter2 shop", "PASSWORD=swordfish make", "login --token abc123def456"] {
        let marks = parsed(json!({"command": text}).to_string().as_bytes()).1;
        assert!(marks.redacted && !marks.hides_code, "{text}");
    }
}

#[test]
fn json_is_redacted_by_what_stands_beside_a_value() {
    let input = |secret: &str, number: serde_json::Value| {
        json!({
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "DB_USER", "value": "app1"}],
            "argv": ["tool", "--password", secret, "--user", "app1"],
            "lines": ["+- name: API_KEY", format!("+  value: {secret}")],
            "headers": {"Authorization": secret, "Accept": "text/x-123"},
            "password": number, "max_tokens": 4096, "credentials": "include",
        })
    };
    let stored = parsed(input("hunter2", json!(481516)).to_string().as_bytes()).0;
    assert_eq!(stored, input("[REDACTED]", json!("[REDACTED]")));
}

#[test]
fn a_private_key_in_a_diffs_lines_goes_whole() {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("+-----{word} {}-----", "PRIVATE KEY"));
    let (value, _) = parsed(
        json!({"lines": [begin, "+MIIEow", end, "+after"], "z": "kept"}).to_string().as_bytes(),
    );
    assert_eq!(
        value,
        json!({"lines": ["+[REDACTED]", "[REDACTED]", "[REDACTED]", "+after"], "z": "kept"})
    );
}

#[test]
fn only_the_ids_that_tie_inputs_together_escape_the_users_patterns() {
    let redactor = Redactor::new(vec![regex::Regex::new(r"\d+").unwrap()]);
    let input = json!({"content": [{"id": "t1", "input": {"id": "t1"}}], "uuid": "TOKEN=abc123"});
    let expected = json!({"content": [{"id": "t1", "input": {"id": "t[REDACTED]"}}], "uuid": "TOKEN=[REDACTED]"});
    assert_eq!(
        parse(input.to_string().as_bytes(), &redactor, FIELD_NAMES).unwrap().0.into_value(),
        expected
    );
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn a_secret_that_straddles_the_cut_leaves_no_piece_behind((text, secret) in prop::sample::select(secrets()), back in 1..60usize) {
        let before = text.split("@@").next().unwrap();
        let padding = " ".repeat(MAX_STRING_BYTES - before.len() - back.min(secret.len()));
        let (value, _) = parsed(json!({"text": padding + &text.replacen("@@", &secret, 1)}).to_string().as_bytes());
        let kept = value["text"].as_str().unwrap();
        prop_assert!(kept.len() <= MAX_STRING_BYTES);
        prop_assert!(text.replacen("@@", "[REDACTED]", 1).starts_with(kept.trim_start_matches(' ')), "{}", kept.trim());
    }

    #[test]
    fn redacting_twice_is_redacting_once(picked in prop::collection::vec(prop::sample::select(secrets()), 1..5)) {
        let text: String = picked.iter().map(|(text, secret)| text.replacen("@@", secret, 1) + "\né ").collect();
        let once = scrubbed(&text);
        prop_assert!(picked.iter().all(|(_, secret)| !once.contains(secret)), "{once}");
        prop_assert_eq!(scrubbed(&once), once);
    }
}
