//! Puts the parts together, and starts them afresh if their files are deleted or damaged.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use echo_common::spool::Spool;
use echo_common::{hook_copy, hook_variables};
use echo_proto::Home;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::alerts::EngineForAlerts;
use super::home_watch::HomeWatch;
use super::lock::Lock;
use super::outside::Outside;
use super::reload::ConfigFile;
use crate::adapters::ADAPTERS;
use crate::alerts::Alerts;
use crate::daemon::runtimes::{TaskThread, new_runtime};
use crate::engine::{Content, Engine, Input, Pruner, SessionSources};
use crate::hosts::Hosts;
use crate::intake::Redactor;
use crate::journal::{self, Journal, Loss};
use crate::model::CatchUp;
use crate::server::{Listener, Server};
use crate::sources::{CollectorThread, ConfigDir, Inbox};

/// The first answers wait this long for the backlog, so that after a short absence they are whole.
const CATCH_UP_WAIT: Duration = Duration::from_millis(400);
const SPOOL_SURVEY_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Settings {
    home: Home,
    config: Arc<ConfigFile>,
    config_dirs: Vec<ConfigDir>,
    /// The `echo-hook` that was installed with us.
    hook: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn load(home: Home) -> Result<Self> {
        Ok(Self {
            config: ConfigFile::load(home.config())?.into(),
            config_dirs: ConfigDir::usual(),
            hook: hook_copy::original().ok(),
            home,
        })
    }
}

/// Why one run of the parts ended.
enum Ending {
    Signal,
    /// The lock or the journal is no longer where it was.
    Deleted,
}

/// What one run of the parts hands to the next.
#[derive(Default)]
struct Handover {
    head: u64,
    loss: Option<Loss>,
    had_hook_copy: bool,
}

/// Serves until SIGTERM or SIGINT. Calls `ready` whenever it has begun to.
pub(crate) fn run(settings: &Settings, ready: impl Fn()) -> Result<()> {
    new_runtime()?.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut handover = Handover::default();
        loop {
            let lock = Lock::take(&settings.home)?;
            let stop = async {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            };
            match serve(settings, &lock, &mut handover, &ready, stop).await {
                Ok(Ending::Signal) => return Ok(()),
                Ok(Ending::Deleted) => check_still_wanted(&settings.home)?,
                // A journal that is corrupt as soon as it is made will not get better.
                Err(error) if journal::is_corruption(&error) && handover.loss.is_none() => {
                    tracing::error!("{error:#}");
                    handover.loss = Some(journal::salvage(&settings.home)?);
                }
                Err(error) => return Err(error),
            }
        }
    })
}

fn check_still_wanted(home: &Home) -> Result<()> {
    let dir = home.dir();
    ensure!(dir.parent().is_none_or(Path::is_dir), "the folder that held {dir:?} is gone");
    tracing::warn!("files in {dir:?} were deleted; starting afresh");
    Ok(())
}

async fn serve(
    settings: &Settings,
    lock: &Lock,
    handover: &mut Handover,
    ready: impl Fn(),
    stop: impl Future<Output = ()>,
) -> Result<Ending> {
    let Settings { home, config, config_dirs, .. } = settings;
    let inbox = Arc::new(Inbox::default());
    let engine = open_engine(settings, &inbox, handover)?;
    let mut home_watch = HomeWatch::new(home, &inbox);
    home_watch.restore(&engine);
    refresh_hook_copy(settings, handover);
    publish_hook_variables(home);
    handover.had_hook_copy = home.hook().exists();

    let readers = TaskThread::start("read")?;
    let hosts = Hosts::new(&engine, home);
    let for_alerts = EngineForAlerts::new(&engine, &hosts);
    let (set_alerts, alerts_config) = watch::channel(config.current().alerts.clone());
    let alerts = Alerts::new(for_alerts.clone(), alerts_config, home);
    let (announce, mut caught_up) = watch::channel(CatchUp::default());
    let alerting = alerts.watch(engine.feed(), caught_up.clone());
    let collecting = CollectorThread::start(
        &engine,
        &inbox,
        home,
        config_dirs.clone(),
        readers.handle.clone(),
        announce,
    )?;
    let pruner = Pruner::start(&engine, config.current().retention)?;
    // No hook can be served until it is known which sessions have hooks in the spool.
    let _ = tokio::time::timeout(SPOOL_SURVEY_WAIT, inbox.flush(SessionSources::default())).await;
    let _ = tokio::time::timeout(CATCH_UP_WAIT, caught_up.wait_for(|it| it.is_done)).await;

    let (set_config, whole_config) = watch::channel(config.current());
    let mut outside = Outside::new(&engine, &hosts, home, caught_up.clone());
    outside.configure(&config.current()).await;

    readers.handle.spawn(alerting);
    let server =
        Server::new(&engine, &inbox, Spool::of(home), alerts, &hosts, readers.handle.clone());
    let mut listener = Listener::bind(&home.socket())?;
    tracing::info!("echod {} is listening on {:?}", crate::VERSION, home.socket());
    ready();

    let mut tasks = JoinSet::new();
    let (timers, collector) = (Arc::clone(&engine), Arc::clone(&inbox));
    tasks.spawn(async move { timers.run_timers(caught_up, |it| collector.flush(it)).await });
    tasks.spawn(Arc::clone(&server).recover_decisions());
    tasks.spawn(Arc::clone(config).follow(Arc::clone(&engine), set_alerts, set_config));
    tasks.spawn(outside.follow(whole_config));
    tokio::pin!(stop);
    let ending = loop {
        tokio::select! {
            () = server.accept(&listener, &mut tasks) => {}
            () = &mut stop => break Ok(Ending::Signal),
            () = engine.found_corruption() => break Err(journal::corruption()),
            () = home_watch.changed(&engine) => {
                if !lock.holds() || !engine.has_its_journal() {
                    break Ok(Ending::Deleted);
                }
                home_watch.restore(&engine);
                config.check_soon();
                handover.had_hook_copy = home.hook().exists();
                if !listener.is_reachable() {
                    tracing::warn!("the socket was deleted; listening anew");
                    listener = Listener::bind(&home.socket())?;
                }
            }
        }
    };

    drop(listener);
    tokio::join!(server.finish_decisions(), for_alerts.finish_decisions());
    tasks.shutdown().await;
    drop((collecting, pruner, readers));
    handover.head = engine.feed().head();
    if ending.is_ok() {
        match engine.close() {
            Ok(()) => tracing::info!("closed the journal"),
            Err(error) => tracing::warn!("cannot close the journal cleanly: {error:#}"),
        }
    }
    ending
}

fn open_engine(
    settings: &Settings,
    inbox: &Arc<Inbox>,
    handover: &mut Handover,
) -> Result<Arc<Engine>> {
    let config = settings.config.current();
    let (journal, found) = Journal::open(&settings.home, config.retention, handover.head)?;
    let inbox = Arc::clone(inbox);
    let engine = Engine::new(journal, Redactor::from(&config.redaction), move |session| {
        inbox.follow(session)
    })?;
    engine.set_prices(config.prices.clone());
    // Having set a journal aside explains any shortfall in the new one.
    if let Some(Loss(message)) = handover.loss.take().or(found) {
        engine.commit(Input::from(Content::Lost { message, count: None }).into())?;
    }
    // Their connections went with the last daemon.
    let _ = engine.dismiss_absent_requesters();
    Ok(Arc::new(engine))
}

/// An upgrade leaves the installed copy of the hook behind, and a deleted folder takes it along.
fn refresh_hook_copy(settings: &Settings, handover: &Handover) {
    if let Some(original) = &settings.hook
        && (handover.had_hook_copy || settings.home.hook().exists())
        && let Err(error) = hook_copy::refresh(&settings.home, original)
    {
        tracing::warn!("cannot refresh the hook's copy from {original:?}: {error}");
    }
}

fn publish_hook_variables(home: &Home) {
    let wanted = ADAPTERS.iter().map(|adapter| (adapter.name(), adapter.variables()));
    if let Err(error) = hook_variables::publish(home, wanted) {
        tracing::warn!("cannot list the variables that hooks should forward: {error}");
    }
}
