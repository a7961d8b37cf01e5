//! On a terminal, long lines wrap between words. In a pipe they stay whole.

use std::io::{BufRead, BufReader, Write};
use std::thread;

use nix::pty::{Winsize, openpty};

use super::*;

/// All that a command prints on a terminal of this width.
fn on_terminal(sandbox: &Sandbox, columns: u16, command: &str) -> String {
    let size = Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    let pty = openpty(&size, None).unwrap();
    let screen = thread::spawn(move || BufReader::new(File::from(pty.master)).split(0).next());
    let mut terminal = File::from(pty.slave);
    let mut ctl = sandbox.command("echo-ctl");
    ctl.arg(command).env("NO_COLOR", "1");
    ctl.stdout(terminal.try_clone().unwrap()).stderr(terminal.try_clone().unwrap());
    ctl.status().unwrap();
    // Another test's child may hold a copy of the terminal, so there may be no end to read to.
    terminal.write_all(b"\0").unwrap();
    String::from_utf8(screen.join().unwrap().unwrap().unwrap()).unwrap()
}

/// Without the numbers, such as a pid, that differ from one run to the next.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<_> =
        text.split_whitespace().map(|word| word.replace(char::is_numeric, "")).collect();
    words.sort();
    words
}

#[test]
fn each_command_fits_a_narrow_terminal_with_every_word_whole() {
    for columns in [30, 44] {
        let wrapped = Sandbox::new();
        let piped = Sandbox::new();
        for command in ["alert-test", "doctor", "start", "alert-test", "doctor", "uninstall"] {
            let screen = on_terminal(&wrapped, columns, command);
            let fits = |line: &&str| line.chars().count() <= columns.into();
            for line in screen.lines().filter(|line| !fits(line)) {
                assert_eq!(line.split_whitespace().count(), 1, "too long: {line}\n{screen}");
            }
            let done = piped.ctl(&[command]);
            let whole = done.stdout + &done.stderr;
            assert!(!whole.lines().all(|line| fits(&line)), "nothing to wrap in:\n{whole}");
            let home = |sandbox: &Sandbox| sandbox.path("").display().to_string();
            assert_eq!(
                words(&screen.replace(&home(&wrapped), "")),
                words(&whole.replace(&home(&piped), ""))
            );
        }
    }
}
