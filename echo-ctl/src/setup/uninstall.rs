//! Taking Echo off the machine, and nothing else with it.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;

use anyhow::ensure;
use echo_common::hook_line::DEFAULT_AGENT;
use echo_common::server_answers::consent_file;
use echo_proto::Home;

use super::agents::{AGENTS, Agent};
use super::choice::{AgentOption, Choice};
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
    #[arg(long, conflicts_with = "agent")]
    purge: bool,
    #[command(flatten)]
    agents: AgentOption,
    /// Take the hooks out of this settings file only; the rest stays while other files have them
    #[arg(long, value_enum)]
    scope: Option<Scope>,
}

impl Args {
    pub(super) fn run(self, home: &Home) -> anyhow::Result<()> {
        let named = self.agents.named();
        let existed = home.dir().exists();
        let _lock = (existed || named.is_some()).then(|| lock::acquire(home)).transpose()?;
        let agents = named.as_deref().unwrap_or(AGENTS);
        let mut removal = Removal::default();
        for &agent in agents {
            if let Err(error) = self.remove_agent(home, agent, &mut removal) {
                removal.fail(&error);
            }
        }
        if !removal.found_any {
            say("There were no hooks to remove.");
        }

        if named.is_some() {
            if self.covers_user_scope() {
                Choice::load(home)?.without(agents).save(home)?;
                say(
                    "The daemon and the other agents stay. `echo-ctl start --agent all` undoes this.",
                );
            }
        } else if let Some(kept) = &removal.kept {
            say(format_args!("The daemon stays, for the hooks in {}.", shown(kept)));
        } else {
            remove_daemon(home)?;
            if self.purge && !removal.failed {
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
        ensure!(!removal.failed, Exit::Failed);
        Ok(())
    }

    fn covers_user_scope(&self) -> bool {
        self.purge || self.scope.is_none_or(|scope| scope == Scope::User)
    }

    /// Detection plays no part: the agent may have been removed since.
    fn remove_agent(
        &self,
        home: &Home,
        agent: &'static dyn Agent,
        removal: &mut Removal,
    ) -> anyhow::Result<()> {
        let mut others = HooksFile::known(home, agent);
        let mut chosen = Vec::new();
        // The default agent's file is reported if it is broken, whether or not it has hooks.
        let scope = self.scope.or((agent.name() == DEFAULT_AGENT).then_some(Scope::User));
        match scope.map_or(Ok(None), |scope| agent.hooks_path(scope)) {
            Ok(Some(path)) => chosen = HooksFile::new(home, agent, path).with_companions(),
            Ok(None) => {}
            Err(error) => removal.fail(&error),
        }
        if self.scope.is_none() || self.purge {
            chosen.append(&mut others);
        }
        // A folder can go only once the files further down in it have.
        chosen.sort_by_key(|file| (Reverse(file.path().iter().count()), file.path().to_owned()));
        chosen.dedup_by(|a, b| a.path() == b.path());
        chosen.iter().for_each(|file| removal.remove(file));

        others.retain(|other| chosen.iter().all(|file| file.path() != other.path()));
        if let Some(kept) = others.iter().find(|file| file.has_hooks()) {
            removal.kept.get_or_insert_with(|| kept.path().to_owned());
        }
        let consent = consent_file(home, agent.name());
        if self.covers_user_scope() && consent.exists() {
            paths::remove_if_present(&consent)?;
        }
        Ok(())
    }
}

/// What has come of taking the hooks out. A failure in one file does not stop the others.
#[derive(Default)]
struct Removal {
    found_any: bool,
    failed: bool,
    /// A file outside the chosen scope that has hooks.
    kept: Option<PathBuf>,
}

impl Removal {
    fn remove(&mut self, file: &HooksFile) {
        match file.uninstall() {
            Ok(None) => {}
            Ok(Some(before)) => {
                self.found_any = true;
                say(format_args!("Removed the hooks from {}.", shown(file.path())));
                file.agent().after_removal(file, &before);
            }
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&mut self, error: &anyhow::Error) {
        note(format_args!("{error:#}"));
        self.found_any = true;
        self.failed = true;
    }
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
