//! A real notification server: dunst, under Xvfb, on a bus of its own.

mod buttons;
mod guards;
mod mock_server;

use nix::sys::signal::Signal;

use super::{HOSTILE, payload, recorded, request, sandbox, verdict};
use crate::approvals::ask;
use crate::support::{Running, Sandbox, eventually, until};

/// With no folders of services, it can start nothing by itself.
const BUS: &str = r#"<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"#;

fn first_line(process: &Running) -> String {
    eventually("a server to start", || Some(process.stdout().split_once('\n')?.0.to_owned()))
}

/// Starts it where `XDG_RUNTIME_DIR` leads.
fn start_bus(sandbox: &mut Sandbox) -> Running {
    sandbox.write("bus.conf", BUS);
    let address = format!("--address=unix:path={}", sandbox.path("bus").display());
    let bus =
        sandbox.spawn("dbus-daemon", &["--config-file=bus.conf", &address, "--print-address"]);
    sandbox.set_env("DBUS_SESSION_BUS_ADDRESS", first_line(&bus));
    sandbox.set_env("XDG_RUNTIME_DIR", sandbox.path(""));
    bus
}

/// Starts the bus and the screen.
fn start_session(sandbox: &mut Sandbox) -> [Running; 2] {
    let bus = start_bus(sandbox);
    let settings = "[global]\nmarkup = full\nformat = \"%s|%b\"\nshow_indicators = no\n";
    sandbox.write("dunstrc", format!("{settings}dmenu = {}\n", sandbox.path("bin/menu").display()));
    let screen = sandbox.spawn("Xvfb", &["-displayfd", "1", "-nolisten", "tcp"]);
    sandbox.set_env("DISPLAY", format!(":{}", first_line(&screen)));
    [bus, screen]
}

fn start_dunst(sandbox: &Sandbox) -> Running {
    let dunst = sandbox.spawn("stdbuf", &["-oL", "dunst", "-config", "dunstrc", "-print"]);
    await_displayed(sandbox, "0");
    dunst
}

fn displayed(sandbox: &Sandbox) -> String {
    sandbox.spawn("dunstctl", &["count", "displayed"]).finish(b"").stdout.trim().to_owned()
}

#[track_caller]
fn await_displayed(sandbox: &Sandbox, count: &str) {
    until(&format!("{count} on the screen"), || displayed(sandbox) == count);
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn an_alert_is_shown_as_text_replaced_in_place_and_withdrawn_after_a_kill() {
    let mut sandbox = sandbox(r#"remind = "1s""#);
    let _session = start_session(&mut sandbox);
    let dunst = start_dunst(&sandbox);
    let daemon = sandbox.daemon();
    sandbox.hook(&request("<i>", HOSTILE));
    until("a reminder", || dunst.stdout().contains("is still waiting"));
    assert_eq!(displayed(&sandbox), "1");
    // This is the markup that dunst hands to Pango.
    let log = dunst.stdout();
    let markup = log.lines().find_map(|line| line.trim().strip_prefix("formatted: ")).expect(&log);
    assert!(markup.starts_with("'&lt;i&gt; is waiting|Wants to run: -n $(touch ran) "), "{markup}");
    assert!(markup.contains("#(touch ran) &lt;b&gt;&amp;amp; "), "{markup}");
    assert!(!sandbox.path("ran").exists());

    drop(daemon);
    sandbox.hook(&payload("<i>", "Stop"));
    // A service may know the bus only by its runtime folder.
    let _daemon = Running::spawn(sandbox.command("echod").env_remove("DBUS_SESSION_BUS_ADDRESS"));
    await_displayed(&sandbox, "0");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn a_new_server_keeps_the_notification_that_reuses_our_id() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    let _daemon = sandbox.daemon();
    let test = || verdict(&sandbox.ctl(&["alert-test"]).succeeded().stdout, "desktop");
    assert!(test().starts_with("absent no notification server"));

    let dunst = start_dunst(&sandbox);
    sandbox.hook(&request("api", "make"));
    await_displayed(&sandbox, "1");
    drop(dunst);
    let dunst = start_dunst(&sandbox);
    sandbox.spawn("dunstify", &["--timeout=0", "A stranger"]).finish(b"").succeeded();

    sandbox.hook(&payload("api", "Stop"));
    recorded(&sandbox, 3);
    sandbox.hook(&request("web", "make"));
    until("the next alert", || dunst.stdout().contains("web is waiting"));
    await_displayed(&sandbox, "2");
    sandbox.hook(&payload("web", "Stop"));
    await_displayed(&sandbox, "1");
    assert_eq!(test(), "ok dunst");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn a_withdrawal_that_timed_out_is_made_up_for() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    let dunst = start_dunst(&sandbox);
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("api", "make"));
    await_displayed(&sandbox, "1");

    dunst.signal(Signal::SIGSTOP);
    sandbox.hook(&payload("api", "Stop"));
    assert_eq!(recorded(&sandbox, 2)[1]["action"], "clear");
    let warning = eventually("a warning", || sandbox.client().status().ok()?.daemon.warnings.pop());
    assert!(warning.contains("the notification server timed out"), "{warning}");
    dunst.signal(Signal::SIGCONT);

    sandbox.hook(&request("web", "make"));
    until("the next alert", || dunst.stdout().contains("web is waiting"));
    sandbox.hook(&payload("web", "Stop"));
    await_displayed(&sandbox, "0");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn an_alert_for_a_guess_is_redrawn_once_the_request_is_known() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    let dunst = start_dunst(&sandbox);
    let _daemon = sandbox.daemon();
    let mut guess = payload("api", "Notification");
    guess["notification_type"] = "permission_prompt".into();
    sandbox.hook(&guess);
    await_displayed(&sandbox, "1");
    sandbox.hook(&request("api", "make deploy"));
    until("the request", || dunst.stdout().contains("Wants to run: make deploy"));
    assert_eq!(displayed(&sandbox), "1");
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn only_a_block_is_critical() {
    let mut sandbox = sandbox("");
    let _session = start_session(&mut sandbox);
    let dunst = start_dunst(&sandbox);
    let _daemon = sandbox.daemon();
    sandbox.ctl(&["alert-test"]).succeeded();
    sandbox.hook(&request("api", "make"));
    let urgencies = eventually("two notifications", || {
        let log = dunst.stdout();
        let found = log.lines().filter_map(|line| line.trim().strip_prefix("urgency: "));
        Some(found.map(str::to_owned).collect::<Vec<_>>()).filter(|found| found.len() == 2)
    });
    assert_eq!(urgencies, ["NORMAL", "CRITICAL"]);
}

#[test]
#[ignore = "needs dunst, Xvfb and dbus-daemon"]
fn uninstall_withdraws_our_notification_even_from_outside_the_desktop_session() {
    for before in ["status", "stop"] {
        let mut sandbox = sandbox("");
        let _session = start_session(&mut sandbox);
        let _dunst = start_dunst(&sandbox);
        let _daemon = sandbox.daemon();
        sandbox.spawn("dunstify", &["--timeout=0", "A stranger"]).finish(b"").succeeded();
        sandbox.hook(&request("api", "make"));
        await_displayed(&sandbox, "2");

        sandbox.ctl(&[before]).succeeded();
        let mut over_ssh = sandbox.command("echo-ctl");
        over_ssh.env_remove("DBUS_SESSION_BUS_ADDRESS").env_remove("XDG_RUNTIME_DIR");
        Running::spawn(over_ssh.args(["uninstall", "--purge"])).wait().succeeded();
        await_displayed(&sandbox, "1");
    }
}
