//! One run of a host's command: starting it, sending it requests, and saying why it ended.

use std::io;
use std::time::Duration;

use echo_common::host::link;
use echo_proto::wire::{Greeting, Request};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::follower::{Follower, Question, Unanswered};
use super::reader::{End, Reader};
use crate::child::{self, Group};
use crate::locked;

/// How many requests may wait to be sent, and how many for their answer.
const MAX_QUESTIONS: usize = 64;
/// How long the command's exit and its last words may trail the end of its output.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub(super) struct Failure {
    /// With the next step, for the user.
    pub(super) why: String,
    /// Whether something good came over it, and nothing bad.
    pub(super) has_worked: bool,
}

pub(super) async fn follow(follower: &Follower) -> Failure {
    let Follower { engine, host, unanswered, .. } = follower;
    let failure = |why| Failure { why, has_worked: false };
    let stored = match engine.progress_with(&host.name) {
        Ok(progress) => progress,
        Err(error) => return failure(format!("cannot read its cursor here: {error:#}")),
    };
    let mut group = match Command::from(host.command()).spawn() {
        Ok(child) => Group(child),
        Err(error) => return failure(link::explain_spawn_error(host, &error)),
    };
    let (Some(stdin), Some(stdout)) = (group.0.stdin.take(), group.0.stdout.take()) else {
        return failure("its command has no pipes".into());
    };

    let (ask, questions) = mpsc::channel(MAX_QUESTIONS);
    let writing = write(stdin, Request::Follow(stored.clone()), questions, unanswered);
    let mut reader = Reader::new(follower, stored, ask);
    let mut errors = Vec::new();
    let mut exit = None;
    let end = {
        let hearing = child::read_errors(group.0.stderr.take(), &mut errors);
        tokio::pin!(hearing);
        let mut has_heard_all = false;
        // Only the output says when the link is over: the last events may still be in that pipe.
        let end = tokio::select! {
            end = reader.read(stdout) => end,
            end = async {
                let _ = tokio::join!(writing, async { (&mut hearing).await; has_heard_all = true });
                std::future::pending().await
            } => end,
        };
        if matches!(end, End::Closed) {
            exit =
                timeout(EXIT_TIME, group.wait_and_end_the_rest()).await.ok().and_then(Result::ok);
            if !has_heard_all {
                let _ = timeout(EXIT_TIME, hearing).await;
            }
        }
        end
    };

    let has_worked = !matches!(end, End::Refused(_)) && reader.has_worked();
    let why = match end {
        End::Refused(why) => why,
        End::Silent if reader.has_worked() => {
            "the link has gone silent; check the network and that machine".into()
        }
        _ if !reader.banner().is_empty() && exit.is_none_or(|exit| exit.success()) => {
            link::explain_no_hello(reader.banner())
        }
        End::Silent => link::explain_no_answer(),
        End::Closed => link::explain_exit(host, exit, &String::from_utf8_lossy(&errors)),
    };
    Failure { why, has_worked }
}

async fn write(
    mut stdin: ChildStdin,
    first: Request,
    mut questions: mpsc::Receiver<Question>,
    unanswered: &Unanswered,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Tagged {
        #[serde(skip_serializing_if = "Option::is_none")]
        tag: Option<u64>,
        #[serde(flatten)]
        greeting: Greeting,
    }
    let line = |tag, request: Request| {
        let json = serde_json::to_string(&Tagged { tag, greeting: request.into() })?;
        io::Result::Ok(json + "\n")
    };

    stdin.write_all(line(None, first)?.as_bytes()).await?;
    let mut tag = 0;
    while let Some(Question { request, answer }) = questions.recv().await {
        // Whoever has given up must not have it carried out after all.
        if !answer.is_closed() {
            tag += 1;
            locked(unanswered).retain(|&earlier, _| tag - earlier < MAX_QUESTIONS as u64);
            locked(unanswered).insert(tag, answer);
            stdin.write_all(line(Some(tag), request)?.as_bytes()).await?;
        }
    }
    Ok(())
}
