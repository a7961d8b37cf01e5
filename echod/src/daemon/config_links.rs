//! The way from Echo's folder to the file that holds the configuration. With dotfiles it leads
//! through symbolic links, and a change to any of them changes the configuration.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use echo_proto::Home;

/// Linux gives up here too, so a circle of links is a file that cannot be read.
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct ConfigLinks {
    /// Each link on the way, and then the file or the first name that is missing.
    names: BTreeSet<PathBuf>,
    /// Echo's folder, with no link in its path.
    real_home: PathBuf,
    /// The same folder, as the watch on it spells it.
    home: PathBuf,
}

impl ConfigLinks {
    pub(super) fn of(home: &Home) -> Self {
        let real_home = home.dir().canonicalize().unwrap_or_else(|_| home.dir().into());
        let mut names = BTreeSet::new();
        let mut path = Home::at(&real_home).config();
        for _ in 0..MAX_LINKS {
            let (name, next) = follow_first_link(&path);
            names.insert(name);
            let Some(next) = next else { break };
            path = next;
        }
        Self { names, real_home, home: home.dir().into() }
    }

    /// The folders to watch besides Echo's own.
    pub(super) fn other_folders(&self) -> BTreeSet<&Path> {
        let folders = self.names.iter().filter_map(|name| name.parent());
        folders.filter(|&folder| folder != self.real_home).collect()
    }

    /// Whether `path` is the file, or one of the links.
    pub(super) fn contains(&self, path: &Path) -> bool {
        let in_home = path.strip_prefix(&self.home).map(|rest| self.real_home.join(rest));
        self.names.contains(path) || in_home.is_ok_and(|path| self.names.contains(&path))
    }

    /// Whether `path` is one of those, or a folder that holds one.
    pub(super) fn leads_through(&self, path: &Path) -> bool {
        self.names.iter().any(|name| name.starts_with(path))
    }
}

/// The first link in `path`, and `path` with that resolved. With no link, as far as `path` leads.
fn follow_first_link(path: &Path) -> (PathBuf, Option<PathBuf>) {
    let mut reached = PathBuf::new();
    let mut components = path.components();
    while let Some(component) = components.next() {
        if component == Component::ParentDir {
            reached.pop();
            continue;
        }
        reached.push(component);
        if let Ok(target) = fs::read_link(&reached) {
            let mut next = reached.with_file_name(target);
            next.extend(components);
            return (reached, Some(next));
        }
        if !reached.is_dir() {
            break;
        }
    }
    (reached, None)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// The names on the way, after these links are made in a folder that has `echo` and `dots/v1`.
    fn names_with(links: &[(&str, &str)]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in ["echo", "dots/v1"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        links.iter().for_each(|(link, target)| symlink(target, root.join(link)).unwrap());
        let names = ConfigLinks::of(&Home::at(root.join("echo"))).names.into_iter();
        names.map(|name| name.strip_prefix(&root).unwrap().display().to_string()).collect()
    }

    #[test]
    fn every_link_on_the_way_is_found_and_a_broken_way_ends() {
        let config = "echo/config.toml";
        assert_eq!(names_with(&[]), [config]);
        assert_eq!(
            names_with(&[(config, "../dots/now/echo.toml"), ("dots/now", "v1")]),
            ["dots/now", "dots/v1/echo.toml", config]
        );
        assert_eq!(names_with(&[(config, "../dots/v2/a/b.toml")]), ["dots/v2", config]);
        assert_eq!(names_with(&[(config, "config.toml")]), [config]);
    }
}
