//! Echo's first start on a machine with years of transcripts.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;

use crate::daemon::Daemon;
use crate::options::Options;
use crate::report::{Line, Target, grouped, ms};
use crate::samples::race;
use crate::sandbox::Sandbox;
use crate::{payload, wait};

const FOLDERS: usize = 5000;
const TRANSCRIPTS_PER_FOLDER: usize = 4;
const HUGE_BYTES: u64 = 5_000_000_000;
/// At each end of the huge transcript. The rest of it is a hole.
const HUGE_LINES: usize = 2000;
const AGE: Duration = Duration::from_hours(7 * 24);
const ROUNDS: usize = 3;

pub(super) fn measure(options: &Options) -> Result<Vec<Line>> {
    let folders = options.scaled(FOLDERS);
    let mut full = Archive::write(folders, HUGE_BYTES)?;
    let mut bare = Archive::write(0, 0)?;
    let [slow, quick] =
        race(ROUNDS, [&mut || full.first_start(options), &mut || bare.first_start(options)])?;
    let beside = format!(
        "{} folders, {} transcripts and one of 5 GB",
        grouped(folders),
        grouped(folders * TRANSCRIPTS_PER_FOLDER)
    );
    Ok(vec![
        Line {
            measure: format!("First answer beside {beside}"),
            figure: ms(slow),
            reference: format!("one transcript: {}", ms(quick)),
            target: Target::at_most(1.0, " s", slow.as_secs_f64()),
        },
        Line {
            measure: "Events replayed from them".into(),
            figure: full.replayed.to_string(),
            reference: format!("one transcript: {}", bare.replayed),
            target: Some(Target { wording: "0".into(), is_met: full.replayed == 0 }),
        },
        Line {
            measure: "Peak resident beside them".into(),
            figure: format!("{:.1} MB", full.peak_mb),
            reference: format!("one transcript: {:.1} MB", bare.peak_mb),
            target: Target::at_most(50.0, " MB", full.peak_mb),
        },
    ])
}

struct Archive {
    sandbox: Sandbox,
    files: usize,
    /// The session of the transcript that may be huge.
    session: String,
    /// The worst over all starts.
    replayed: usize,
    peak_mb: f64,
}

impl Archive {
    fn write(folders: usize, huge_bytes: u64) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let session = payload::uuid();
        for index in 0..folders {
            let folder = sandbox.transcripts().with_file_name(format!("-home-dev-project-{index}"));
            fs::create_dir(&folder)?;
            for id in (0..TRANSCRIPTS_PER_FOLDER).map(|_| payload::uuid()) {
                append_history(&mut File::create(transcript(&folder, &id))?, &id, 2)?;
            }
        }
        let mut huge = File::create(transcript(&sandbox.transcripts(), &session))?;
        append_history(&mut huge, &session, HUGE_LINES)?;
        let hole_end = huge_bytes.max(huge.stream_position()?);
        huge.seek(SeekFrom::Start(hole_end))?;
        huge.write_all(b"\n")?;
        append_history(&mut huge, &session, HUGE_LINES)?;
        let files = folders * TRANSCRIPTS_PER_FOLDER + 1;
        Ok(Self { sandbox, files, session, replayed: 0, peak_mb: 0.0 })
    }

    fn first_start(&mut self, options: &Options) -> Result<Duration> {
        let mut daemon = Daemon::start(options, &self.sandbox)?;
        let journal = daemon.journal();
        wait::until("the scan to end", || Ok(journal.known_transcripts()? == self.files))?;
        let before_the_line = journal.events()?;

        // A daemon that read nothing at all would replay nothing too.
        let path = transcript(&self.sandbox.transcripts(), &self.session);
        let mut huge = File::options().append(true).open(path)?;
        let length = huge.metadata()?.len();
        let new_line = payload::transcript_line(&self.session, Timestamp::now());
        huge.write_all(new_line.as_bytes())?;
        wait::until("a new line to be stored", || Ok(journal.messages()? > 0))?;
        self.replayed = self.replayed.max(before_the_line).max(journal.messages()? - 1);
        self.peak_mb = self.peak_mb.max(daemon.process.peak_resident_mb()?);

        daemon.process.terminate()?;
        huge.set_len(length)?;
        backdate(&huge)?;
        fs::remove_dir_all(self.sandbox.echo().dir())?;
        Ok(daemon.start_up)
    }
}

fn transcript(folder: &Path, session: &str) -> PathBuf {
    folder.join(format!("{session}.jsonl"))
}

fn append_history(file: &mut File, session: &str, lines: usize) -> Result<()> {
    let at = Timestamp::now() - AGE;
    let text: String = (0..lines).map(|_| payload::transcript_line(session, at)).collect();
    file.write_all(text.as_bytes())?;
    backdate(file)
}

fn backdate(file: &File) -> Result<()> {
    Ok(file.set_modified(SystemTime::now() - AGE)?)
}
