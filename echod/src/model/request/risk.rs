//! What about a request must be said, however little room there is.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::{Dialog, FileFacts, Files, NoFiles, Target, Verb};

/// Of a request's further files, only the names are looked at.
const MAX_INSPECTED: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Risk {
    LeavesSandbox,
    OpensNetwork,
    OutsideProject,
    /// It has more paths than are looked up on disk.
    MayLeaveProject,
    /// The dialog shows one command or path, and the call's arguments hold another.
    OtherArguments,
    HiddenCode,
    UnknownEnd,
}

impl Risk {
    /// For a summary.
    pub(super) fn note(self) -> &'static str {
        match self {
            Self::LeavesSandbox => "outside the sandbox",
            Self::OpensNetwork => "with more network access",
            Self::OutsideProject => "outside the project",
            Self::MayLeaveProject => "perhaps outside the project",
            Self::OtherArguments => "its arguments differ",
            Self::HiddenCode => "redaction may hide code",
            Self::UnknownEnd => "its end is cut off",
        }
    }

    /// Whether it holds only for the stored form of a request, and not for the whole.
    pub(crate) fn is_about_storage(self) -> bool {
        matches!(self, Self::HiddenCode | Self::UnknownEnd)
    }

    /// For a review.
    pub(crate) fn warning(self) -> &'static str {
        match self {
            Self::LeavesSandbox => "This runs outside the sandbox.",
            Self::OpensNetwork => "This opens the sandbox to more of the network.",
            Self::OutsideProject => "This path is outside the project.",
            Self::MayLeaveProject => "Some of these paths may be outside the project.",
            Self::OtherArguments => "The call's arguments differ from what its dialog says.",
            Self::HiddenCode => "What is redacted here may be code that runs.",
            Self::UnknownEnd => "The end of this command may be cut off.",
        }
    }
}

/// Where a request is made.
#[derive(Clone, Copy)]
pub(crate) struct Workspace<'a> {
    /// The folder in which the session began.
    pub(crate) project: Option<&'a str>,
    /// The folder that the agent is in now.
    pub(crate) cwd: Option<&'a str>,
    pub(crate) files: &'a dyn Files,
}

/// The file or folder that a request is about.
pub(crate) struct Place {
    /// Absolute, unless the agent's folder is unknown.
    pub(crate) path: PathBuf,
    /// From the project's folder if it lies within, and else in full.
    pub(crate) name: String,
    pub(crate) is_outside: bool,
    pub(crate) facts: FileFacts,
}

/// The files of a request that has several, by name.
#[derive(Default)]
pub(crate) struct SeveralFiles {
    /// Those that are outside the project come first.
    pub(super) all: Vec<String>,
    pub(crate) outside: Vec<String>,
    pub(crate) deleted: Vec<String>,
    pub(crate) overwritten: Vec<String>,
}

impl Workspace<'_> {
    pub(crate) fn place_of(self, dialog: &Dialog) -> Option<Place> {
        let Some(Target::Path(named)) = &dialog.target else { return None };
        Some(self.place(named))
    }

    pub(crate) fn several_files(self, dialog: &Dialog) -> SeveralFiles {
        let mut several = SeveralFiles::default();
        let Some(Target::Paths(paths)) = &dialog.target else { return several };
        for (index, (verb, path)) in paths.iter().enumerate() {
            let files = if index < MAX_INSPECTED { self.files } else { &NoFiles };
            let Place { name, is_outside, facts, .. } = Self { files, ..self }.place(path);
            match verb {
                Verb::Delete => several.deleted.push(name.clone()),
                Verb::Write if facts.exists => several.overwritten.push(name.clone()),
                _ => {}
            }
            if is_outside { &mut several.outside } else { &mut several.all }.push(name);
        }
        several.all.splice(..0, several.outside.clone());
        several
    }

    fn place(self, named: &str) -> Place {
        let mut path = self.locate(named);
        let project = self.project.map(Path::new);
        let inspect = |path: &Path| match path.is_absolute() {
            true => self.files.inspect(path, project),
            false => FileFacts::default(),
        };
        let plain = without_dots(&path);
        let mut facts = inspect(&path);
        // An agent may drop `folder/..` from a path, where the system would need that folder.
        if plain != path && !facts.exists && facts.linked_to.is_none() {
            facts = inspect(&plain);
            path.clone_from(&plain);
        }
        let within = project.and_then(|project| plain.strip_prefix(project).ok());
        let mut name = match within {
            Some(within) if within.as_os_str().is_empty() => ".".to_owned(),
            within => within.unwrap_or(&plain).display().to_string(),
        };
        if let Some(real) = &facts.linked_to {
            name = format!("{name}, which links to {real}");
        }
        let is_outside = self.is_outside(named) || facts.linked_to.is_some();
        Place { path, name, is_outside, facts }
    }

    /// The folder in which a command will run, if that is outside the project.
    pub(crate) fn folder_outside(&self, dialog: &Dialog) -> Option<String> {
        match &dialog.folder {
            _ if !dialog.is_command() => None,
            Some(named) => Some(self.place(named)).filter(|it| it.is_outside).map(|it| it.name),
            None => self.cwd.filter(|cwd| self.is_outside(cwd)).map(Into::into),
        }
    }

    /// False where the project is unknown: paths are then named in full.
    pub(super) fn is_outside(self, path: &str) -> bool {
        self.project.is_some_and(|project| !without_dots(&self.locate(path)).starts_with(project))
    }

    fn locate(self, path: &str) -> PathBuf {
        let is_from_home = path == "~" || path.starts_with("~/");
        Path::new(self.cwd.or(self.project).filter(|_| !is_from_home).unwrap_or("")).join(path)
    }
}

impl Dialog {
    pub(crate) fn all_risks(&self, place: Option<&Place>, hides_code: bool) -> Vec<Risk> {
        let outside = place.is_some_and(|place| place.is_outside).then_some(Risk::OutsideProject);
        let hidden = hides_code.then_some(Risk::HiddenCode);
        let unchecked = matches!(&self.target, Some(Target::Paths(it)) if it.len() > MAX_INSPECTED)
            .then_some(Risk::MayLeaveProject);
        self.risks.iter().copied().chain(outside).chain(unchecked).chain(hidden).collect()
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            Component::ParentDir if plain.has_root() => {}
            other => plain.push(other),
        }
    }
    plain
}
