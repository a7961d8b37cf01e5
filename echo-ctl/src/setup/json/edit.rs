//! Appending, replacing and removing members.

use std::ops::Range;

use serde::Serialize;

use super::layout::{self, Layout, SPACE};
use super::{Document, Kind, Member, Node};

impl Document {
    /// The white space that appending to an empty container would replace.
    pub(crate) fn blank_interior(&self, node: &Node) -> Option<&str> {
        let is_empty = self.kind(node) != Kind::Scalar && self.members(node).is_empty();
        is_empty.then(|| &self.text[self.after_comments(node.interior())])
    }

    /// Adds a last member, laid out like its neighbours.
    pub(crate) fn append(
        &mut self,
        container: &Node,
        key: Option<&str>,
        value: &impl Serialize,
    ) -> serde_json::Result<()> {
        let first = self.members(&self.root()).into_iter().next();
        let layout = Layout::of(&self.text, first.map(|first| first.start..first.value.0.start));
        let interior = container.interior();
        match self.members(container).last() {
            Some(last) => {
                let member = layout.next_member(&self.text[..last.start], key, value)?;
                let end = last.value.0.end;
                let comments = end..self.after_comments(end..interior.end).start;
                self.splice(comments.clone(), &format!(",{}", &self.text[comments]), &member);
            }
            None => {
                let member = layout.only_member(&self.text[..container.0.start], key, value)?;
                self.splice(self.after_comments(interior), "", &member);
            }
        }
        Ok(())
    }

    /// Puts `value`, on one line, in the place of `node`.
    pub(crate) fn replace(
        &mut self,
        node: &Node,
        value: &impl Serialize,
    ) -> serde_json::Result<()> {
        self.splice(node.0.clone(), "", &serde_json::to_string(value)?);
        Ok(())
    }

    /// Removes one member along with its comma. If it was alone, `blank` takes its place.
    pub(crate) fn remove(&mut self, container: &Node, member: &Member, blank: &str) {
        let members = self.members(container);
        let previous = members.iter().rfind(|other| other.start < member.start);
        let next = members.iter().find(|other| other.start > member.start);
        let (range, filler) = match (previous, next) {
            (Some(previous), _) => (previous.value.0.end..member.value.0.end, String::new()),
            (None, Some(next)) => (member.start..next.start, String::new()),
            (None, None) => (container.interior(), blank.matches(SPACE).collect()),
        };
        let mut kept = String::new();
        let mut from = range.start;
        for comment in self.comments_in(range.clone()) {
            if !(member.start..member.value.0.end).contains(&comment.start) {
                let space_start =
                    from + self.text[from..comment.start].trim_end_matches(SPACE).len();
                kept.push_str(&self.text[space_start..comment.end]);
            }
            from = comment.end;
        }
        self.splice(range, &kept, &filler);
    }

    /// Replaces `range` with `comments` and then `json`, which no `//` comment must swallow.
    fn splice(&mut self, range: Range<usize>, comments: &str, json: &str) {
        let mut text = format!("{}{comments}", &self.text[..range.start]);
        let rest = format!("{json}{}", &self.text[range.end..]);
        let starts_on_new_line = rest.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        if !self.comments.is_empty() && !starts_on_new_line && ends_in_line_comment(&text) {
            text.push_str(layout::line_end(&self.text));
        }
        *self = Self::new(text + &rest);
    }

    fn comments_in(&self, range: Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        self.comments.iter().filter(move |comment| range.contains(&comment.start))
    }

    /// The part of `range` that follows its last comment.
    fn after_comments(&self, range: Range<usize>) -> Range<usize> {
        self.comments_in(range.clone()).last().map_or(range.start, |last| last.end)..range.end
    }
}

impl Node {
    fn interior(&self) -> Range<usize> {
        self.0.start + 1..self.0.end - 1
    }
}

fn ends_in_line_comment(text: &str) -> bool {
    let last = super::comments::find(text, super::bom_length(text)).pop();
    last.is_some_and(|comment| comment.end == text.len() && text[comment].starts_with("//"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remove_member(text: &str, index: usize, blank: &str) -> String {
        let mut document = Document::parse(text).unwrap();
        let root = document.root();
        document.remove(&root, &document.members(&root)[index], blank);
        Document::parse(document.text()).unwrap().text
    }

    #[test]
    fn comments_keep_their_place_through_append_and_remove() {
        for (original, appended) in [
            ("{\n  \"a\": 1 // é }\n}", "{\n  \"a\": 1, // é }\n  \"new\": 2\n}"),
            ("\u{feff}/* , */{\"a\":\"//\"/**/}", "\u{feff}/* , */{\"a\":\"//\",/**/\"new\":2}"),
            ("{\"a\":1 // c\r\n}", "{\"a\":1, // c\r\n\"new\":2\r\n}"),
            ("{\n  // none \n  // yet\n\n}", "{\n  // none \n  // yet\n  \"new\": 2\n}"),
        ] {
            let mut document = Document::parse(original).unwrap();
            let root = document.root();
            let count = document.members(&root).len();
            let blank = document.blank_interior(&root).unwrap_or_default().to_owned();
            document.append(&root, Some("new"), &2).unwrap();
            assert_eq!(document.text(), appended);
            assert_eq!(remove_member(appended, count, &blank), original);
        }
    }

    #[test]
    fn comments_around_a_removed_member_stay_and_swallow_nothing() {
        let text = "{\"a\": [/* in a */], // one\n\"b\": 2, // two\n\"c\": 3}";
        assert_eq!(remove_member(text, 0, ""), "{ // one\n\"b\": 2, // two\n\"c\": 3}");
        assert_eq!(remove_member(text, 1, ""), "{\"a\": [/* in a */] // one\n, // two\n\"c\": 3}");
        assert_eq!(remove_member(text, 2, ""), "{\"a\": [/* in a */], // one\n\"b\": 2 // two\n}");
    }
}
