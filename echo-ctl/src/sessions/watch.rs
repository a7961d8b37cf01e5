//! The status as it changes, across the daemon's restarts.

use std::time::Duration;
use std::{iter, thread};

use echo_proto::wire::StatusQuery;
use echo_proto::{Client, Error, Status};

const RETRY: Duration = Duration::from_millis(250);

/// Never ends. While the daemon is away it gives an error for each attempt to reach it.
pub(super) fn statuses(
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
