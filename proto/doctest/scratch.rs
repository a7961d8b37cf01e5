/// Runs the example that calls it again, in a scratch home with a real daemon and a cleared
/// environment. The daemon knows one session, which is blocked.
fn in_scratch_home() {
    use std::process::{Command, exit};
    use std::time::{Duration, Instant};

    use echo_proto::agent::{Emitter, Prompt, Session};
    use echo_proto::{Client, Home, SessionState};

    const ROLE: &str = "ECHO_DOCTEST_ROLE";
    match std::env::var(ROLE).as_deref() {
        Ok("example") => return,
        Ok("daemon") => exit(i32::from(echo_daemon::main() != std::process::ExitCode::SUCCESS)),
        _ => {}
    }
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let spawn = |role| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let env = [(ROLE, role), ("HOME", scratch.path().to_str().unwrap()), ("PATH", "/none")];
        command.env_clear().envs(env).spawn().unwrap()
    };
    let until = |condition: &mut dyn FnMut() -> bool| {
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(60) {
            if condition() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        false
    };

    let home = Home::at(scratch.path().join(".echo-copilot"));
    let client = Client::new(home.clone());
    let mut daemon = spawn("daemon");
    until(&mut || client.status().is_ok());
    std::thread::spawn(move || {
        let agent = Emitter::new(home, Session::new("builder"));
        let call = agent.tool_call("shell", serde_json::json!({"command": "make install"}));
        agent.confirm(&call, Prompt::command("Install?", "make install"))
    });
    let is_ready = until(&mut || {
        let sessions = client.status().unwrap_or_default().sessions;
        sessions.iter().any(|session| session.state == SessionState::Blocked)
    });
    let mut example = spawn("example");
    until(&mut || example.try_wait().unwrap().is_some());
    let _ = (example.kill(), daemon.kill(), daemon.wait());
    let passed = is_ready && example.wait().unwrap().success();
    drop(scratch);
    exit(i32::from(!passed));
}
