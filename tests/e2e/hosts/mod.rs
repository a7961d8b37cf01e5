//! Following other machines. Here each is a second scratch home, behind a pipe that a test can cut.
//! `tests/rig/hosts.py` has a real sshd.

mod add;
mod alerts;
mod answers;
mod bridge;
mod events;
mod hostile;
mod terminals;
mod views;

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{Running, Sandbox, eventually, until};

/// This machine, which follows the other as `build`.
struct Pair {
    here: Sandbox,
    far: Sandbox,
}

impl Pair {
    fn new() -> Self {
        Self::with("", "")
    }

    /// With these flags for the bridge, and this text in the configuration after the host's entry.
    fn with(flags: &str, config: &str) -> Self {
        let pair = Self { here: Sandbox::new(), far: Sandbox::new() };
        pair.here.script("recorder", r#"cat >> "$HOME/recorded""#);
        let entry = link(&pair.here, "build", &pair.far, flags);
        configure(&pair.here, &format!("{entry}{config}"));
        pair
    }

    /// Both daemons, once the link is up.
    fn start(&self) -> [Running; 2] {
        let far = self.far.daemon();
        let here = self.here.daemon();
        await_link(&self.here, "build", true);
        [here, far]
    }

    /// Keeps the link down until [`Self::mend`].
    fn cut(&self) {
        self.here.write("build.down", "");
        self.signal_bridge(Signal::SIGKILL);
        await_link(&self.here, "build", false);
    }

    fn mend(&self) {
        fs::remove_file(self.here.path("build.down")).unwrap();
        self.await_sync();
    }

    fn signal_bridge(&self, signal: Signal) {
        let pid = fs::read_to_string(self.here.path("build.pid")).unwrap();
        kill(Pid::from_raw(pid.trim().parse().unwrap()), signal).unwrap();
    }

    /// Waits until this machine has the other's events and the states of its sessions.
    #[track_caller]
    fn await_sync(&self) {
        await_link(&self.here, "build", true);
        let states = |sessions: Vec<Value>| {
            let state = |it: &Value| {
                let answerable = it["answerable"].as_array().map(Vec::len);
                json!([it["session_id"], it["state"], it["summary"], it["stale"], answerable])
                    .to_string()
            };
            let mut states = Vec::from_iter(sessions.iter().map(state));
            states.sort();
            states
        };
        until("the same sessions on both machines", || {
            states(sessions_on(&self.here, Some("build"))) == states(sessions_on(&self.far, None))
        });
        until("the last event to cross", || {
            let last = |events: Vec<Value>| events.last().map(|it| it["summary"].clone());
            last(events_of(&self.here, Some("build"))) == last(events_of(&self.far, None))
        });
    }
}

/// Gives `from` a program `to-NAME` that runs a command on `to`, and returns the host's entry.
pub(crate) fn link(from: &Sandbox, name: &str, to: &Sandbox, flags: &str) -> String {
    let home = to.path("");
    let body = format!(
        r#"[ ! -e "$HOME/{name}.down" ] || {{ echo 'No route to host' >&2; exit 255; }}
[ "$2" != bridge ] || echo $$ > "$HOME/{name}.pid"
exec env -i HOME={0} TERM=xterm PATH={0}/bin:"${{PATH#*:}}" "$@""#,
        home.display().to_string().trim_end_matches('/')
    );
    from.script(&format!("to-{name}"), &body);
    let words = format!("to-{name} echo-ctl bridge {flags}");
    format!(
        "[[hosts]]\nname = \"{name}\"\ncommand = {}\n",
        json!(Vec::from_iter(words.split_whitespace()))
    )
}

fn configure(sandbox: &Sandbox, text: &str) {
    let alerts = "[alerts]\nafter = \"0s\"\nfinished_after = \"0s\"\ncommand = [\"recorder\"]\n";
    sandbox.write(".echo-copilot/config.toml", format!("{alerts}{text}"));
}

fn status(sandbox: &Sandbox) -> Value {
    json!(sandbox.client().status().unwrap())
}

/// Waits until the link is up, or has failed. Returns its entry in the status.
#[track_caller]
fn await_link(sandbox: &Sandbox, name: &str, is_up: bool) -> Value {
    eventually(&format!("the link to {name} to be up: {is_up}"), || {
        let hosts = status(sandbox)["hosts"].take();
        let host = hosts.as_array()?.iter().find(|host| host["name"] == name)?;
        (host["connected"] == is_up && host["error"].is_null() == is_up).then(|| host.clone())
    })
}

fn sessions_on(sandbox: &Sandbox, host: Option<&str>) -> Vec<Value> {
    let sessions = status(sandbox)["sessions"].as_array().unwrap().clone();
    sessions.into_iter().filter(|session| session["host"].as_str() == host).collect()
}

fn events_of(sandbox: &Sandbox, host: Option<&str>) -> Vec<Value> {
    sandbox.events().into_iter().filter(|event| event["host"].as_str() == host).collect()
}

#[track_caller]
fn said(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.ctl(args).succeeded().stdout
}
