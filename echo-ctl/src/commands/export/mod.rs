//! `echo-ctl export`.

/// Send traces to an OpenTelemetry back end
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("this build cannot export")
    }
}
