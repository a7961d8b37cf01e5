//! The repository and the branch that the main agent works in.

use echo_common::Time;
use serde::{Deserialize, Serialize};

use crate::model::Checkout;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::tracker) struct Git {
    repo: Option<String>,
    branch: Option<String>,
    as_of: Time,
}

impl Git {
    pub(in crate::tracker) fn repo(&self) -> Option<&str> {
        self.repo.as_deref()
    }

    pub(in crate::tracker) fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    pub(in crate::tracker) fn as_of(&self) -> Time {
        self.as_of
    }

    /// Takes the branch from the disk, else from the agent. If neither knows, the last one stands.
    pub(in crate::tracker) fn update(
        &mut self,
        on_disk: Option<Checkout>,
        reported: Option<&str>,
        at: Time,
    ) {
        if on_disk.is_none() && reported.is_none() {
            return;
        }
        let mut head = None;
        if let Some(checkout) = on_disk {
            if self.repo.is_some() && self.repo != checkout.repo {
                self.branch = None;
            }
            self.repo = checkout.repo;
            head = checkout.head;
        }
        self.branch = match head {
            Some(head) => head.branch,
            None => reported.map(Into::into).or(self.branch.take()),
        };
        self.as_of = at;
    }
}
