//! Keys and tokens that their issuers mark with a prefix.

use std::ops::Range;

use super::cursor::{Cursor, is_word_start};
use super::{private_keys, shape};

/// Prefixes, the fewest bytes that follow them, and what those hold besides letters and digits.
const TOKENS: &[(&str, usize, &str)] = &[
    // Model providers
    ("sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- sk- nvapi- tvly- lsv2_ pcsk_", 16, "_-"),
    ("hf_ gsk_ r8_ xai- pplx-", 30, ""),
    // Code hosts, registries and build services
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ sqp_ squ_ sqa_ bkua_ CCIPAT_", 20, "_"),
    ("glpat- glrt- gldt- glptt- glcbt- gloas- glsoat- glagent- GR1348941", 20, "_-."),
    ("pypi-Ag dckr_pat_ dckr_oat_ ATATT ATCTT ATBB", 20, "_-="),
    ("npm_ rubygems_ CLOJARS_ AKCp cmVmdGtu pul-", 30, ""),
    // Clouds and hosting
    ("AKIA ASIA ABIA LTAI", 16, ""),
    ("AIza GOCSPX- 1//0 HRKU- tskey- nfp_ rnd_ sb_secret_ pscale_ dapi", 20, "_-"),
    ("ya29. hvs. hvb. hvr. dp.pt. dp.st. dp.sa. dp.ct. atlasv1.", 20, "_-."),
    ("dop_v1_ doo_v1_ dor_v1_ sbp_ ABSK fm2_ fo1_ ops_eyJ", 32, "_-+/="),
    // Payments and shops
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sq0atp- sq0csp-", 16, "_-"),
    ("shpat_ shpss_ shpca_ shppa_", 32, "_-"),
    // Messages and mail
    ("xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", 10, "_-"),
    ("SG. xkeysib-", 32, "_-."),
    ("key-", 32, ""),
    // Monitoring and other tools
    ("glsa_ glc_ sntrys_ sntryu_ NRAK- NRII- PMAK- figd_ phx_", 24, "_-+/="),
    ("lin_api_ ntn_ secret_ AGE-SECRET-KEY-1", 36, ""),
    // JWTs, a private key in base64, and password hashes
    ("eyJ", 24, "_-."),
    ("LS0tLS1CRUdJTiBSU0EgUFJJVkFU LS0tLS1CRUdJTiBQUklWQVRF", 16, "+/="),
    ("$2a$ $2b$ $2y$ $5$ $6$ $y$ $apr1$", 24, "$./"),
];

/// The same, where the prefix is part of an address and stays.
const ADDRESSES: &[(&str, usize, &str)] = &[
    ("hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", 20, "/"),
    ("discord.com/api/webhooks/ discordapp.com/api/webhooks/", 20, "_-/"),
    ("webhook.office.com/webhookb2/", 20, "_-/@"),
    ("api.telegram.org/bot", 20, "_-:"),
];

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) prefix: &'static str,
    shortest: usize,
    punctuation: &'static str,
    is_address: bool,
}

pub(super) fn all() -> impl Iterator<Item = Token> {
    let rows = TOKENS.iter().map(|row| (row, false)).chain(ADDRESSES.iter().map(|row| (row, true)));
    rows.flat_map(|(&(prefixes, shortest, punctuation), is_address)| {
        prefixes.split(' ').map(move |prefix| Token { prefix, shortest, punctuation, is_address })
    })
}

impl Token {
    /// How much of a token is read to distinguish it from a name.
    const SAMPLE_BYTES: usize = 64;

    pub(super) fn find(self, cursor: &mut Cursor) -> Option<Range<usize>> {
        let start = cursor.position();
        let body_start = start + self.prefix.len();
        if cursor.slice(start..body_start) != self.prefix || !is_word_start(cursor.slice(0..start))
        {
            return None;
        }
        let is_part =
            |byte: u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(&byte);
        let mut reader = *cursor;
        reader.skip(self.prefix.len());
        if !self.is_body(reader.take_at_most(Self::SAMPLE_BYTES, is_part)) {
            return None;
        }
        reader.take_while(is_part);
        *cursor = reader;
        let body = reader.slice(body_start..reader.position()).trim_end_matches('.');
        // Any JSON in base64 begins like a JWT, as an inline source map does.
        let is_token = self.prefix != "eyJ" || body.contains('.');
        is_token
            .then_some(if self.is_address { body_start } else { start }..body_start + body.len())
    }

    /// Rather than the rest of a name such as `sk-learn-compatible-estimators`, or `xxxx…`.
    fn is_body(self, body: &str) -> bool {
        let has_long_run = body.split(['_', '-', '.', '/']).any(|run| run.len() >= 16);
        body.len() >= self.shortest
            && !shape::is_placeholder(body)
            && (has_long_run || shape::is_random(body))
    }
}

/// Where the text ends in what may become a prefix, or else its length.
pub(super) fn settled_length(text: &str) -> usize {
    let prefixes = all().filter(|token| !token.is_address).map(|token| token.prefix);
    let starts = prefixes.chain([private_keys::HEADER]).flat_map(|prefix| {
        let begun = (1..prefix.len()).filter_map(|length| text.strip_suffix(&prefix[..length]));
        begun.filter(move |before| prefix == private_keys::HEADER || is_word_start(before))
    });
    starts.map(str::len).min().unwrap_or(text.len())
}
