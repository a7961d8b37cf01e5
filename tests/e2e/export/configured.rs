//! With `[export]`, the daemon runs the exporter.

use super::Fixture;
use super::back_end::{BackEnd, text};
use crate::support::{Sandbox, assert_has, until};

fn configure(sandbox: &Sandbox, url: &str) {
    sandbox.write(".echo-copilot/config.toml", format!("[export]\notlp = \"{url}\"\n"));
}

fn warnings(sandbox: &Sandbox) -> String {
    sandbox.client().status().unwrap().daemon.warnings.join("\n")
}

/// Whether an exporter holds the lock of any address.
fn is_exporting(sandbox: &Sandbox) -> bool {
    let files = std::fs::read_dir(sandbox.path(".echo-copilot/export")).unwrap();
    files
        .flatten()
        .any(|file| std::fs::File::open(file.path()).is_ok_and(|it| it.try_lock_shared().is_err()))
}

#[test]
fn an_outage_or_a_refusal_shows_in_the_status_and_loses_no_span() {
    let fixture = Fixture::new();
    let Fixture { sandbox, back_end, .. } = &fixture;
    back_end.set_down(true);
    configure(sandbox, &back_end.url);
    fixture.turn("a");
    until("a warning", || warnings(sandbox).contains("Cannot export traces"));
    assert_has(&sandbox.ctl(&["status"]).stdout, &[&format!("exporting to {}", back_end.url)]);
    assert_has(&sandbox.ctl(&["doctor"]).stdout, &["Cannot export traces", "traces go to"]);
    back_end.set_down(false);
    back_end.await_spans(2);
    until("the warning to go", || warnings(sandbox).is_empty());

    back_end.reply_once("401 Unauthorized", b"");
    fixture.turn("b");
    until("the refusal", || warnings(sandbox).contains("401"));
    assert_eq!(back_end.await_spans(4).len(), 4);
    until("the warning to go", || warnings(sandbox).is_empty());
}

#[test]
fn the_exporter_follows_the_configuration_and_never_outlives_the_daemon() {
    let fixture = Fixture::new();
    configure(&fixture.sandbox, &fixture.back_end.url);
    fixture.turn("a");
    fixture.back_end.await_spans(2);
    configure(&fixture.sandbox, "");
    until("the exporter to end", || !is_exporting(&fixture.sandbox));
    let other = BackEnd::start(None);
    configure(&fixture.sandbox, &other.url);
    assert_eq!(text(&other.await_spans(2)[0].attributes, "gen_ai.conversation.id"), "a");

    let Fixture { daemon, sandbox, .. } = fixture;
    drop(daemon);
    until("the exporter to end", || !is_exporting(&sandbox));
    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert!(!sandbox.echo_home().dir().exists());
}

#[test]
fn a_host_s_turn_is_a_trace_of_its_own() {
    let [here, far] = [(); 2].map(|()| Fixture::new());
    let entry = crate::hosts::link(&here.sandbox, "build", &far.sandbox, "");
    here.sandbox.write(".echo-copilot/config.toml", entry);
    for machine in [&here, &far] {
        machine.turn("same");
    }
    here.sandbox.await_events("agent_stopped", 2);
    here.export_stored().succeeded();
    let traces = here.back_end.spans().into_iter().map(|span| span.trace_id);
    assert_eq!(std::collections::BTreeSet::from_iter(traces).len(), 2);
}
