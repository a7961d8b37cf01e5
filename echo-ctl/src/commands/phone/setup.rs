//! `echo-ctl phone setup`.

use std::path::{self, PathBuf};

use anstyle::{Ansi256Color, Color, Style};
use anyhow::{Context, Result, anyhow, ensure};
use echo_common::config::Config;
use echo_common::phone::{Settings, Topic};
use echo_proto::{Client, Home};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde_json::json;

use super::message::{Header, Message, Priority};
use super::ntfy::{Ntfy, PUBLIC_SERVER, StrangersMay};
use super::random_secret;
use crate::queries;
use crate::render::style::{CAUTION, PLAIN, STRONG};
use crate::render::units::duration;
use crate::render::{ColorFlag, Line, Output, prose};
use crate::setup::config_text::with_keys;
use crate::setup::{edit_config, shown};

pub(super) const EXAMPLES: &str = "\
Examples:
  echo-ctl phone setup
  echo-ctl phone setup --answers
  echo-ctl phone setup https://ntfy.example.com --token-file ~/.ntfy-token

Run it again for a new topic. To stop, remove [phone] from config.toml.";

/// White on black, whatever the terminal's theme makes of those two names.
const QR_STYLE: Style =
    Ansi256Color(231).on_default().bg_color(Some(Color::Ansi256(Ansi256Color(16))));

/// Make a secret topic, show how to subscribe to it, and send a test
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The ntfy server [default: the one that is set up, or else https://ntfy.sh]
    url: Option<String>,
    /// Add buttons to approve, deny and answer. Whoever can read the topic can then use them
    #[arg(long)]
    answers: bool,
    /// A file with an access token for the server
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A PEM file with the authority of the server's certificate, if that is not a public one
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    color: ColorFlag,
}

impl Args {
    pub(super) fn run(self, home: &Home) -> Result<()> {
        let old = Config::load(&home.config())?.phone.url;
        let client = Client::new(home.clone());
        // An agent that chose the topic could approve its own requests.
        queries::check_caller(&client)?;
        let topic = self.fresh_topic(old.as_ref())?;
        let is_same_server = old.is_none_or(|old| old.server == topic.server);

        let mut keys = vec![("url", json!(topic.url()))];
        for (key, file) in [("token_file", &self.token_file), ("ca_file", &self.ca_file)] {
            match file {
                Some(file) => keys.push((key, serde_json::to_value(path::absolute(file)?)?)),
                // One server's token is not for another to see.
                None if !is_same_server => keys.push((key, json!(""))),
                None => {}
            }
        }
        keys.extend(self.answers.then_some(("answers", json!(true))));

        let mut tested = None;
        edit_config(home, |old| {
            let new = with_keys(old, "phone", &keys)?;
            let config = Config::parse(&new).map_err(|mistake| anyhow!("line {mistake}"))?;
            let settings = Settings::of(&config, home).context("[phone] has no url")?;
            let strangers = test(&settings).map_err(|why| anyhow!("nothing was saved: {why:#}"))?;
            tested = Some((settings, strangers));
            Ok(new)
        })?;
        let (settings, strangers) = tested.context("nothing was saved")?;
        self.explain(&settings, strangers, home, client.status().is_ok())
    }

    fn fresh_topic(&self, old: Option<&Topic>) -> Result<Topic> {
        let name = format!("echo-{}", random_secret()?);
        let Some(url) = &self.url else {
            let server = old.map_or(PUBLIC_SERVER, |old| &old.server).into();
            return Ok(Topic { server, name });
        };
        let url = url.trim().trim_end_matches('/');
        let topic = Topic::parse(&format!("{url}/{name}")).map_err(|why| {
            match url.contains(['@', '?']) {
                true => anyhow!(why),
                false => anyhow!("that is not a web address; give one such as {PUBLIC_SERVER}"),
            }
        })?;
        ensure!(
            topic.server.matches('/').count() == "://".matches('/').count(),
            "give the server alone, such as {PUBLIC_SERVER}; Echo makes the topic, so that nobody can guess it"
        );
        Ok(topic)
    }

    fn explain(
        &self,
        settings: &Settings,
        strangers: Option<StrangersMay>,
        home: &Home,
        is_running: bool,
    ) -> Result<()> {
        let Settings { topic, after, answers, .. } = settings;
        let output = Output::new(self.color);
        let config = shown(&home.config());
        let code =
            QrCode::new(topic.url()).map_err(|error| anyhow!("cannot make a QR code: {error}"))?;
        let code = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();

        let after = duration(*after);
        let buttons = match (answers, strangers) {
            (false, _) => format!("For buttons to approve and deny, set `answers = true` under [phone] in {config}."),
            (true, Some(StrangersMay::OnlyRead)) => "There will be no buttons until everyone is denied reading the topic, or allowed to write to its twin that ends in -replies.".into(),
            (true, Some(StrangersMay::DoNeither)) => "Buttons carry your access token, unless everyone may write to the topic's twin that ends in -replies. Agents take answers after `echo-ctl start --answers`.".into(),
            (true, _) => "Messages have buttons. Agents take answers after `echo-ctl start --answers`.".into(),
        };
        let clear_text = if topic.server.starts_with("http:") {
            " So can the network: this is not https."
        } else {
            ""
        };
        let start = if is_running { "" } else { " Run `echo-ctl start` to begin." };
        let paragraphs = [
            (
                PLAIN,
                format!(
                    "What leaves this machine, for {}: when a block, an error or a finished turn has waited {after}, \
                 the session's label and the command, diff, plan, question or last message. Secrets of a known shape are redacted.",
                    topic.server
                ),
            ),
            (
                CAUTION,
                format!(
                    "Keep the address secret. Whoever can read the topic, the server's operator included, can read all that, \
                 and can approve if there are buttons.{clear_text}"
                ),
            ),
            (PLAIN, buttons),
            (PLAIN, format!("Saved in {config}.{start}")),
            (
                PLAIN,
                "Scan the code, or subscribe to the address in the ntfy app. A test is waiting."
                    .into(),
            ),
        ];
        let paragraphs = paragraphs
            .map(|(style, text): (Style, String)| prose::wrap(style, &text, output.width()));
        output.print(paragraphs.join(&Line::default()))?;
        // Last, so that it does not scroll away.
        output.print(code.lines().map(|line| Line::new(QR_STYLE, line)))?;
        Ok(output.print([Line::new(STRONG, topic.url())])?)
    }
}

/// Says who could use the buttons' topic, if there is a token to protect.
fn test(settings: &Settings) -> Result<Option<StrangersMay>> {
    send_test(settings)?;
    let ntfy = Ntfy::new(settings)?;
    let has_token_in_buttons = settings.answers && settings.token_file.is_some();
    Ok(has_token_in_buttons.then(|| ntfy.ask_about_strangers()).transpose()?)
}

/// With answers on, it also tries whether the replies can be followed.
pub(crate) fn send_test(settings: &Settings) -> Result<()> {
    let ntfy = Ntfy::new(settings)?;
    let mut message = Message::new("test", Header::new("Echo"), Priority::NORMAL);
    message.add("This is a test. Echo will tell you here when an agent waits.", ntfy.capacity());
    ntfy.publish(&message)?;
    if settings.answers {
        ntfy.check_replies().context("for answers")?;
    }
    Ok(())
}
