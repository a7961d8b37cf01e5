//! What several commands ask the daemon, allowing for its restarts and for older releases.

use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, bail};
use echo_common::Time;
use echo_common::label::Labels;
use echo_common::reports::Recap;
use echo_proto::wire::{Reply, ReportQuery, Request, Seen, StatusQuery};
use echo_proto::{Client, Error, Review, Status};
use serde::de::DeserializeOwned;

use crate::render::review;
use crate::render::sessions::Row;

const RETRY: Duration = Duration::from_millis(250);
/// A report may have to read a large journal from a slow disk.
const REPORT_TIMEOUT: Duration = Duration::from_mins(2);

/// Asks for one session, or else for the live ones, and for the ended ones too if `all`.
pub(crate) fn query(session: Option<&str>, all: bool) -> StatusQuery {
    let mut query = StatusQuery::default();
    query.session = session.map(str::to_owned);
    query.all = all;
    query
}

/// The status as it changes, without end. While the daemon is away it gives an error for each
/// attempt to reach it.
pub(crate) fn statuses(
    client: Client,
    query: StatusQuery,
) -> impl Iterator<Item = Result<Status, Error>> {
    let pauses = iter::once(Duration::ZERO).chain(iter::repeat(RETRY));
    pauses.flat_map(move |pause| {
        thread::sleep(pause);
        let (watch, failure) = match client.watch(query.clone()) {
            Ok(watch) => (Some(watch), None),
            Err(error) => (None, Some(Err(error))),
        };
        watch.into_iter().flatten().chain(failure)
    })
}

/// The whole request, or what is stored of it if the daemon is of a release that keeps no more.
pub(crate) fn review(client: &Client, row: Row<'_>) -> Result<Review, Error> {
    match (client.review(row.block_id().unwrap_or_default()), row.block) {
        (Err(error), Some(block)) if is_unknown_request(&error) => {
            Ok(review::of_stored(block, row.is_answerable()))
        }
        (review, _) => review,
    }
}

/// Those of the live sessions. They only tell namesakes apart, so a failure gives none.
pub(crate) fn labels(client: &Client) -> Labels {
    Labels::among(&client.status().unwrap_or_default().sessions)
}

/// `head` is that of the status which the user saw. The first release keeps no such mark.
pub(crate) fn mark_seen(client: &Client, key: &str, head: Option<u64>) -> Result<(), Error> {
    let mut seen = Seen::default();
    seen.session_id = key.into();
    seen.through = head;
    client.request(Request::Seen(seen)).map(drop).or_else(|error| {
        match is_unknown_request(&error) {
            true => Ok(()),
            false => Err(error),
        }
    })
}

/// Fails if we run inside an agent.
pub(crate) fn check_caller(client: &Client) -> anyhow::Result<()> {
    match client.request(Request::CheckCaller) {
        Err(Error::Refused(refusal)) if refusal.code == "from_agent" => bail!(refusal.message),
        _ => Ok(()),
    }
}

/// For a request that is answered with a status.
pub(crate) fn status_after(client: &Client, request: Request) -> anyhow::Result<Status> {
    match recent_request(client, request)? {
        Reply::Status(status) => Ok(status),
        _ => bail!("echod sent no status; run `echo-ctl restart`"),
    }
}

pub(crate) fn recap(
    client: &Client,
    session: Option<String>,
    since: Option<Time>,
) -> anyhow::Result<Recap> {
    let mut query = ReportQuery::default();
    query.session = session;
    query.since = since.map(Time::unix);
    report(client, Request::Recap(query))
}

pub(crate) fn report<T: DeserializeOwned>(client: &Client, request: Request) -> anyhow::Result<T> {
    let unreadable = "cannot read echod's report; run `echo-ctl restart`";
    match recent_request(&client.clone().timeout(REPORT_TIMEOUT), request)? {
        Reply::Report(reply) => serde_json::from_value(reply.report).context(unreadable),
        _ => bail!(unreadable),
    }
}

/// One that the first release does not know.
fn recent_request(client: &Client, request: Request) -> anyhow::Result<Reply> {
    client.request(request).map_err(|error| match is_unknown_request(&error) {
        true => anyhow::anyhow!("the running echod is too old for this; run `echo-ctl restart`"),
        false => error.into(),
    })
}

pub(crate) fn is_unknown_request(error: &Error) -> bool {
    matches!(error, Error::Refused(refusal) if refusal.code == "bad_request")
}
