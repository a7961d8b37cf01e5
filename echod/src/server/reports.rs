//! Answers `recap` and `stats`.

use echo_common::Time;
use echo_proto::wire::{Refusal, Reply, Report, ReportQuery};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde::Serialize;
use strum::VariantNames;
use tokio::net::UnixStream;

use super::{Failure, Server, send, status};
use crate::engine::Engine;
use crate::model::wording;
use crate::reports::{self, Grouping};

pub(super) async fn recap(
    server: &Server,
    stream: &UnixStream,
    query: ReportQuery,
) -> Result<(), Failure> {
    let only = status::resolve_any(&server.engine, query.session.as_deref()).await?;
    let since = query.since.map(Time::from_unix);
    reply(server, stream, move |engine| reports::recap(engine, only.as_deref(), since)).await
}

pub(super) async fn stats(
    server: &Server,
    stream: &UnixStream,
    query: ReportQuery,
) -> Result<(), Failure> {
    let bad = |text: &str, what: &str| {
        Refusal::new("bad_filter", format!("\"{}\" is not {what}", wording::quote(text)))
    };
    let by = query.by.map_or(Ok(Grouping::Day), |by| {
        by.parse().map_err(|_| bad(&by, &format!("one of {}", Grouping::VARIANTS.join(", "))))
    })?;
    let zone = query.time_zone.map_or(Ok(None), |zone| {
        let parsed = DateTimeParser::new().parse_time_zone(&zone);
        parsed.map(Some).map_err(|_| bad(&zone, "a time zone that echod knows; check TZ"))
    })?;
    let since = query.since.map(Time::from_unix);
    let zone = zone.unwrap_or_else(TimeZone::system);
    reply(server, stream, move |engine| reports::stats(engine, by, zone, since)).await?;
    echo_platform::release_freed_memory();
    Ok(())
}

async fn reply<T: Serialize>(
    server: &Server,
    stream: &UnixStream,
    make: impl FnOnce(&Engine) -> anyhow::Result<T> + Send + 'static,
) -> Result<(), Failure> {
    let mut report = Report::default();
    report.report =
        server.engine.off_thread(|engine| Ok(serde_json::to_value(make(engine)?)?)).await?;
    Ok(send(stream, &Reply::Report(report)).await?)
}
