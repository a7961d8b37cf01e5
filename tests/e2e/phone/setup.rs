//! `echo-ctl phone setup`.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use echo_common::config::Config;
use serde_json::json;

use super::server::{Server, TOKEN};
use crate::sessions::agent::Agent;
use crate::support::{Sandbox, assert_fails, assert_has, strings, until};

fn topic(sandbox: &Sandbox) -> String {
    Config::load(&sandbox.echo_home().config()).unwrap().phone.url.unwrap().name
}

/// Reads the code off the terminal, as a camera would. A light cell is a block.
fn scan(printed: &str) -> String {
    let rows = Vec::from_iter(
        printed
            .lines()
            .filter(|line| line.starts_with(['█', '▀']))
            .map(|it| Vec::from_iter(it.chars())),
    );
    let pixel = |x: usize, y: usize| match (rows[y / 8][x / 4], y / 4 % 2) {
        ('█', _) | ('▀', 0) | ('▄', 1) => 255,
        _ => 0,
    };
    let mut image =
        rqrr::PreparedImage::prepare_from_greyscale(rows[0].len() * 4, rows.len() * 8, pixel);
    image.detect_grids()[0].decode().unwrap().1
}

#[test]
#[ignore = "needs ntfy"]
fn it_makes_a_topic_shows_it_tests_it_and_the_running_daemon_takes_it_up() {
    let (sandbox, server) = (Sandbox::new(), Server::start(""));
    let _daemon = sandbox.daemon();
    let printed = sandbox.ctl(&["phone", "setup", &format!("{}/", server.url)]).succeeded().stdout;
    let first = topic(&sandbox);
    assert_eq!(first.strip_prefix("echo-").unwrap().len(), 32);
    assert_eq!(scan(&printed), format!("{}/{first}", server.url));
    assert_has(
        &printed,
        &[&first, "What leaves this machine", "operator", "not https", "answers = true"],
    );
    assert_eq!(strings(&server.messages(&first), "title"), ["Echo"]);
    assert_eq!(fs::metadata(sandbox.echo_home().config()).unwrap().permissions().mode() & 0o077, 0);

    let mine = format!(
        "{}after = '0s' # mine\n",
        fs::read_to_string(sandbox.echo_home().config()).unwrap()
    );
    sandbox.write(".echo-copilot/config.toml", &mine);
    Agent::start(&sandbox, "shop", "shop").block("make");
    until("a push", || server.messages(&first).len() == 2);

    sandbox.ctl(&["phone", "setup"]).succeeded();
    let second = topic(&sandbox);
    assert_ne!(second, first);
    assert_eq!(
        fs::read_to_string(sandbox.echo_home().config()).unwrap(),
        mine.replace(&first, &second)
    );
    until("a push to the new topic", || server.messages(&second).len() == 2);
    assert_has(
        &sandbox.ctl(&["alert-test"]).stdout,
        &[&format!("phone    ok      {}", server.url)],
    );

    sandbox.ctl(&["uninstall", "--purge"]).succeeded();
    assert!(!sandbox.echo_home().dir().exists());
}

#[test]
#[ignore = "needs ntfy"]
fn a_server_that_refuses_saves_nothing_and_a_token_stays_with_its_server() {
    let (sandbox, server) = (Sandbox::new(), Server::with_access_control(&[]));
    assert_fails(
        &sandbox.ctl(&["phone", "setup", &server.url]),
        1,
        &["nothing was saved", "403", "token"],
    );
    assert!(!sandbox.echo_home().config().exists());

    sandbox.write("token", TOKEN);
    let done = sandbox.ctl(&["phone", "setup", &server.url, "--token-file", "token", "--answers"]);
    assert_has(&done.succeeded().stdout, &["Buttons carry your access token", "echo-ctl start"]);
    let phone = || Config::load(&sandbox.echo_home().config()).unwrap().phone;
    assert_eq!((phone().token_file.as_ref(), phone().answers), (&*sandbox.path("token"), true));

    let other = Server::start("");
    sandbox.ctl(&["phone", "setup", &other.url]).succeeded();
    assert_eq!(phone().token_file, "");
}

#[test]
#[ignore = "needs ntfy"]
fn a_server_s_own_certificate_is_trusted_only_once_it_is_named() {
    let sandbox = Sandbox::new();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate = sandbox.write("ca.pem", made.cert.pem());
    let key = sandbox.write("key.pem", made.signing_key.serialize_pem());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _server = Server::start(&format!(
        "listen-https: {address}\ncert-file: {certificate:?}\nkey-file: {key:?}"
    ));
    until("its port", || TcpStream::connect(address).is_ok());
    let url = format!("https://{address}");
    assert_fails(&sandbox.ctl(&["phone", "setup", &url]), 1, &["certificate", "ca_file"]);
    let done = sandbox.ctl(&["phone", "setup", &url, "--answers", "--ca-file", "ca.pem"]);
    assert!(!done.succeeded().stdout.contains("not https"));
}

#[test]
fn a_wrong_address_is_refused_before_anything_is_sent() {
    let sandbox = Sandbox::new();
    for (url, says) in [
        ("ntfy.invalid", "not a web address"),
        ("", "not a web address"),
        ("https://ntfy.invalid/mine", "give the server alone"),
        ("https://me:SECRET@ntfy.invalid", "token_file"),
    ] {
        let done = sandbox.ctl(&["phone", "setup", url]);
        assert_fails(&done, 1, &[says]);
        assert!(!done.stderr.contains("SECRET") && !sandbox.echo_home().config().exists());
    }
}

#[test]
fn an_agent_cannot_choose_the_topic() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.daemon();
    let start = json!({"hook_event_name": "SessionStart", "session_id": "s"});
    let script =
        r#"echo "$0" | CLAUDE_PID=$$ echo-hook; read go; echo-ctl phone setup bad; exit $?"#;
    let agent = sandbox.spawn("sh", &["-c", script, &start.to_string()]);
    sandbox.await_events("session_start", 1);
    assert_fails(&agent.finish(b"\n"), 1, &["agent"]);
}
