//! A launchd agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use nix::unistd::getuid;

use super::{Launch, Manager, run};
use crate::process::poll;
use crate::setup::paths;

const LABEL: &str = "echo-copilot.echod";
const TEMPLATE: &str = include_str!("echo-copilot.echod.plist");
const TEMPLATE_PROGRAM: &str = "/usr/local/bin/echod";

/// A little over the template's `ExitTimeOut`.
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> anyhow::Result<PathBuf> {
        Ok(paths::user_home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")))
    }

    fn render(&self, launch: &Launch) -> String {
        TEMPLATE
            .replace(&self.program(TEMPLATE_PROGRAM), &self.program(launch.program))
            .replace("<!-- environment -->", &launch.variables.join("\n\t\t"))
            .replace("<!-- log -->", &self.variable("StandardErrorPath", launch.log))
    }

    fn program(&self, path: &str) -> String {
        string(path)
    }

    fn variable(&self, name: &str, value: &str) -> String {
        format!("<key>{name}</key>{}", string(value))
    }

    fn variables_in(&self, definition: &str) -> Vec<String> {
        let entries = || {
            let (_, rest) = definition.split_once("<key>EnvironmentVariables</key>")?;
            Some(rest.split_once("<dict>")?.1.split_once("</dict>")?.0.trim().to_owned())
        };
        entries().into_iter().collect()
    }

    fn newer_settings(&self) -> &'static [&'static str] {
        &["--config-error-status", "<key>ProcessType</key>"]
    }

    fn runs_packaged(&self) -> bool {
        false
    }

    fn probe(&self) -> anyhow::Result<()> {
        // `print` would describe the whole domain, at great length.
        launchctl(&["print-disabled", &domain()]).map(drop)
    }

    /// `start` loads the file each time.
    fn reload(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn enable(&self) -> anyhow::Result<()> {
        launchctl(&["enable", &job()]).map(drop)
    }

    /// launchd forgets an agent that is unloaded and has no file.
    fn disable(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Loads it afresh: launchd would keep running the definition that it read first.
    fn start(&self, file: &Path) -> anyhow::Result<()> {
        self.stop()?;
        launchctl(&["bootstrap", &domain(), paths::utf8(file)?]).map(drop)
    }

    /// `bootout` may return, with or without an error, before the job has gone.
    fn stop(&self) -> anyhow::Result<()> {
        let _ = launchctl(&["bootout", &job()]);
        poll(UNLOAD_TIMEOUT, || launchctl(&["print", &job()]).err().map(drop)).with_context(|| {
            format!("launchd keeps echod loaded; try `launchctl bootout {}`", job())
        })
    }

    fn is_enabled(&self) -> bool {
        let listed = launchctl(&["print-disabled", &domain()]).unwrap_or_default();
        !["disabled", "true"].iter().any(|off| listed.contains(&format!("\"{LABEL}\" => {off}")))
    }

    fn is_active(&self) -> bool {
        launchctl(&["print", &job()]).is_ok_and(|job| job.contains("state = running"))
    }

    fn advice(&self) -> &'static str {
        "It runs while you are logged in at the desktop."
    }
}

fn domain() -> String {
    format!("gui/{}", getuid())
}

fn job() -> String {
    format!("{}/{LABEL}", domain())
}

fn launchctl(args: &[&str]) -> anyhow::Result<String> {
    run(Command::new("launchctl").args(args))
}

fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plist_parser_reads_back_awkward_paths() {
        let dir = "/Users/R&D <!-- log --> \"it's\" é";
        let program = format!("{dir}/echod");
        let log = format!("{dir}/echod.log");
        let variables = vec![Launchd.variable("ECHO_HOME", dir), Launchd.variable("PATH", "/bin")];
        let text = Launchd.render(&Launch { program: &program, log: &log, variables });

        let parsed = plist::Value::from_reader_xml(text.as_bytes()).unwrap();
        let agent = parsed.as_dictionary().unwrap();
        let variables = plist::Dictionary::from_iter([("ECHO_HOME", dir), ("PATH", "/bin")]);
        assert_eq!(agent["Label"], LABEL.into());
        let arguments = [&program, "--config-error-status=0"].map(plist::Value::from);
        assert_eq!(agent["ProgramArguments"], arguments.to_vec().into());
        assert_eq!(agent["ProcessType"], "Interactive".into());
        assert_eq!(agent["EnvironmentVariables"], variables.into());
        assert_eq!(agent["StandardErrorPath"], log.into());
        assert!(text.contains(super::super::SIGNATURE));
    }

    #[test]
    fn a_plist_that_is_written_again_keeps_its_variables_and_is_current() {
        let render =
            |variables| Launchd.render(&Launch { program: "/echod", log: "/l", variables });
        let text = render(vec![Launchd.variable("A", "</dict>\n"), Launchd.variable("B", "&")]);
        assert_eq!(render(Launchd.variables_in(&text)), text);
        assert!(Launchd.newer_settings().iter().all(|setting| text.contains(setting)));
    }
}
