//! A change to `[alerts]` while the daemon runs.

use super::{configure, failure, history_through, payload, request, sandbox, text_of};
use crate::support::{eventually, until};

#[test]
fn an_open_block_gets_the_new_timing_in_the_new_channel() {
    let sandbox = sandbox("");
    sandbox.write(".echo-copilot/config.toml", "[alerts]\nafter = \"1h\"\n");
    let _daemon = sandbox.daemon();
    sandbox.hook(&request("api", "make"));
    configure(&sandbox, "");
    assert_eq!(history_through(&sandbox, "raise api"), ["raise api"]);
    configure(&sandbox, r#"remind = "1s""#);
    history_through(&sandbox, "remind api");
    sandbox.hook(&payload("api", "Stop"));
    history_through(&sandbox, "clear api");
}

#[test]
fn a_command_that_is_replaced_takes_its_warning_along_and_is_not_run_again() {
    let sandbox = sandbox("");
    sandbox.script("broken", r#"echo ran >> "$HOME/runs"; exit 1"#);
    sandbox.write(".echo-copilot/config.toml", "[alerts]\ncommand = [\"broken\"]\n");
    let _daemon = sandbox.daemon();
    let warnings = || sandbox.client().status().unwrap().daemon.warnings;
    sandbox.hook(&failure("first"));
    assert!(eventually("a warning", || warnings().pop()).contains("broken ended with"));

    configure(&sandbox, "");
    until("the warning to go", || warnings().is_empty());
    sandbox.hook(&failure("second"));
    assert_eq!(history_through(&sandbox, "raise second"), ["raise second"]);
    assert_eq!(text_of(&sandbox, "runs"), "ran\n");
}
