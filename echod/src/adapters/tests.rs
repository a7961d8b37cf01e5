//! What holds for every adapter in the table.

use std::collections::HashSet;

use echo_common::hook_line::DEFAULT_AGENT;

use super::*;
use crate::model::LONGEST_WAIT;

#[test]
fn names_are_distinct_and_include_the_hooks_default() {
    let names = HashSet::<_>::from_iter(ADAPTERS.iter().map(|it| it.name().to_lowercase()));
    assert_eq!(names.len(), ADAPTERS.len());
    assert!(names.contains(DEFAULT_AGENT));
}

#[test]
fn no_wait_is_long_enough_to_pass_for_a_clock_set_back() {
    for quirks in ADAPTERS.iter().map(|adapter| adapter.quirks()).chain([&Quirks::DEFAULT]) {
        let waits = [
            quirks.wait_for_start,
            quirks.wait_for_turn_end,
            quirks.wait_for_result,
            quirks.wait_for_request,
            quirks.wait_for_call,
            quirks.wait_for_question,
            quirks.wait_for_decision,
            quirks.status_lag,
            quirks.idle_delay_with_status,
            quirks.idle_delay_with_hooks,
        ];
        assert!(waits.iter().all(|&wait| wait < LONGEST_WAIT), "{quirks:?}");
    }
}
