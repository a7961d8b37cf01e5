//! A voice, with stand-ins for Piper and the player. `tests/install/narration` has the real Piper.

use nix::sys::signal::Signal;

use super::*;
use crate::support::assert_has;

/// Its "audio" is the line itself. It dies of the word "fatal".
const PIPER: &str = r#"echo $$ >> "$HOME/pipers"; echo "$2" > "$HOME/voice"; echo "$4" > "$HOME/folder"
count=0
while read -r line; do
  case $line in *fatal*) echo 'ValueError: no phonemes' >&2; exit 1;; esac
  count=$((count + 1))
  echo "$line" > "$4/$count.wav"
  echo "INFO:__main__:Wrote $4/$count.wav" >&2
done"#;

fn sandbox(alerts: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    synthesizer(&sandbox);
    sandbox.script("piper", PIPER);
    sandbox.script("afplay", "echo 'no sound server' >&2; exit 1");
    let player = r#"cat "$1" >> "$HOME/played"; if grep -q slow "$1"; then exec sleep 600; fi"#;
    sandbox.script("pw-play", player);
    sandbox.write(".echo-copilot/voices/amy.onnx", "");
    configure(&sandbox, &format!("[narrate]\nvoice = 'amy'\n[alerts]\ndesktop = false\n{alerts}"));
    sandbox
}

#[test]
fn one_piper_says_everything_and_a_block_takes_the_place_of_the_rest_of_a_sentence() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &["--speak"]);
    let shop = Agent::start(&sandbox, "shop", "shop");
    shop.finish("This is a slow sentence, whose second half has been made and is never played.");
    await_lines(&sandbox, "played", 2);
    Agent::start(&sandbox, "api", "api").block("make");
    let played = await_lines(&sandbox, "played", 3);
    assert_eq!(
        played[..3],
        ["shop finished:", "This is a slow sentence,", "api wants to run make."]
    );
    assert!(lines_of(&sandbox, "voice")[0].ends_with(".echo-copilot/voices/amy.onnx"));
    assert_eq!(lines_of(&sandbox, "pipers").len(), 1);

    narrator.signal(Signal::SIGTERM);
    assert_eq!(narrator.wait().stderr, "");
    await_exits(&sandbox, "pipers");
    assert!(!fs::exists(&lines_of(&sandbox, "folder")[0]).unwrap());
}

#[test]
fn a_piper_that_dies_is_started_again_and_its_line_is_not_lost() {
    let sandbox = sandbox("");
    let _daemon = sandbox.daemon();
    let narrator = narrate(&sandbox, &["--speak"]);
    Agent::start(&sandbox, "api", "api").block("make fatal");
    assert_eq!(await_lines(&sandbox, "spoken", 1), ["api wants to run make fatal."]);
    Agent::start(&sandbox, "web", "web").block("make");
    until("Piper to speak", || {
        lines_of(&sandbox, "played").contains(&"web wants to run make.".into())
    });
    assert_has(
        &narrator.stderr(),
        &["piper has exited (ValueError: no phonemes)", "check `voice`"],
    );
    assert_eq!(narrator.stderr().lines().count(), 1);
}

#[test]
fn alerts_have_the_voice_too_and_are_still_said_without_it() {
    let sandbox = sandbox("speak = true");
    let _daemon = sandbox.daemon();
    assert_has(&sandbox.ctl(&["alert-test"]).succeeded().stdout, &["ok      piper"]);
    assert_eq!(lines_of(&sandbox, "played"), ["echo says:", "This is a test alert."]);
    await_exits(&sandbox, "pipers");

    fs::remove_file(sandbox.path("bin/piper")).unwrap();
    let failed = sandbox.ctl(&["alert-test"]);
    assert_eq!(failed.code, Some(1));
    assert_has(&failed.stdout, &["cannot find piper", "pipx install piper-tts"]);
    assert_eq!(lines_of(&sandbox, "spoken"), ["echo says: This is a test alert."]);
}
