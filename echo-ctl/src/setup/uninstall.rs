//! Taking Echo off the machine, and nothing else with it.

use std::fs;

use anyhow::ensure;
use echo_proto::Home;

use super::agents::AGENTS;
use super::hooks::{HooksFile, Scope};
use super::paths::{self, shown};
use super::purge::purge;
use super::service::Service;
use super::{commands, lock, say};
use crate::exit::Exit;
use crate::render::note;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Also delete the stored events, the configuration and the backups
    #[arg(long)]
    purge: bool,
    /// Take the hooks out of this settings file only; the rest stays while other files have them
    #[arg(long, value_enum)]
    scope: Option<Scope>,
}

impl Args {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        let existed = home.dir().exists();
        let _lock = existed.then(|| lock::acquire(home)).transpose()?;
        let (files, others) = self.hooks_files(home)?;
        let all_removed = remove_hooks(&files);

        let kept = others.iter().find(|file| file.has_hooks());
        if let Some(kept) = kept {
            say(format_args!("The daemon stays, for the hooks in {}.", shown(kept.path())));
        } else {
            remove_daemon(home)?;
            if self.purge && all_removed {
                purge(home)?;
            } else if self.purge {
                note("nothing was purged: the backups may be needed to mend those settings");
            } else if existed {
                say(format_args!(
                    "Stored events stay in {}; --purge deletes them.",
                    shown(home.dir())
                ));
            }
        }
        ensure!(all_removed, Exit::Failed);
        Ok(())
    }

    /// The files to take the hooks out of, and the others that may have some.
    ///
    /// Detection plays no part: an agent may have been removed since.
    fn hooks_files<'a>(
        &self,
        home: &'a Home,
    ) -> anyhow::Result<(Vec<HooksFile<'a>>, Vec<HooksFile<'a>>)> {
        let mut chosen = Vec::new();
        let mut others = Vec::new();
        for &agent in AGENTS {
            let file = |path| HooksFile::new(home, agent, path);
            others.extend(agent.hooks_path(Scope::User)?.map(file));
            others.extend(HooksFile::recorded(home, agent));
            if let Some(scope) = self.scope {
                chosen.extend(agent.hooks_path(scope)?.map(file));
            }
        }
        if self.scope.is_none() || self.purge {
            chosen.append(&mut others);
        }
        chosen.sort_by(|a, b| a.path().cmp(b.path()));
        chosen.dedup_by(|a, b| a.path() == b.path());
        others.retain(|other| chosen.iter().all(|file| file.path() != other.path()));
        Ok((chosen, others))
    }
}

/// A failure in one file does not stop the others. Returns whether all succeeded.
fn remove_hooks(files: &[HooksFile]) -> bool {
    let mut found_any = false;
    let mut all_removed = true;
    for file in files {
        match file.uninstall() {
            Ok(false) => continue,
            Ok(true) => say(format_args!("Removed the hooks from {}.", shown(file.path()))),
            Err(error) => {
                note(format_args!("{error:#}"));
                all_removed = false;
            }
        }
        found_any = true;
    }
    if !found_any {
        say("There were no hooks to remove.");
    }
    all_removed
}

fn remove_daemon(home: &Home) -> anyhow::Result<()> {
    // Without the copy, any hook line that is still out there does nothing.
    paths::remove_if_present(&home.hook())?;
    let _ = fs::remove_dir(home.hook().with_file_name(""));
    if commands::stop_daemon(home)? {
        say("Stopped echod.");
    }
    // If no daemon ever ran here, a journal.db belongs to some other program.
    if home.lock().exists()
        && let Err(error) = super::alert_jobs::withdraw_alerts(home)
    {
        note(format_args!("cannot withdraw the open alerts: {error:#}"));
    }
    Service::installed(home).map_or(Ok(()), |service| service.uninstall())
}
