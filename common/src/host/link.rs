//! How a link to a bridge begins, and what it means when one fails.

use std::io::{self, ErrorKind};
use std::process::ExitStatus;
use std::time::Duration;

use echo_proto::wire::{Hello, PROTOCOL, Refusal, Reply};

use super::Host;

/// A link that is silent for this long is dead.
pub const SILENCE: Duration = Duration::from_secs(15);

/// How much a login may print before the bridge's first line.
pub const MAX_BANNER_BYTES: usize = 64 << 10;

/// The size of the longest answer to a request that crosses a link.
pub const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A request with a `tag` is answered with a line that begins with this, and the tag.
pub const TAG_PREFIX: &str = r#"{"tag":"#;

const MAX_QUOTED_CHARS: usize = 300;

/// What a shell exits with when it does not find a command.
const NOT_FOUND: i32 = 127;
/// What `echo-ctl` exits with.
const USAGE: i32 = 2;
const NOT_RUNNING: i32 = 3;

/// The bridge's first line, or why it cannot be followed. `None` for a line of a login's banner.
pub fn hello_in(line: &[u8]) -> Option<Result<Hello, String>> {
    let line = String::from_utf8_lossy(line);
    // A banner need not end its last line.
    let starts = line.find('{').into_iter().chain(line.rfind(r#"{"reply""#));
    match starts.filter_map(|at| serde_json::from_str(&line[at..]).ok()).next()? {
        Reply::Hello(hello) if hello.protocol == PROTOCOL => Some(Ok(hello)),
        Reply::Hello(Hello { protocol, version, .. }) => Some(Err(format!(
            "its Echo {} speaks protocol {protocol}, and this one {PROTOCOL}; {UPGRADE}",
            one_line(&version)
        ))),
        Reply::Error(refusal) => Some(Err(explain_refusal(&refusal))),
        _ => None,
    }
}

const UPGRADE: &str = "install the same version on both machines, and run `echo-ctl restart`";

pub fn explain_refusal(Refusal { code, message, .. }: &Refusal) -> String {
    let message = one_line(message);
    match code.as_str() {
        "unsupported_protocol" | "bad_request" => {
            format!("its Echo is of another version ({message}); {UPGRADE}")
        }
        _ => format!("its Echo says: {message}"),
    }
}

pub fn explain_spawn_error(host: &Host, error: &io::Error) -> String {
    let program = host.words()[0];
    match error.kind() {
        ErrorKind::NotFound => format!("cannot find {program}; install it, or give its full path"),
        _ => format!("cannot run {program}: {error}"),
    }
}

/// `banner` is what came in place of the bridge's first line.
pub fn explain_no_hello(banner: &[u8]) -> String {
    let banner = one_line(&String::from_utf8_lossy(banner));
    let start = String::from_iter(banner.chars().take(60));
    format!("it printed \"{start}\" and no greeting; its command must end in `echo-ctl bridge`")
}

pub fn explain_no_answer() -> String {
    format!(
        "it gave no answer in {} s; check the network, and that its command asks for nothing",
        SILENCE.as_secs()
    )
}

/// Whether the command got as far as the other machine, and found no `echo-ctl` there.
pub fn is_echo_missing(exit: Option<ExitStatus>, stderr: &str) -> bool {
    exit.and_then(|exit| exit.code()) == Some(NOT_FOUND)
        || stderr.contains("executable file not found")
        || stderr.contains("echo-ctl: Command not found")
}

/// Why the command ended, and what to do. `exit` is `None` if it only closed its output.
pub fn explain_exit(host: &Host, exit: Option<ExitStatus>, stderr: &str) -> String {
    let name = &host.name;
    let code = exit.and_then(|exit| exit.code());
    let advice = if is_echo_missing(exit, stderr) {
        "echo-ctl was not found there; install Echo, or give its full path in the command".into()
    } else if code == Some(USAGE) && stderr.contains("unrecognized subcommand 'bridge'") {
        return format!("its Echo is too old to be followed; {UPGRADE}");
    } else if code == Some(USAGE)
        && let Some(mistake) = stderr.lines().find(|line| line.starts_with("error: "))
    {
        return format!("its command must end in `echo-ctl bridge` ({})", one_line(mistake));
    } else if code == Some(NOT_RUNNING) {
        return "echod is not running there; run `echo-ctl start` on it".into();
    } else if stderr.contains("Host key verification failed") {
        format!("its host key is unknown or has changed; check it once with `ssh {name}`")
    } else if stderr.contains("Permission denied (") {
        format!(
            "ssh needs a key that works without a prompt; try `ssh-copy-id {name}`, or `ssh-add`. \
             echod may lack your SSH_AUTH_SOCK, so name that socket with IdentityAgent in ~/.ssh/config"
        )
    } else if stderr.contains("Could not resolve hostname") {
        "ssh does not know its address; check the network, or give one in ~/.ssh/config".into()
    } else {
        let how = exit.map_or("closed its output".into(), |exit| format!("ended with {exit}"));
        format!("{} {how}", host.words()[0])
    };
    match stderr.lines().map(one_line).rfind(|line| !line.is_empty()) {
        Some(last) => format!("{advice} ({last})"),
        None => advice,
    }
}

/// The start of what the far end says, in a form that cannot pass for more than one line.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || echo_platform::acts_on_display(c));
    let spaced = words.filter(|word| !word.is_empty()).flat_map(|word| word.chars().chain([' ']));
    String::from_iter(spaced.take(MAX_QUOTED_CHARS)).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELLO: &str = r#"{"reply":"hello","protocol":1,"version":"9","pid":1,"journal":"j"}"#;

    #[test]
    fn the_hello_is_found_behind_what_a_login_prints() {
        for before in [&b""[..], b"Welcome", b"\x1b]0;title\x07", b"{motd} \xff", b"\xef\xbb\xbf"] {
            let line = [before, HELLO.as_bytes(), b"\r"].concat();
            assert_eq!(hello_in(&line).unwrap().unwrap().journal, "j");
        }
        for banner in ["", "Welcome", "{}", r#"{"reply":"weather"}"#, &HELLO[..20]] {
            assert!(hello_in(banner.as_bytes()).is_none(), "{banner}");
        }
    }

    #[test]
    fn another_protocol_is_named() {
        let why = hello_in(HELLO.replace(":1,\"v", ":2,\"v").as_bytes()).unwrap().unwrap_err();
        assert!(why.starts_with("its Echo 9 speaks protocol 2, and this one 1;"), "{why}");
    }
}
