//! What several commands ask the daemon, allowing for its restarts and for older releases.

use std::time::Duration;
use std::{iter, thread};

use echo_proto::wire::StatusQuery;
use echo_proto::{Client, Error, Review, Status};

use crate::render::review;
use crate::render::sessions::Row;

const RETRY: Duration = Duration::from_millis(250);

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

pub(crate) fn is_unknown_request(error: &Error) -> bool {
    matches!(error, Error::Refused(refusal) if refusal.code == "bad_request")
}
