//! Timings, and the fair way to take them.

use std::array;
use std::time::Duration;

use anyhow::Result;

use crate::wait::Deadline;

#[derive(Default)]
pub(crate) struct Samples(pub(crate) Vec<Duration>);

impl Samples {
    pub(crate) fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// By nearest rank, so it is always a time that was seen.
    pub(crate) fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.0.len() * percent).div_ceil(100);
        *self.0.clone().select_nth_unstable(rank - 1).1
    }
}

/// Does the thing once, and says how long the part that counts took.
pub(crate) type Contender<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// Each contender's median over `rounds`, after a tenth as many to warm up.
///
/// A round runs each once, in a new order: neither a drift in the machine's speed nor the caches
/// that one of them leaves cold favor another.
pub(crate) fn race<const N: usize>(
    rounds: usize,
    contenders: [Contender; N],
) -> Result<[Duration; N]> {
    let warm_up = rounds.div_ceil(10);
    let deadline = Deadline::long("the rounds to finish");
    let mut samples: [Samples; N] = array::from_fn(|_| Samples::default());
    let mut order: [usize; N] = array::from_fn(|index| index);
    for round in 0..warm_up + rounds {
        deadline.check()?;
        fastrand::shuffle(&mut order);
        for index in order {
            let time = contenders[index]()?;
            samples[index].0.extend((round >= warm_up).then_some(time));
        }
    }
    Ok(samples.map(|samples| samples.median()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let samples = Samples((1..=200).rev().map(Duration::from_secs).collect());
        assert_eq!(samples.median().as_secs(), 100);
        assert_eq!(samples.percentile(99).as_secs(), 198);
    }

    #[test]
    fn a_race_drops_the_warm_up_and_keeps_contenders_apart() {
        let mut times = [1, 5].map(Duration::from_secs).into_iter();
        let mut slowing = || Ok(times.next().unwrap());
        let medians = race(1, [&mut slowing, &mut || Ok(Duration::from_secs(2))]).unwrap();
        assert_eq!(medians.map(|median| median.as_secs()), [5, 2]);
    }
}
