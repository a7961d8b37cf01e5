//! What tokens cost, for agents that do not say: `prices.toml`, and the user's `[prices]` over it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use echo_proto::Usage;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const TOKENS_PER_PRICE: f64 = 1e6;
/// Far above any real price, and low enough that no sum overflows.
const MAX_PRICE: f64 = 1e9;

static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("prices.toml")).expect("a test reads the same table")
});

#[derive(Deserialize)]
struct Table {
    as_of: String,
    models: BTreeMap<String, Vec<f64>>,
}

/// The user's own prices, by model.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

/// In dollars per million tokens. What is left out comes from the built-in table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Price {
    input: Option<Dollars>,
    output: Option<Dollars>,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Dollars(f64);

impl Prices {
    /// The date of the built-in table.
    pub fn as_of() -> &'static str {
        &BUILT_IN.as_of
    }

    /// `None` unless every kind of token that was used has a price. `long_writes` is how many of the
    /// cache writes are kept for an hour.
    pub fn estimate(&self, model: &str, usage: Usage, long_writes: u64) -> Option<f64> {
        let name = plain_name(model);
        let named = |wanted: &str| self.0.iter().find(|(it, _)| it.eq_ignore_ascii_case(wanted));
        let own = named(model).or_else(|| named(&name)).map(|(_, it)| *it).unwrap_or_default();
        let built_in = BUILT_IN.models.get(&name.replace('.', "-"));
        let long_writes = long_writes.min(usage.cache_write_tokens);
        let kinds = [
            (usage.input_tokens, own.input),
            (usage.output_tokens, own.output),
            (usage.cache_read_tokens, own.cache_read),
            (usage.cache_write_tokens - long_writes, own.cache_write),
            (long_writes, own.cache_write),
        ];
        let used = kinds.into_iter().enumerate().filter(|(_, (tokens, _))| *tokens > 0);
        used.map(|(kind, (tokens, own))| {
            let price = own.map(|Dollars(price)| price).or_else(|| built_in?.get(kind).copied())?;
            Some(tokens as f64 * price / TOKENS_PER_PRICE)
        })
        .sum()
    }
}

/// A model's name without a provider in front, or a date or a `[1m]` behind. It is never shortened
/// further: a family's next model may cost anything.
pub fn plain_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model);
    let name = name.split(['[', '@']).next().unwrap_or(name);
    let is_date = |end: &str| end.len() == 8 && end.bytes().all(|byte| byte.is_ascii_digit());
    let undated = name.rsplit_once('-').filter(|(_, end)| is_date(end));
    undated.map_or(name, |(name, _)| name).to_ascii_lowercase()
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let price = f64::deserialize(value).ok().filter(|price| (0.0..=MAX_PRICE).contains(price));
        price.map(Self).ok_or_else(|| {
            D::Error::custom("expected a price in dollars per million tokens, such as 3.75")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn usage(counts: [u64; 4]) -> Usage {
        let mut it = Usage::default();
        [it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cache_write_tokens] = counts;
        it
    }

    fn micro_dollars(config: &str, model: &str, counts: [u64; 4]) -> Option<u64> {
        let cost = Config::parse(config).unwrap().prices.estimate(model, usage(counts), 0)?;
        Some((cost * 1e6).round() as u64)
    }

    #[test]
    fn the_table_gives_what_the_real_client_reported() {
        for (model, reported) in [
            ("claude-opus-5-6", 1346),
            ("claude-opus-5-6[1m]", 1346),
            ("anthropic/Claude-Sonnet-5-6", 673),
            ("claude-haiku-5-5", 34),
            ("claude-sonnet-4-20250514", 1014),
        ] {
            assert_eq!(micro_dollars("", model, [100, 42, 30, 20]), Some(reported), "{model}");
        }
        assert!(Prices::as_of().parse::<jiff::civil::Date>().is_ok());
    }

    #[test]
    fn a_version_may_be_spelled_with_a_dot() {
        assert_eq!(micro_dollars("", "claude-sonnet-4.5", [100, 42, 30, 20]), Some(1014));
        assert_eq!(micro_dollars("", "gemini-2.5-pro", [120, 42, 32, 0]), Some(574));
        assert_eq!(micro_dollars("", "gemini-2.5-pro", [0, 0, 0, 1]), None);
    }

    #[test]
    fn a_cache_that_lasts_an_hour_costs_more() {
        let cost =
            Prices::default().estimate("claude-opus-4-6", usage([0, 0, 0, 3_000_000]), 1_000_000);
        assert_eq!(cost, Some(2.0 * 6.25 + 10.0));
    }

    #[test]
    fn a_model_or_a_kind_of_token_with_no_price_has_no_cost() {
        for model in ["claude-opus-5-7", "claude-opus", "", "local"] {
            assert_eq!(micro_dollars("", model, [1, 0, 0, 0]), None, "{model}");
        }
        let config = "[prices.Local]\ninput = 2\noutput = 0.0";
        assert_eq!(micro_dollars(config, "local", [10, 10, 0, 0]), Some(20));
        assert_eq!(micro_dollars(config, "local", [10, 10, 1, 0]), None);
    }

    #[test]
    fn the_users_price_replaces_only_what_it_names() {
        let config = "[prices.\"claude-opus-5-6\"]\noutput = 100";
        assert_eq!(micro_dollars(config, "claude-opus-5-6-20261101", [1, 1, 0, 0]), Some(104));
    }

    #[test]
    fn a_bad_price_is_named() {
        for value in ["-1", "nan", "inf", "\"$3\"", "true"] {
            let mistake = Config::parse(&format!("[prices.m]\noutput = {value}")).unwrap_err();
            assert!(mistake.starts_with("2: prices.m.output: expected a price"), "{mistake}");
        }
    }
}
