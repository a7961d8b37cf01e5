//! `config.toml` is read again when it changes, however it is saved.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use echo_proto::wire::{Reply, Request};
use serde_json::json;

use super::client::FakeClient;
use super::{ran, with};
use crate::support::{Sandbox, assert_has, eventually, until};

const CONFIG: &str = ".echo-copilot/config.toml";
const NO_COMMAND: &str = "set `command`";

/// A configuration that [`await_version`] can tell from others.
fn version(name: &str) -> String {
    format!("[alerts]\ncommand = [\"{name}\"]\n")
}

fn version_in_use(sandbox: &Sandbox) -> String {
    let reply = sandbox.client().request(Request::AlertChannels).unwrap();
    let Reply::Channels(found) = reply else { panic!("{reply:?}") };
    found.channels.into_iter().find(|channel| channel.name == "command").unwrap().detail
}

#[track_caller]
fn await_version(sandbox: &Sandbox, name: &str) {
    until(name, || version_in_use(sandbox).contains(name));
}

fn replace(sandbox: &Sandbox, file: &str, content: &str) {
    fs::rename(sandbox.write("new", content), sandbox.path(file)).unwrap();
}

fn relink(sandbox: &Sandbox, link: &str, target: &str) {
    symlink(target, sandbox.path("new")).unwrap();
    fs::rename(sandbox.path("new"), sandbox.path(link)).unwrap();
}

#[test]
fn it_may_be_created_rewritten_replaced_and_deleted() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    for name in ["created", "rewritten"] {
        sandbox.write(CONFIG, version(name));
        await_version(&sandbox, name);
    }
    replace(&sandbox, CONFIG, &format!("\u{feff}{}", version("windows").replace('\n', "\r\n")));
    await_version(&sandbox, "windows");
    fs::remove_file(sandbox.path(CONFIG)).unwrap();
    await_version(&sandbox, NO_COMMAND);
}

#[test]
fn links_into_dotfiles_are_followed_wherever_they_change() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("real-home")).unwrap();
    relink(&sandbox, ".echo-copilot", "real-home");
    let _daemon = sandbox.daemon();
    sandbox.write(CONFIG, version("plain"));
    await_version(&sandbox, "plain");
    sandbox.write("dots/v1/echo.toml", version("linked"));
    relink(&sandbox, "dots/now", "v1");
    relink(&sandbox, CONFIG, "../dots/now/echo.toml");
    await_version(&sandbox, "linked");

    replace(&sandbox, "dots/v1/echo.toml", &version("replaced"));
    await_version(&sandbox, "replaced");
    sandbox.write("dots/v1/echo.toml", version("rewritten"));
    await_version(&sandbox, "rewritten");
    sandbox.write("dots/v2/echo.toml", version("relinked"));
    relink(&sandbox, "dots/now", "v2");
    await_version(&sandbox, "relinked");

    fs::remove_dir_all(sandbox.path("dots")).unwrap();
    await_version(&sandbox, NO_COMMAND);
    for name in ["cloned", "pulled"] {
        sandbox.write("dots/now/echo.toml", version(name));
        await_version(&sandbox, name);
    }
}

#[test]
fn a_mistake_is_a_warning_and_keeps_the_last_good_configuration() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(CONFIG, version("good")).display().to_string();
    let _daemon = sandbox.daemon();
    let await_warning = |part: &str| {
        let find = || sandbox.health().warnings.into_iter().find(|it| it.contains(part));
        assert_has(&eventually(part, find), &[&path, "last good configuration"]);
        assert_has(&version_in_use(&sandbox), &["good"]);
    };
    sandbox.write(CONFIG, version("half") + "after = 3\r\n");
    await_warning("config.toml:3: alerts.after: expected a duration");
    sandbox.write(CONFIG, b"\xff\xfe[\0");
    await_warning("is not UTF-8");
    relink(&sandbox, CONFIG, "config.toml");
    await_warning("cannot read");
    nix::unistd::mkfifo(&sandbox.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::rename(sandbox.path("pipe"), &path).unwrap();
    await_warning("is a pipe");

    replace(&sandbox, CONFIG, &version("corrected"));
    await_version(&sandbox, "corrected");
    until("the warning to go", || sandbox.health().warnings.is_empty());
}

#[test]
fn redaction_follows_and_does_not_lapse_in_a_slow_save() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let patterns = "[redaction]\npatterns = ['ACME-\\d+']\n";
    sandbox.store(&ran("s", "ACME-1"));
    sandbox.write(CONFIG, version("before") + patterns);
    await_version(&sandbox, "before");

    // An editor that moves the file away, and takes most of a second over the new one.
    fs::rename(sandbox.path(CONFIG), sandbox.path("backup")).unwrap();
    let mut file = File::create(sandbox.path(CONFIG)).unwrap();
    file.write_all(version("after").as_bytes()).unwrap();
    let began = std::time::Instant::now();
    let mut number = 1;
    until("the editor to go on", || {
        number += 1;
        sandbox.store(&ran("s", &format!("ACME-{number}")));
        began.elapsed().as_millis() > 700
    });
    file.write_all(patterns.as_bytes()).unwrap();
    drop(file);
    await_version(&sandbox, "after");

    sandbox.write(CONFIG, version("without"));
    await_version(&sandbox, "without");
    sandbox.store(&ran("s", "ACME-0"));
    let mut commands = sandbox.commands();
    commands.dedup();
    assert_eq!(commands, ["ACME-1", "[REDACTED]", "ACME-0"]);
}

#[test]
fn a_new_price_applies_to_tokens_that_were_spent_before() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let client = FakeClient::new(&sandbox, "s");
    client.hook("SessionStart", json!({}));
    client.say("Seven tokens");
    until("the tokens", || sandbox.sessions()[0].usage.output_tokens == 7);
    assert_eq!(sandbox.sessions()[0].cost_usd, None);
    sandbox.write(CONFIG, "[prices.opus]\noutput = 1e6\n");
    until("a cost", || sandbox.sessions()[0].cost_usd == Some(7.0));
}

#[test]
fn a_lower_limit_shrinks_the_journal_with_no_further_event() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let bulk = with(ran("s", "bulk"), json!({"tool_response": "x".repeat(20_000)}));
    (0..150).for_each(|_| sandbox.store(&bulk));
    let size = |file| fs::metadata(sandbox.path(".echo-copilot").join(file)).unwrap().len();
    let total = || size("journal.db") + size("journal.db-wal");
    assert!(total() > 2 << 20);
    sandbox.write(CONFIG, "[retention]\nmax_size = \"1MiB\"\n");
    until("the files to shrink", || total() <= 1 << 20);
    assert_eq!(sandbox.events()[0]["type"], "gap");
}

#[test]
#[cfg(target_os = "linux")]
fn neither_commits_nor_writes_beside_the_agents_folders_wake_a_watch() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon();
    sandbox.write(CONFIG, version("watched"));
    await_version(&sandbox, "watched");
    let wakeups = || {
        let threads = fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap().flatten();
        let statuses = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
        let count = |status: String| {
            let line = status.lines().find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"));
            line?.trim().parse::<u64>().ok()
        };
        statuses.filter(|it| it.starts_with("Name:\tnotify")).filter_map(count).sum::<u64>()
    };
    let before = wakeups();
    assert!(before > 0, "the watch's thread was not found");
    (0..200).for_each(|number| sandbox.store(&ran("s", &number.to_string())));
    let mut history = fs::File::create(sandbox.path(".bash_history")).unwrap();
    for _ in 0..50 {
        std::io::Write::write_all(&mut history, b"ls\n").unwrap();
        sandbox.client().status().unwrap();
    }
    // The first events also change `alerts.json`.
    assert!(wakeups() - before < 20, "{before} and then {}", wakeups());
}
