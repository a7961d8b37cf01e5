//! Piper, kept running. It writes a WAV file for each line that it reads, and a player plays them.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};
use std::{env, fs, iter, mem, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use echo_proto::Home;

use super::children::{Child, POLL};
use super::{Children, Interrupt, Spoken};

const PROGRAM: &str = "piper";

/// Piper cannot be interrupted, and takes about 3 ms for a character. So it gets a text in pieces of
/// at most this many, and a block waits for one piece at worst.
const LONGEST_PIECE: usize = 50;
/// Nothing is heard until this one is made.
const LONGEST_FIRST_PIECE: usize = 30;
/// A shorter piece would sound abrupt.
const SHORTEST_PIECE: usize = 10;

/// For one piece. The first takes the longest, as the voice must load.
const TIMEOUT: Duration = Duration::from_secs(20);

const PLAYERS: [&[&str]; 6] = [
    &["afplay"],
    &["pw-play"],
    &["paplay"],
    &["aplay", "-q"],
    &["play", "-q"],
    &["ffplay", "-nodisp", "-autoexit", "-loglevel", "error"],
];

pub(super) struct Piper {
    _child: Arc<Child>,
    children: Children,
    input: ChildStdin,
    /// Each file that it has written, and then its last words.
    output: Receiver<Result<PathBuf, String>>,
    /// How many files are still to come.
    owed: usize,
    /// Those that are installed and have not failed.
    players: Vec<&'static [&'static str]>,
}

/// A voice is a file, or the name of one in Echo's `voices` folder.
pub(super) fn voice_file(voice: &str, home: &Home) -> PathBuf {
    let named = home.dir().join("voices").join(format!("{}.onnx", voice.trim_end_matches(".onnx")));
    match voice.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None if named.exists() => named,
        // Piper also looks for a name in the current folder.
        None => voice.into(),
    }
}

pub(super) fn find(voice: &Path) -> Result<&'static str> {
    ensure!(
        which::which(PROGRAM).is_ok(),
        "cannot find {PROGRAM} for the voice {}; run `pipx install piper-tts`, or add it to the PATH",
        voice.display()
    );
    ensure!(
        !players().is_empty(),
        "cannot find a program to play Piper's audio; install one of {}",
        PLAYERS.map(|player| player[0]).join(", ")
    );
    Ok(PROGRAM)
}

fn players() -> Vec<&'static [&'static str]> {
    PLAYERS.into_iter().filter(|player| which::which(player[0]).is_ok()).collect()
}

impl Piper {
    pub(super) fn start(voice: &Path, children: &Children) -> Result<Self> {
        let mut command = Command::new(find(voice)?);
        let folder = children.folder()?;
        let (log, writer) = io::pipe()?;
        command.arg("--model").arg(voice).arg("--output_dir").arg(&folder);
        // Under a daemon the locale may be plain C.
        command.env("PYTHONUTF8", "1");
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let child = children.spawn(command)?;
        let input = child.process.take_stdin().context("Piper has no input")?;
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut last_words = String::new();
            // It names each file once it is whole: in its log, or before 1.3 on standard output.
            for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                match line.find(&*folder.to_string_lossy()).filter(|_| line.ends_with(".wav")) {
                    Some(at) => _ = sender.send(Ok(line[at..].into())),
                    None if !line.trim().is_empty() => last_words = line.into(),
                    None => {}
                }
            }
            let _ = sender.send(Err(last_words));
        });
        let children = children.clone();
        Ok(Self { _child: child, children, input, output, owed: 0, players: players() })
    }

    /// Each piece is made while the one before it plays.
    pub(super) fn say(&mut self, text: &str, interrupt: Interrupt) -> Result<Spoken> {
        let mut pieces = pieces(text);
        let mut is_coming = self.ask(pieces.next());
        while is_coming {
            let Some(file) = self.receive(interrupt)? else { return Ok(Spoken::Cut) };
            is_coming = self.ask(pieces.next());
            let played = self.play(&file, interrupt);
            let _ = fs::remove_file(file);
            if played? == Spoken::Cut {
                return Ok(Spoken::Cut);
            }
        }
        Ok(Spoken::Whole)
    }

    fn ask(&mut self, piece: Option<&str>) -> bool {
        if let Some(piece) = piece {
            // If it has died, its output says why.
            let _ = self.input.write_all(format!("{piece}\n").as_bytes());
            self.owed += 1;
        }
        piece.is_some()
    }

    /// The file for the latest piece. Earlier ones are of speech that was cut off.
    fn receive(&mut self, interrupt: Interrupt) -> Result<Option<PathBuf>> {
        let began = Instant::now();
        loop {
            match self.output.try_recv() {
                Ok(Ok(file)) => {
                    self.owed -= 1;
                    if self.owed == 0 {
                        return Ok(Some(file));
                    }
                    let _ = fs::remove_file(file);
                }
                Err(TryRecvError::Empty) if interrupt(POLL) => return Ok(None),
                Err(TryRecvError::Empty) if began.elapsed() < TIMEOUT => {}
                Err(_) => {
                    bail!("{PROGRAM} wrote no audio in {} s; try it by hand", TIMEOUT.as_secs())
                }
                Ok(Err(why)) => {
                    bail!("{PROGRAM} has exited ({why}); check `voice` under [narrate]")
                }
            }
        }
    }

    /// A player may be installed for a sound server that does not run, so each gets its turn.
    fn play(&mut self, file: &Path, interrupt: Interrupt) -> Result<Spoken> {
        loop {
            let mut command = Command::new(self.players[0][0]);
            command.args(&self.players[0][1..]).arg(file);
            match self.children.run(command, "", TIMEOUT, interrupt) {
                Err(_) if self.players.len() > 1 => _ = self.players.remove(0),
                played => {
                    return played.map_err(|it| anyhow!("{it:#}; check that it can play sound"));
                }
            }
        }
    }
}

/// Split where a speaker would pause. Each has a letter or a digit, as Piper dies of a line with none.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let mut longest = LONGEST_FIRST_PIECE;
    let pieces = iter::from_fn(move || {
        let limit = text.char_indices().nth(mem::replace(&mut longest, LONGEST_PIECE));
        let end = limit.map_or(text.len(), |(limit, _)| last_pause(&text[..limit]));
        let piece;
        (piece, text) = text.split_at(end);
        (!piece.is_empty()).then(|| piece.trim())
    });
    pieces.filter(|piece| piece.contains(char::is_alphanumeric))
}

fn last_pause(text: &str) -> usize {
    let after = |mark: &str| text.rfind(mark).map(|at| at + mark.len());
    let best_first = [
        [". ", "? ", "! "].map(after),
        [": ", ", ", " to run "].map(after),
        [" and ", " but ", " that "].map(|word| text.rfind(word)),
        [after(" "); 3],
    ];
    let mut pauses = best_first.into_iter().filter_map(|places| places.into_iter().max()?);
    pauses.find(|&at| at >= SHORTEST_PIECE).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_split_at_its_pauses_and_loses_no_word() {
        let text = "shop finished: I moved the retry logic into the client and added a test for the \
                    timeout. Shall I merge it?";
        let expected = [
            "shop finished:",
            "I moved the retry logic into the client",
            "and added a test for the timeout.",
            "Shall I merge it?",
        ];
        assert_eq!(Vec::from_iter(pieces(text)), expected);
        assert_eq!(
            Vec::from_iter(pieces(&"語".repeat(81)).map(|it| it.chars().count())),
            [30, 50, 1]
        );
        assert_eq!(pieces("...").count(), 0);
    }
}
