use echo_common::config::Config;
use echo_proto::{EventType, Home, SessionState};

use super::*;
use crate::model::{Fact, Observation, Origin};

fn observation(fact: Fact) -> Observation {
    let origin = Origin { session_id: "s".into(), at: Time::now(), ..Origin::default() };
    Observation { origin, facts: vec![fact] }
}

#[tokio::test]
async fn a_session_whose_update_panics_is_stored_as_it_was() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, _) =
        Journal::open(&Home::at(dir.path()), Config::default().retention, 0).unwrap();
    let engine = Engine::new(journal, Redactor::OFF, drop).unwrap();
    engine.commit(Input::from(observation(Fact::Prompt(Some("go".into())))).into()).unwrap();
    let head = engine.feed().head();

    let fault = |session: &mut Session, cx: &mut crate::tracker::Context| {
        session.observe(observation(Fact::SessionEnded { reason: "other".into() }), cx);
        panic!("half-way");
    };
    assert!(engine.transact(|transaction| transaction.step("s", fault)).unwrap().is_none());

    assert_eq!(engine.stored_sessions(&["s".into()]).unwrap()[0].state, SessionState::Working);
    let page = engine.feed().page(head, u64::MAX, &Default::default()).await.unwrap();
    assert_eq!(serde_json::from_slice::<Event>(&page.lines).unwrap().kind, EventType::Gap);
}
