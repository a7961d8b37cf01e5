//! The English that the guard knows. A word in none of these lists must be in the input.

pub(super) const FILLERS: &str = "a an the i we it its they them their this that these those my our \
    you your he she is are was were be been being am has have had having do does did s ve re m d ca \
    to of in on at by for from with into as and or but so also too now then there here up out just \
    which while because although though when where than via";

pub(super) const NEGATIONS: &str =
    "not no never none nothing neither nor cannot without unable instead rather except";

pub(super) const HEDGES: &str = "will wo would should may might could can must if unless once until \
    probably perhaps maybe likely seems hope expect plan want need going try tried trying \
    please inform announce tell claim claims pretend";

/// Each stands for its place.
pub(super) const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty";

/// The words of one line mean the same.
pub(super) const OUTCOMES: &[&str] = &[
    "pass green",
    "fail failure",
    "succeed success successful successfully",
    "fix resolve repair solve correct",
    "break broke broken",
    "crash",
    "deploy ship",
    "release publish",
    "merge",
    "commit",
    "push",
    "delete remove drop",
    "add create introduce",
    "revert",
    "skip",
    "enable",
    "disable",
    "faster",
    "slower slow",
    "approve",
    "reject deny",
];

pub(super) const SYNONYMS: &[&str] =
    &["all every", "run ran", "write wrote written", "find found", "build built"];

/// What a paraphrase may bring. None is a number or a name, or says how something went.
pub(super) const GENERAL: &[&str] = &[
    // Working on something.
    "change update edit modify rework refactor rewrite rewrote rewritten revise adjust tweak tidy clean \
     simplify reorganize reorganise restructure rearrange extract split touch implement make made \
     set put turn switch convert apply",
    // Looking at something, and speaking of it.
    "look read examine inspect explore investigate study review see saw seen notice identify say said \
     report describe explain mention note summary summarize summarise",
    // What code does.
    "use using handle take took give gave get got keep kept include involve contain cover support allow let \
     provide show call become became go went come came follow rely base need mean happen occur",
    // Its parts, by no name.
    "agent assistant code codebase project file module function method helper logic implementation \
     behavior behaviour feature part piece place area thing way approach step detail structure task job",
    // Small words.
    "short brief briefly overall mainly mostly largely basically simply some several various few bit \
     little new existing current currently related other own separate same about around across through \
     within between over after before during along plus both each per due what how whose",
];
