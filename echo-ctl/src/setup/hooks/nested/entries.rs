//! Finding Echo's entries in a document, and removing one.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Hook;
use crate::setup::hooks::line;
use crate::setup::json::{Document, Member, Node};

/// One of Echo's hooks, as found.
pub(crate) struct Entry {
    pub(crate) event: String,
    command: String,
    /// The hook, unless it has fields that Echo does not write.
    hook: Option<Hook>,
    node: Node,
    /// Whether the agent sees its group, and no matcher limits that.
    pub(super) always_runs: bool,
    has_own_group: bool,
    /// Each container around it with the member that leads to it, innermost first.
    ancestors: Vec<(Place, Node, Member)>,
}

/// A container that a user's file may hold, empty, before Echo is installed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    Root,
    Hooks,
    Event(String),
    Group,
}

/// The containers that were there and empty, with the white space inside each. The file itself
/// cannot distinguish them from those that Echo added, which uninstalling removes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EmptyContainers(Vec<(Place, String)>);

impl Entry {
    pub(crate) fn answers(&self) -> bool {
        line::answers(&self.command)
    }

    pub(crate) fn runs(&self, command: &str) -> bool {
        self.command == command
    }

    pub(super) fn fulfils(&self, (event, hook): &(String, Hook)) -> bool {
        self.event == *event
            && self.always_runs
            && self.has_own_group
            && self.hook.as_ref() == Some(hook)
    }

    /// Makes it `hook`, in the place that it has.
    pub(super) fn rewrite(&self, document: &mut Document, hook: &Hook) -> serde_json::Result<()> {
        if self.hook.as_ref() == Some(hook) { Ok(()) } else { document.replace(&self.node, hook) }
    }

    /// Removes the hook, and each container that was there only to hold it.
    pub(super) fn remove(&self, document: &mut Document, empties: &EmptyContainers) {
        for (place, container, member) in &self.ancestors {
            // Of repeated keys, the last one got the hook.
            let blank = empties.0.iter().rfind(|(empty, _)| empty == place).map(|(_, blank)| blank);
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

/// All entries, even those that a repeated key hides from the agent.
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
                    let mut ancestors = vec![(Place::Group, list.clone(), hook.clone())];
                    ancestors.extend(outer.clone());
                    Some(Entry {
                        event: event.key.clone(),
                        command,
                        hook: document.value(&hook.value),
                        node: hook.value.clone(),
                        always_runs: runs,
                        has_own_group: members.len() == 1,
                        ancestors,
                    })
                }));
            }
        }
    }
    entries
}

/// Each property, and whether the agent sees it: of repeated keys, it takes the last.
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
