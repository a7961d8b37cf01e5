//! The agents' files that set-up reads, for `crate::fuzz`. It writes under `$HOME`.

use std::os::unix::fs::symlink;
use std::sync::Once;
use std::{env, fs};

use echo_common::hook_line::DEFAULT_AGENT;
use echo_proto::Home;

use super::PromptLayout;
use super::agents::AGENTS;
use super::hooks::{HookLine, HooksFile, Scope, nested};

/// What agents keep in the folder of their hooks, or above it.
const SETTINGS: [&str; 3] = ["config.toml", "settings.json", "extension-enablement.json"];

pub(crate) fn layouts() -> impl Iterator<Item = Option<&'static PromptLayout>> {
    AGENTS.iter().map(|agent| agent.prompt_layout())
}

/// `hooks` stands for each agent's file of hooks, and `settings` for all its other files.
pub(crate) fn files(hooks: &str, settings: &str) {
    static LINKED: Once = Once::new();
    nested::check_round_trip(hooks);
    let (scratch, home) = (env::home_dir().unwrap(), Home::from_env().unwrap());
    fs::write(scratch.join("hooks"), hooks).unwrap();
    fs::write(scratch.join("settings"), settings).unwrap();
    // Its diagnosis runs the client.
    let agents = AGENTS.iter().filter(|agent| agent.name() != DEFAULT_AGENT);
    let agents = agents.map(|&agent| (agent, agent.hooks_path(Scope::User).unwrap().unwrap()));
    LINKED.call_once(|| {
        for (_, path) in agents.clone() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let _ = symlink(scratch.join("hooks"), &path);
            for folder in path.ancestors().skip(1).take_while(|it| *it != scratch) {
                let _ = SETTINGS.map(|name| symlink(scratch.join("settings"), folder.join(name)));
            }
        }
    });
    for (agent, path) in agents {
        let line = HookLine::new(&home, agent.name()).unwrap();
        let _ = agent.diagnose(&HooksFile::new(&home, agent, path), &line);
    }
}
