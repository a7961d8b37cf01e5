//! The daemon as a user service. What differs between systemd and launchd is a [`Manager`].

mod launchd;
mod systemd;

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use echo_proto::Home;

use super::agents::AGENTS;
use super::files::TemporaryFile;
use super::paths::{self, shown};
use super::{daemon, say};
use crate::process;
use crate::render::note;

/// Both templates say this, which distinguishes our file from one that the user wrote.
const SIGNATURE: &str = "`echo-ctl service install` writes it";

/// Longer than a manager itself waits for the daemon to start.
const MANAGER_TIMEOUT: Duration = Duration::from_secs(100);

/// Everything that a definition records, since a service has none of the shell's environment.
struct Launch<'a> {
    program: &'a str,
    log: &'a str,
    /// Each as [`Manager::variable`] gives it.
    variables: Vec<String>,
}

trait Manager {
    /// Where the definition goes.
    fn file(&self) -> anyhow::Result<PathBuf>;
    fn render(&self, launch: &Launch) -> String;
    /// How a definition names the program.
    fn program(&self, path: &str) -> String;
    /// How a definition sets a variable.
    fn variable(&self, name: &str, value: &str) -> String;
    /// The variables that a definition sets, each as it is spelled there.
    fn variables_in(&self, definition: &str) -> Vec<String>;
    /// What a definition lacks if an earlier release wrote it.
    fn newer_settings(&self) -> &'static [&'static str];
    /// Whether the user has enabled a definition that came with a package.
    fn runs_packaged(&self) -> bool;
    /// Fails if the manager cannot be reached.
    fn probe(&self) -> anyhow::Result<()>;
    /// Makes the next start use the definition as it is now.
    fn reload(&self) -> anyhow::Result<()>;
    /// Makes the manager start it at each login.
    fn enable(&self) -> anyhow::Result<()>;
    /// Undoes `enable`, once the definition has gone.
    fn disable(&self) -> anyhow::Result<()>;
    fn start(&self, file: &Path) -> anyhow::Result<()>;
    fn stop(&self) -> anyhow::Result<()>;
    fn is_enabled(&self) -> bool;
    fn is_active(&self) -> bool;
    /// What the user should know after installing.
    fn advice(&self) -> &'static str;
}

const MANAGER: &dyn Manager =
    if cfg!(target_os = "macos") { &launchd::Launchd } else { &systemd::Systemd };

pub(super) struct Service<'a> {
    home: &'a Home,
    file: PathBuf,
}

/// The service that runs the daemon of `home`, if one is installed and its manager answers.
pub(super) fn reachable(home: &Home) -> Option<Service<'_>> {
    let service = Service::installed(home)?;
    let unreachable = |error: &_| note(format_args!("going around the service, as {error:#}"));
    MANAGER.probe().inspect_err(unreachable).ok().map(|()| service)
}

impl<'a> Service<'a> {
    /// The service, if it is there and runs the daemon of this `home` rather than another's.
    pub(super) fn installed(home: &'a Home) -> Option<Self> {
        let service = Self { home, file: MANAGER.file().ok()? };
        let for_this_home = match service.definition() {
            Some(text) => {
                let setting = MANAGER.variable("ECHO_HOME", home.dir().to_str()?);
                text.contains(SIGNATURE) && text.contains(&setting)
            }
            None => MANAGER.runs_packaged() && paths::is_default(home),
        };
        for_this_home.then_some(service)
    }

    /// A service that can be installed.
    pub(super) fn available(home: &'a Home) -> anyhow::Result<Self> {
        MANAGER.probe().map_err(|error| {
            anyhow!(
                "no service manager is within reach: {error:#}\nInstead, put `echo-ctl start` in \
                 your shell's profile, or have your own supervisor run `echod`."
            )
        })?;
        let service = Self { home, file: MANAGER.file()? };
        ensure!(
            service.definition().is_none_or(|text| text.contains(SIGNATURE)),
            "Echo did not write {}; move it away and try again",
            shown(&service.file)
        );
        Ok(service)
    }

    /// Writes and enables the definition, and leaves the service stopped.
    pub(super) fn install(&self) -> anyhow::Result<()> {
        let is_new = !self.file.exists();
        if let Err(error) = self.write() {
            if is_new {
                // Or `start` would keep trying a service that the manager does not know.
                let _ = fs::remove_file(&self.file);
            }
            return Err(error);
        }
        MANAGER.stop()?;
        say(format_args!("Installed the service in {}.", shown(&self.file)));
        Ok(())
    }

    pub(super) fn uninstall(&self) -> anyhow::Result<()> {
        if MANAGER.probe().is_ok() {
            MANAGER.stop()?;
        } else {
            daemon::terminate(self.home)?;
        }
        paths::remove_if_present(&self.file)?;
        MANAGER.disable()?;
        say("Removed the service.");
        Ok(())
    }

    /// Rewrites a definition that an earlier release wrote, and returns whether it was one.
    ///
    /// The variables stay as they were recorded: this shell's may be meant for one command only.
    pub(super) fn update(&self) -> anyhow::Result<bool> {
        let Some(outdated) = self.outdated_definition() else { return Ok(false) };
        self.write_with(MANAGER.variables_in(&outdated))?;
        // A manager that cannot be reached reads the file when it next starts.
        let _ = MANAGER.reload();
        say(format_args!("Updated the service in {}.", shown(&self.file)));
        Ok(true)
    }

    pub(super) fn start(&self) -> anyhow::Result<()> {
        self.update()?;
        if self.runs_another_program() {
            self.write()?;
            say(format_args!("Pointed {} at this echod.", shown(&self.file)));
        }
        // Stopping ends the manager's retries, so that the next start begins afresh.
        MANAGER.start(&self.file).inspect_err(|_| drop(MANAGER.stop()))
    }

    pub(super) fn stop(&self) -> anyhow::Result<()> {
        MANAGER.stop()
    }

    pub(super) fn advice(&self) -> &'static str {
        MANAGER.advice()
    }

    /// Fails with what keeps the service from doing its job, and the command that fixes it.
    pub(super) fn check(&self) -> Result<(), (String, &'static str)> {
        let reinstall = "run `echo-ctl service install`";
        let from_here = "log in again to get one, or run `echo-ctl service uninstall`";
        MANAGER.probe().map_err(|error| (format!("no service manager: {error:#}"), from_here))?;
        if self.runs_another_program() {
            Err((format!("{} runs another echod than this one", shown(&self.file)), reinstall))
        } else if self.outdated_definition().is_some() {
            Err((format!("an earlier Echo wrote {}", shown(&self.file)), "run `echo-ctl start`"))
        } else if !MANAGER.is_enabled() {
            Err(("the service is disabled".to_owned(), reinstall))
        } else if !MANAGER.is_active() {
            Err(("the service is not running".to_owned(), "run `echo-ctl restart`"))
        } else {
            Ok(())
        }
    }

    /// As after an upgrade that installed Echo in a new place.
    fn runs_another_program(&self) -> bool {
        let ours = paths::echo_program("echod").ok();
        let named = ours.as_deref().and_then(Path::to_str).map(|path| MANAGER.program(path));
        self.definition().zip(named).is_some_and(|(text, named)| !text.contains(&named))
    }

    fn outdated_definition(&self) -> Option<String> {
        let is_current = |text: &str| MANAGER.newer_settings().iter().all(|it| text.contains(it));
        self.definition().filter(|text| !is_current(text))
    }

    fn definition(&self) -> Option<String> {
        fs::read(&self.file).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn write(&self) -> anyhow::Result<()> {
        let mut environment = vec![("ECHO_HOME", paths::utf8(self.home.dir())?.to_owned())];
        for &name in AGENTS.iter().flat_map(|agent| agent.folder_variables()) {
            if let Some(dir) = env::var_os(name).filter(|dir| !dir.is_empty()) {
                environment.push((name, paths::utf8(&path::absolute(dir)?)?.to_owned()));
            }
        }
        // Alerts look for tmux, speech and the user's command there.
        environment.extend(env::var("PATH").map(|path| ("PATH", path)));
        let variables = environment.iter().map(|(name, value)| MANAGER.variable(name, value));
        self.write_with(variables.collect())?;
        MANAGER.reload()?;
        MANAGER.enable()
    }

    fn write_with(&self, variables: Vec<String>) -> anyhow::Result<()> {
        let program = paths::echo_program("echod")?;
        let log = self.home.log();
        let launch = Launch { program: paths::utf8(&program)?, log: paths::utf8(&log)?, variables };
        TemporaryFile::beside(&self.file, MANAGER.render(&launch))
            .and_then(TemporaryFile::commit)
            .with_context(|| format!("cannot write {}", shown(&self.file)))
    }
}

fn run(command: &mut Command) -> anyhow::Result<String> {
    process::run(command, "", MANAGER_TIMEOUT)
}
