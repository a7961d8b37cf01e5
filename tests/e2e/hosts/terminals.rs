//! `send`, `jump` and `top`, with a real tmux on each machine.

use super::{Pair, said};
use crate::sessions::agent::{Agent, bash};
use crate::sessions::pane::Pane;
use crate::sessions::tmux::Tmux;
use crate::support::{assert_fails, assert_has, until};

#[test]
#[ignore = "needs tmux"]
fn send_types_into_the_far_pane_after_the_far_checks() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let pane = Pane::open(&pair.far);
    let agent = pane.idle_agent();
    pair.await_sync();
    let text = "1\ny; $(touch ran) 日本";
    let sending = pair.here.spawn("echo-ctl", &["send", "build:api", text, "--wait"]);
    assert_eq!(pane.await_enter(), format!("\x1b[200~{text}\x1b[201~\r"));
    agent.prompt(text);
    assert_fails(&pair.here.ctl(&["send", "api", "More"]), 1, &["on build", "it is working"]);
    agent.finish("Made.");
    assert_eq!(sending.wait().succeeded().stdout, "Made.\n");

    let long = pair.here.spawn("echo-ctl", &["send", "api", "-"]).finish(&[b'x'; 300_000]);
    assert_fails(&long, 1, &["240 KiB"]);
}

#[test]
#[ignore = "needs tmux"]
fn jump_opens_the_far_pane_here() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let pane = Pane::open(&pair.far);
    pane.idle_agent();
    pair.await_sync();
    assert_has(&said(&pair.here, &["jump"]), &["Selected build:api in its tmux on build"]);

    let tmux = Tmux::new(&pair.here, "desk");
    tmux.await_text(&tmux.open(80, 24, "env -u TMUX echo-ctl jump build:api"), "$ agent");
    // From inside tmux it gets a window, although a terminal shows it already.
    let inside = tmux.open(80, 24, "echo-ctl jump build:api");
    tmux.await_text(&inside, "in a new window");
    until("a second client", || pane.tmux.run(&["list-clients"]).lines().count() == 2);

    let windows = || tmux.run(&["list-windows", "-t", &inside]).lines().count();
    let again = [
        "new-window",
        "-dP",
        "-t",
        &tmux.show(&inside, "#{session_id}:"),
        "echo-ctl jump build:api; cat",
    ];
    tmux.await_text(&tmux.run(&again), "in the window of build");
    assert_eq!(windows(), 3);

    pair.cut();
    assert_fails(&pair.here.ctl(&["jump", "build:api"]), 1, &["build cannot be reached"]);
    let refused = tmux.open(80, 24, "echo-ctl jump build:api");
    tmux.await_text(&refused, "build cannot be reached");
}

#[test]
#[ignore = "needs tmux"]
fn a_far_block_is_announced_in_the_tmux_of_the_agents_here() {
    let pair = Pair::new();
    let _daemons = pair.start();
    let pane = Pane::open(&pair.here);
    pane.idle_agent();
    let desk = Tmux::new(&pair.here, "desk");
    let screen = desk.open(80, 24, &format!("env -u TMUX tmux -S {} attach", pane.tmux.socket));
    desk.await_text(&screen, "$ agent");
    Agent::start(&pair.far, "s2", "web").block("make there");
    desk.await_text(&screen, "Echo: build:web: Wants to run: make there");
}

#[test]
#[ignore = "needs tmux"]
fn top_tells_equal_sessions_apart_and_approves_the_far_one() {
    let pair = Pair::new();
    let _daemons = pair.start();
    Agent::start(&pair.here, "s1", "api").ran("make here");
    let asking = Agent::start(&pair.far, "s1", "api").ask(bash("make there"));
    pair.await_sync();
    let tmux = Tmux::new(&pair.here, "desk");
    let top = tmux.open(100, 30, "echo-ctl top");
    assert_has(&tmux.await_text(&top, "a approve"), &["build:api", "make there"]);
    tmux.keys(&top, &["a"]);
    assert_eq!(asking.decision()["behavior"], "allow");
    pair.cut();
    tmux.await_text(&top, "build has been unreachable");
    tmux.await_text(&top, "1 working, 1 stale");

    pair.mend();
    Agent::start(&pair.far, "s1", "api").block("make more");
    tmux.await_text(&top, "not selected yet");
    tmux.keys(&top, &["Enter"]);
    pair.cut();
    tmux.await_text(&top, "This may have ended");
}
