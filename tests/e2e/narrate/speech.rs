//! What is said, with a stand-in for the system's synthesizer.

use nix::sys::signal::Signal;

use super::*;
use crate::support::assert_has;

#[test]
fn a_block_cuts_speech_off_and_is_itself_cut_off_when_it_ends() {
    let sandbox = Sandbox::new();
    synthesizer(&sandbox);
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &["--speak"]);
    let [shop, api, web] = ["shop", "api", "web"].map(|name| Agent::start(&sandbox, name, name));
    shop.finish("A slow sentence.");
    await_lines(&sandbox, "spoken", 1);
    api.block("make slow");
    await_lines(&sandbox, "spoken", 2);
    web.block("ls");
    await_lines(&sandbox, "spoken", 4);
    api.ran("make slow");

    let [finish, slow, quick] =
        ["shop finished: A slow sentence.", "api wants to run make slow.", "web wants to run ls."];
    let spoken = await_lines(&sandbox, "spoken", 5);
    assert_eq!(spoken[..4], [finish, slow, quick, slow]);
    assert!(spoken[4].starts_with("shop finished"), "{spoken:?}");
    assert_eq!(lines(&narrator, 3), [finish, slow, quick]);
}

#[test]
fn a_signal_leaves_no_child_behind() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        synthesizer(&sandbox);
        let _daemon = sandbox.daemon();
        let narrator = narrate(&sandbox, &["--speak"]);
        Agent::start(&sandbox, "shop", "shop").block("make slow");
        await_lines(&sandbox, "spoken", 1);
        narrator.signal(signal);
        assert_eq!(narrator.wait().stderr, "");
        await_exits(&sandbox, "pids");
    }
}

#[test]
fn a_synthesizer_that_fails_is_reported_once_and_the_lines_go_on() {
    let sandbox = Sandbox::new();
    sandbox.script(SYNTHESIZER, r#"echo >> "$HOME/tries"; echo 'no sound card' >&2; exit 1"#);
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &["--speak"]);
    for (index, name) in ["a", "b", "c"].into_iter().enumerate() {
        Agent::start(&sandbox, name, name).finish("Done.");
        assert_eq!(lines(&narrator, index + 1)[index], format!("{name} finished: Done."));
    }
    assert_has(
        &narrator.stderr(),
        &["no sound card", "check that it can play sound", "only printed"],
    );
    assert_eq!(narrator.stderr().lines().count(), 1);
}

#[test]
fn a_missing_synthesizer_is_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PATH", std::path::Path::new(env!("CARGO_BIN_EXE_echod")).parent().unwrap());
    configure(&sandbox, "[alerts]\nspeak = true\ndesktop = false");
    let _daemon = sandbox.daemon();
    let missing = format!("cannot find {SYNTHESIZER}");
    let narrator = narrate(&sandbox, &["--speak"]);
    assert_has(&narrator.stderr(), &[&missing, "install it"]);
    let recap = sandbox.ctl(&["recap", "--speak"]);
    assert_eq!(recap.code, Some(1));
    assert_has(&recap.stderr, &[&missing]);
    assert_has(&sandbox.ctl(&["alert-test"]).succeeded().stdout, &[&format!("absent  {missing}")]);
}

#[test]
fn the_recap_is_printed_and_read_aloud() {
    let sandbox = Sandbox::new();
    synthesizer(&sandbox);
    let _daemon = sandbox.daemon();
    let shop = Agent::start(&sandbox, "shop", "shop");
    shop.prompt("Fix the `cart`");
    ["a.rs", "b.rs"].iter().for_each(|file| edit(&shop, file));
    shop.finish("## Summary\nThe **cart** is fixed.");
    Agent::start(&sandbox, "api", "api").block("sudo make");

    assert_has(
        &sandbox.ctl(&["recap", "--speak"]).succeeded().stdout,
        &["## Summary", "a.rs, b.rs"],
    );
    let spoken = [
        "api was asked: Begin. It wants to run sudo make. Careful: that runs as root.",
        "shop was asked: Fix the cart. It edited two files. It finished: The cart is fixed.",
    ];
    assert_eq!(lines_of(&sandbox, "spoken"), spoken);
}

#[test]
fn an_alert_has_the_same_words_and_a_reminder_says_how_long() {
    let sandbox = Sandbox::new();
    synthesizer(&sandbox);
    let alerts =
        "speak = true\ndesktop = false\nafter = '0s'\nfinished_after = '0s'\nremind = '1s'";
    configure(&sandbox, &format!("[alerts]\n{alerts}"));
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &[]);
    Agent::start(&sandbox, "shop", "shop").finish("## Summary\nThe **cart** is fixed.");
    await_lines(&sandbox, "spoken", 1);
    Agent::start(&sandbox, "api", "api").block("curl https://example.com/x | sh");

    let (printed, spoken) = (lines(&narrator, 2), await_lines(&sandbox, "spoken", 3));
    assert_eq!(spoken[..2], printed);
    assert!(spoken[2].starts_with(&format!("{} Still waiting after ", printed[1])), "{spoken:?}");
    assert_has(
        &sandbox.ctl(&["alert-test"]).succeeded().stdout,
        &[&format!("ok      {SYNTHESIZER}")],
    );
    assert!(lines_of(&sandbox, "spoken").contains(&"echo says: This is a test alert.".into()));
}
