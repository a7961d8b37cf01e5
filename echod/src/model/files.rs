//! What the disk says of a path, for code that does no I/O itself.

use std::path::Path;

use echo_common::Time;

pub(crate) trait Files {
    fn inspect(&self, path: &Path, project: Option<&Path>) -> FileFacts;
    /// The Git checkout that `folder` lies in, or `None` if the disk does not say.
    fn checkout(&self, folder: &str) -> Option<Checkout>;
}

#[derive(Debug, Clone, Default)]
pub(crate) struct FileFacts {
    pub(crate) exists: bool,
    /// Where it really is, if a link leads out of the project.
    pub(crate) linked_to: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Checkout {
    /// The name of the main checkout's folder, or `None` outside any repository.
    pub(crate) repo: Option<String>,
    /// `None` if the repository keeps it in a form that Echo does not read.
    pub(crate) head: Option<Head>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Head {
    /// `None` if detached.
    pub(crate) branch: Option<String>,
    pub(crate) since: Time,
}

/// Knows of no file.
pub(crate) struct NoFiles;

impl Files for NoFiles {
    fn inspect(&self, _: &Path, _: Option<&Path>) -> FileFacts {
        FileFacts::default()
    }

    fn checkout(&self, _: &str) -> Option<Checkout> {
        None
    }
}
