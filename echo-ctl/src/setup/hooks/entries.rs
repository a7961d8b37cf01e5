//! Echo's entries in a settings document: finding, adding and removing them. No I/O.
//!
//! An entry lies at `hooks` → event → group → `hooks` → hook.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::line::{self, Hook};
use crate::setup::agents::claude_code::version;
use crate::setup::json::{Document, Kind, Member, Node};

/// The hook that each event should have.
pub(crate) type Plan = Vec<(&'static str, Hook)>;

/// One of Echo's hooks, as found.
pub(crate) struct Entry {
    pub(crate) event: String,
    command: String,
    /// The hook, if it is unaltered and has a group of its own that always runs.
    intact: Option<Hook>,
    /// Each container around it with the member that leads to it, innermost first.
    ancestors: Vec<(Place, Node, Member)>,
}

/// A container that a user's file may hold, empty, before Echo comes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    Root,
    Hooks,
    Event(String),
    Group,
}

/// The containers that were there and empty, with the white space inside each. Nothing in the
/// file tells them from those that Echo added, which must go when it does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct EmptyContainers(Vec<(Place, String)>);

#[derive(Serialize)]
struct Group<'a> {
    hooks: [&'a Hook; 1],
}

impl Entry {
    pub(crate) fn answers(&self) -> bool {
        line::answers(&self.command)
    }

    pub(crate) fn runs(&self, hook: &Hook) -> bool {
        self.command == hook.command
    }

    fn fulfils(&self, (event, hook): &(&str, Hook)) -> bool {
        self.event == *event && self.intact.as_ref() == Some(hook)
    }

    /// Removes the hook, and each container that was there only for its sake.
    fn remove(&self, document: &mut Document, empties: &EmptyContainers) {
        for (place, container, member) in &self.ancestors {
            let blank = empties.0.iter().find(|(empty, _)| empty == place).map(|(_, blank)| blank);
            if blank.is_some() || *place == Place::Root || document.members(container).len() > 1 {
                return document.remove(container, member, blank.map_or("", String::as_str));
            }
        }
    }
}

impl EmptyContainers {
    pub(super) fn of(document: &Document) -> Self {
        let mut places = vec![(Place::Root, document.root())];
        if let Some(hooks) = document.get(&document.root(), "hooks") {
            let events = document.members(&hooks).into_iter();
            places.extend(events.map(|event| (Place::Event(event.key), event.value)));
            places.push((Place::Hooks, hooks));
        }
        let empty = |(place, node)| Some((place, document.blank_interior(&node)?.to_owned()));
        Self(places.into_iter().filter_map(empty).collect())
    }
}

/// Fails, with line and column, unless `hooks` is an object of arrays.
pub(crate) fn check_shape(document: Document) -> anyhow::Result<Document> {
    if let Some(hooks) = document.get(&document.root(), "hooks") {
        document.expect(&hooks, Kind::Object, "`hooks`")?;
        for event in version::all_events() {
            let Some(groups) = document.get(&hooks, event) else { continue };
            document.expect(&groups, Kind::Array, &format!("`hooks.{event}`"))?;
        }
    }
    Ok(document)
}

/// All of them, even those that a repeated key hides from the client.
pub(crate) fn find(document: &Document) -> Vec<Entry> {
    let root = document.root();
    let mut entries = Vec::new();
    for (hooks, seen) in properties(document, &root).filter(|(member, _)| member.key == "hooks") {
        for (event, event_seen) in properties(document, &hooks.value) {
            for group in document.members(&event.value) {
                let outer = [
                    (Place::Event(event.key.clone()), event.value.clone(), group.clone()),
                    (Place::Hooks, hooks.value.clone(), event.clone()),
                    (Place::Root, root.clone(), hooks.clone()),
                ];
                let runs = seen && event_seen && matches_all(document, &group.value);
                let Some(list) = document.get(&group.value, "hooks") else { continue };
                let members = document.members(&list);
                entries.extend(members.iter().filter_map(|hook| {
                    let command = our_command(document, &hook.value)?;
                    let intact = document.value(&hook.value).filter(|_| runs && members.len() == 1);
                    let mut ancestors = vec![(Place::Group, list.clone(), hook.clone())];
                    ancestors.extend(outer.clone());
                    Some(Entry { event: event.key.clone(), command, intact, ancestors })
                }));
            }
        }
    }
    entries
}

/// Each property, and whether the client sees it: of repeated keys, it takes the last.
fn properties(document: &Document, object: &Node) -> impl Iterator<Item = (Member, bool)> + use<> {
    let members = document.members(object);
    let last: HashMap<_, _> = members.iter().map(|it| (it.key.clone(), it.value.clone())).collect();
    members.into_iter().map(move |member| {
        let seen = last[&member.key] == member.value;
        (member, seen)
    })
}

fn matches_all(document: &Document, group: &Node) -> bool {
    let is_wildcard = |node| matches!(document.value::<String>(&node).as_deref(), Some("" | "*"));
    document.get(group, "matcher").is_none_or(is_wildcard)
}

fn our_command(document: &Document, hook: &Node) -> Option<String> {
    document.value(&document.get(hook, "command")?).filter(|line: &String| line::is_ours(line))
}

/// The planned hooks that no entry provides.
pub(crate) fn missing<'a>(entries: &[Entry], plan: &'a Plan) -> Vec<&'a (&'static str, Hook)> {
    plan.iter().filter(|wanted| !entries.iter().any(|entry| entry.fulfils(wanted))).collect()
}

/// The entries that the plan has no use for: repeated, outdated, altered or for another client.
pub(crate) fn surplus<'a>(entries: &'a [Entry], plan: &Plan) -> Vec<&'a Entry> {
    let provider = |wanted| entries.iter().position(|entry| entry.fulfils(wanted));
    let kept: Vec<_> = plan.iter().filter_map(provider).collect();
    let rest = entries.iter().enumerate().filter(|(index, _)| !kept.contains(index));
    rest.map(|(_, entry)| entry).collect()
}

/// Leaves exactly the planned entries. Those that are right already stay where they are.
///
/// To be added to, the document must have passed [`check_shape`].
pub(super) fn apply(
    document: &mut Document,
    plan: &Plan,
    empties: &EmptyContainers,
) -> anyhow::Result<()> {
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
