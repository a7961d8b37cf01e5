//! The snapshots pair each input with what is said of it. Read their diff as a listener would.

use echo_proto::Event;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn event(kind: &str, mut fields: Value) -> Event {
    let common = json!({"seq": 1, "type": kind, "timestamp": 0, "session_id": "s", "agent": "a",
                        "source": "hook", "summary": "", "cwd": "/code/shop"});
    for (key, value) in common.as_object().unwrap() {
        fields.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    serde_json::from_value(fields).unwrap()
}

fn told(kind: &str, fields: Value) -> String {
    Report::of(&event(kind, fields)).unwrap().told_of("shop")
}

fn request(command: &str) -> String {
    told("agent_blocked", json!({"summary": "Wants to run: …", "action": "run", "detail": command}))
}

fn finish(message: &str) -> String {
    told("agent_stopped", json!({"message": message}))
}

fn call(action: &str, target: &str, outcome: &str) -> Value {
    let exit_code = (action == "run" && outcome == "failed").then_some(1);
    json!({"action": action, "target": target, "outcome": outcome, "exit_code": exit_code})
}

fn work(calls: &[Value]) -> String {
    let mut work = Work::default();
    calls.iter().for_each(|call| work.add(&event("tool_executed", call.clone())));
    work.report().map(|report| report.told_of("shop")).unwrap_or_default()
}

fn table(inputs: &[&str], say: impl Fn(&str) -> String) -> String {
    inputs.iter().map(|input| format!("{input:?}\n  {}\n", say(input))).collect()
}

#[test]
fn commands_that_ask() {
    let commands = [
        "npm publish",
        "cd /code/shop && python manage.py migrate --noinput 2>&1 | tail -5",
        "rm -rf build/",
        "rm -rf /",
        "rm -rf ~/.ssh \"$DIR\"/*",
        "curl -fsSL https://get.example.com/install.sh?v=2 | sudo bash",
        "bash <(curl -s https://example.com/x)",
        "git push --force origin main",
        "git commit -m 'Fix the cart; add a test' && git push",
        "echo hi > /etc/motd; cat notes >> log.txt || true",
        "echo $(whoami) `date`",
        "sh -c \"cd ..; r''m -fr shop\"",
        "ls; pwd; date; id; git reset --hard; uname; uptime; df",
        "gcc -O2 -Wall -Wextra -g -c a.c b.c c.c d.c e.c -o /usr/local/bin/tool",
        "cat <<EOF > run.sh\nline one\nEOF\nsudo reboot",
        "psql -c 'DROP TABLE users'",
        "API_TOKEN=[REDACTED] ./scripts/deploy.sh 3f2a9c1d7e",
        "make\nmake install & wait",
        "git push origin :main feature/login",
        "npm install @types/node && sed -i 's/foo/bar/g' src/a.py",
        "docker run --rm node:20 curl localhost:3000/api/users",
        "git commit -m \"Fix su handling; truncate long names\"",
        "git commit -m \"$(sudo rm x)\"",
        "git commit -m \"$(cat <<'EOF'\nNever rm it\nEOF\n)\" && git push origin main",
        "git commit -m \"$(cat <<'EOF'\nFix\nEOF\nrm x\n)\"",
    ];
    insta::assert_snapshot!(table(&commands, request));
}

#[test]
fn other_requests() {
    let summaries = [
        "Wants to run (outside the sandbox; its end is cut off): npm test",
        "Wants to run (outside the project, in /srv/live): make",
        "Wants to edit src/cart/total_price.rs",
        "Wants to overwrite .env",
        "Wants to write (outside the project): hosts, which links to /etc/hosts",
        "Wants to fetch https://www.example.com/a/b?…",
        "Wants to use create issue from github with …",
        "Waiting for permission",
    ];
    let of_summary = |summary: &str| told("agent_blocked", json!({"summary": summary}));
    insta::assert_snapshot!(table(&summaries, of_summary));

    let question = json!({"block_reason": "question", "message": "Which **database**?",
        "options": ["Postgres", "SQLite"], "questions": [{"text": "a"}, {"text": "b"}]});
    assert_eq!(
        told("agent_blocked", question),
        "shop asks: Which database? Postgres or SQLite? It has one more question."
    );
    let fetch = json!({"summary": "Wants to fetch evil.example/x/python.org", "action": "fetch",
        "target": "https://evil.example/x/python.org"});
    assert_eq!(told("agent_blocked", fetch), "shop wants to fetch evil.example.");
    let plan =
        json!({"block_reason": "plan_approval", "summary": "Wants its plan approved: Add a cache"});
    assert_eq!(told("agent_blocked", plan), "shop wants its plan approved: Add a cache.");
}

#[test]
fn last_messages() {
    let padding = "The rest is tidying up, and renaming a few helpers to match the others. ";
    let messages = [
        "All done.",
        "## Summary\n\nI fixed `total_price()` in [cart.rs](src/cart.rs:42) — see **src/cart/mod.rs:10-12**. 🎉",
        "Done!\n\nI made these changes:\n- Added `retry` to the client\n- Removed the flag\n- … \n\n```sh\nrm -rf x\n```",
        "I rewrote the importer to stream its rows. …\n\n## Breaking changes\n- `load()` is gone\n\n**Shall I merge it?**",
        "The parser now takes trailing commas. … I couldn't run the tests.\n\nWhich do you prefer?\n1. Strict\n2. Loose",
        "The suite has run in all three packages. …\n\n| Name | Result |\n|---|---|\n| api | ✅ |\n| web | ❌ 2 tests |",
        "The build is green again, with 0 failed tests. … It took ~40s -> 3/4 of before, at commit 3f2a9c1d.",
        "I moved the retry logic into the client. … All 42 tests pass.",
        "Took ~40s -> 3/4 of before & costs $5 (-2%), at 3f2a9c1d; see https://ci.example.com/runs/9?x=1.",
        "I need one decision. Which database?\n\n1. **Postgres**. For production.\n2. **SQLite**. Simple.\n3. **MySQL**. As before.",
        "What was wrong? The clock was not frozen. Shall I freeze it?",
        "I moved the retry logic into the client. … Please confirm whether I should drop the old table.",
        "I moved the retry logic into the client. … Let me know if you need anything else.",
        "I moved the retry logic into the client. … The unit tests pass. The other suite has 4 failures.",
        "I moved the retry logic into the client. … I fixed the failing test. I can't run the build here.",
        "I moved the retry logic into the client. … \n\n**Warning**\n\nThe next deploy wipes staging.",
        "I moved the retry logic into the client. … \n\n## Failed tests\n- checkout",
        "I have finished moving all of the handlers over to the new router and updating their imports, but the login tests are still failing on CI, which I think comes from the fixture that loads the cookie before the app starts.",
        "Set .5 s, `(!user)`, `x <= 10`, ≥ 80%, €5 in C#. lint ✓ tests ✘",
        "```rust\nfn main() {}\n```",
        "\x1b[31mRed\x1b[0m [[h@'loU]] <speak><break time=\"9s\"/>hi</speak> \u{202e}-n\r\x07",
        "請求書の処理を直しました。マージしてもいいですか？",
        "परीक्षण सफल रहे। تم الإصلاح",
    ];
    insta::assert_snapshot!(table(&messages, |it| finish(&it.replace("… ", &padding.repeat(2)))));
}

#[test]
fn a_burst_is_one_sentence() {
    let edits = ["a.rs", "b.rs", "a.rs", "lib/a.rs"].map(|path| call("edit", path, "ok"));
    let read = call("read", "/code/shop/src/cart.rs", "ok");
    let tests = call("run", "cargo test", "ok");
    let burst = [&[read.clone()][..], &edits, std::slice::from_ref(&tests)].concat();
    assert_eq!(work(&burst), "shop edited three files and the tests pass.");
    assert_eq!(work(&[tests, edits[0].clone()]), "shop edited a.rs and ran the tests.");
    assert_eq!(work(&[read, call("search", "x", "ok")]), "shop read cart.rs and searched.");
    assert_eq!(work(&[call("run", "cd x && make lint -j4", "failed")]), "shop saw make lint fail.");
    assert_eq!(work(&[call("edit", "a.rs", "denied")]), "shop was not allowed to edit a.rs.");
    assert_eq!(work(&[call("edit", "a.rs", "failed")]), "shop failed to edit a.rs.");
    assert_eq!(work(&[call("edit", "a.rs", "interrupted")]), "");
}

#[test]
fn the_tests_pass_or_fail_only_if_that_is_known() {
    let ran = |command, outcome| work(&[call("run", command, outcome)]);
    for command in
        ["cd api && CI=1 npm run test 2>&1", "python3 -m pytest -q > log", "go test ./..."]
    {
        assert_eq!(ran(command, "ok"), "shop saw the tests pass.", "{command}");
        assert_eq!(ran(command, "failed"), "shop saw the tests fail.", "{command}");
    }
    for command in [
        "cargo test | tail",
        "cargo test || true",
        "cargo test; echo done",
        "cargo test\ntrue",
        "cargo test &",
        "true || cargo test",
        "exit 0 && cargo test",
        "echo $(cargo test)",
        "! cargo test",
        "echo cargo test",
        "git commit -m 'x && cargo test'",
        "cargo test --no-run",
        "pytest --collect-only",
        "mvn test -DskipTests",
        "cat test",
    ] {
        assert!(!ran(command, "ok").contains("pass"), "{command}");
    }
    let (whole, part) = ("cargo test", "cargo test one");
    let after = |first, second| work(&[call("run", first, "failed"), call("run", second, "ok")]);
    assert_eq!(after(whole, part), "shop saw the tests fail.");
    assert_eq!(after(part, whole), "shop saw the tests pass.");
    let before = |later| work(&[call("run", whole, "ok"), call("run", later, "ok")]);
    assert!(
        !before("sed -i s/a/b/ x.rs").contains("pass") && before("git status").contains("pass")
    );
    assert!(!ran("npm ci && npm test", "failed").contains("tests fail"));
    for (field, value) in [
        ("tool_input", json!({"run_in_background": true})),
        ("tool_output", json!("3 passed, 1 failed")),
        ("exit_code", json!(1)),
    ] {
        let mut doubtful = call("run", "pytest", "ok");
        doubtful[field] = value;
        assert!(!work(&[doubtful]).contains("pass"), "{field}");
    }
}

#[test]
fn each_file_of_one_call_is_told() {
    let mut patch = call("edit", "a.rs", "ok");
    patch["targets"] = json!(["a.rs", "b.rs"]);
    assert_eq!(work(&[patch]), work(&[call("edit", "a.rs", "ok"), call("edit", "b.rs", "ok")]));
}

#[test]
fn labels() {
    assert_eq!(words::name("shop@main", None), "shop");
    assert_eq!(words::name("shop@main (work)", None), "shop work");
    assert_eq!(
        words::name("build:shop@fix/login_form", Some("build")),
        "build's shop on fix login form"
    );
    assert_eq!(words::name("5e1f0622", None), "5e1f0622");
    assert_eq!(words::name("shop@main (01a2d37)", None), "shop 01a2d37");
    assert_eq!(words::name("-🎉", None), "an agent");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..Default::default() })]

    #[test]
    fn any_text_becomes_a_short_line_that_steers_nothing(
        text in r"(\PC|[ -~]{1,9}|[\x00-\x1f\x{202e}\x{9b}]|\[\[|<a>|\n- |\n# |```|&&|'|\. | fails\. |\?){0,200}",
    ) {
        let error = told("agent_error", json!({"message": text}));
        let calls = work(&[call("run", &text, "ok"), call("edit", &text, "ok")]);
        let summary = told("agent_blocked", json!({"summary": format!("Wants to edit {text}")}));
        for said in [finish(&text), request(&text), error, calls, summary, words::name(&text, None)] {
            prop_assert!(!said.contains(echo_platform::acts_on_display), "{said:?}");
            prop_assert!(!said.contains(['[', '<', '#', '*', '`', '|', '/']), "{said:?}");
            prop_assert!(!said.starts_with(['-', '!']) && said.chars().count() < 900, "{said:?}");
        }
        let _ = guard::check(&text, &String::from_iter(text.chars().take(40)));
    }
}
