//! Hooks among the user's own, in the JSON layout that several agents share. No I/O.
//!
//! An entry is at `hooks` → event → group → `hooks` → hook.

mod entries;
mod plan;

use serde::Serialize;
use serde_json::json;

pub(super) use self::entries::EmptyContainers;
pub(crate) use self::entries::{Entry, find};
pub(crate) use self::plan::{Hook, Plan, missing, surplus};
use super::records::{Content, Original};
use crate::setup::json::{Document, Kind, Node};

#[derive(Serialize)]
struct Group<'a> {
    hooks: [&'a Hook; 1],
}

/// `text` with exactly the planned entries, and what [`remove`] needs to undo that.
pub(crate) fn add(
    text: Option<&str>,
    plan: &Plan,
    earlier: &Original,
) -> anyhow::Result<(String, Original)> {
    add_by(apply, text, plan, earlier)
}

/// The same, but an outdated entry is rewritten where it stands, even in a group of the user's.
pub(crate) fn add_in_place(
    text: Option<&str>,
    plan: &Plan,
    earlier: &Original,
) -> anyhow::Result<(String, Original)> {
    add_by(apply_in_place, text, plan, earlier)
}

fn add_by(
    apply: fn(&mut Document, &Plan, &EmptyContainers) -> anyhow::Result<()>,
    text: Option<&str>,
    plan: &Plan,
    earlier: &Original,
) -> anyhow::Result<(String, Original)> {
    let bare = text.map_or(Ok(None), |text| remove(text, earlier))?;
    let empty_containers =
        EmptyContainers::of(&Document::parse(bare.as_deref().unwrap_or_default())?);
    let mut document = Document::parse(text.unwrap_or_default())?;
    check_shape(&document, plan.iter().map(|(event, _)| event.as_str()))?;
    apply(&mut document, plan, &empty_containers)?;
    let content = match bare {
        None => Content::NoFile,
        Some(bare) if Document::is_blank(&bare) => Content::Blank(bare),
        Some(_) => Content::Json,
    };
    Ok((document.text().to_owned(), Original { content, empty_containers }))
}

/// `text` without Echo's entries. `None` stands for no file.
pub(crate) fn remove(text: &str, original: &Original) -> anyhow::Result<Option<String>> {
    let mut document = Document::parse(text)?;
    if find(&document).is_empty() {
        return Ok(Some(text.to_owned()));
    }
    apply(&mut document, &Plan::new(), &original.empty_containers)?;
    let nothing_left = document.members(&document.root()).is_empty() && !document.has_comments();
    Ok(match &original.content {
        Content::NoFile if nothing_left => None,
        Content::Blank(blank) if nothing_left => Some(blank.clone()),
        _ => Some(document.text().to_owned()),
    })
}

/// Fails, with line and column, unless `hooks` is an object in which `events` are arrays.
pub(crate) fn check_shape<'a>(
    document: &Document,
    events: impl Iterator<Item = &'a str>,
) -> anyhow::Result<()> {
    let Some(hooks) = document.get(&document.root(), "hooks") else { return Ok(()) };
    document.expect(&hooks, Kind::Object, "`hooks`")?;
    for event in events {
        let Some(groups) = document.get(&hooks, event) else { continue };
        document.expect(&groups, Kind::Array, &format!("`hooks.{event}`"))?;
    }
    Ok(())
}

/// Leaves exactly the planned entries. Those that are right already stay where they are.
fn apply(document: &mut Document, plan: &Plan, empties: &EmptyContainers) -> anyhow::Result<()> {
    // Adding comes first, so that an event whose hook is replaced keeps its place.
    for (event, hook) in missing(&find(document), plan) {
        let groups = groups_of(document, event)?;
        document.append(&groups, None, &Group { hooks: [hook] })?;
    }
    while let Some(entry) = surplus(&find(document), plan).last() {
        entry.remove(document, empties);
    }
    Ok(())
}

/// Keeps each event's first entry that always runs, and removes the rest.
fn apply_in_place(
    document: &mut Document,
    plan: &Plan,
    empties: &EmptyContainers,
) -> anyhow::Result<()> {
    let first = |entries: &[Entry], event: &str| {
        entries.iter().position(|entry| entry.event == event && entry.always_runs)
    };
    for (event, hook) in plan {
        let entries = find(document);
        if let Some(index) = first(&entries, event) {
            entries[index].rewrite(document, hook)?;
        } else {
            let groups = groups_of(document, event)?;
            document.append(&groups, None, &Group { hooks: [hook] })?;
        }
    }
    loop {
        let entries = find(document);
        let kept: Vec<_> = plan.iter().filter_map(|(event, _)| first(&entries, event)).collect();
        let Some(index) = (0..entries.len()).rfind(|index| !kept.contains(index)) else {
            return Ok(());
        };
        entries[index].remove(document, empties);
    }
}

/// The array of groups for `event`, added if need be.
fn groups_of(document: &mut Document, event: &str) -> anyhow::Result<Node> {
    let root = document.root();
    let Some(hooks) = document.get(&root, "hooks") else {
        document.append(&root, Some("hooks"), &json!({}))?;
        return groups_of(document, event);
    };
    let Some(groups) = document.get(&hooks, event) else {
        document.append(&hooks, Some(event), &json!([]))?;
        return groups_of(document, event);
    };
    Ok(groups)
}

/// For the fuzzer: a file that takes the hooks takes them once, and gives back its own bytes.
#[cfg(feature = "fuzzing")]
pub(crate) fn check_round_trip(text: &str) {
    let Ok(document) = Document::parse(text) else { return };
    // Two events that the file has already, and a new one.
    let hooks = document.get(&document.root(), "hooks");
    let present = hooks.iter().flat_map(|hooks| document.members(hooks)).take(2);
    let events: std::collections::BTreeSet<_> =
        present.map(|event| event.key).chain(["New".to_owned()]).collect();
    let line = super::HookLine::new(&echo_proto::Home::at("/echo"), "any").expect("a plain path");
    let plan = events.into_iter().map(|event| (event, Hook::new(line.command(None)))).collect();

    let Ok((installed, original)) = add(Some(text), &plan, &Original::default()) else { return };
    assert_eq!(add(Some(&installed), &plan, &original).expect("it was valid").0, installed);
    if !text.contains("echo-hook") {
        assert_eq!(remove(&installed, &original).expect("it was valid").as_deref(), Some(text));
    }
}
