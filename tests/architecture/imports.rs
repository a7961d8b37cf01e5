//! Imports point one way.

use std::collections::BTreeSet;

use proc_macro2::TokenTree;

use crate::source::{CRATES, SourceFile, product_files, read};

/// Each module, with the others that it may use. Those come before it, so there is no circle.
type Layers = &'static [(&'static str, &'static str)];

const DAEMON: Layers = &[
    ("model", ""),
    ("child", ""),
    ("intake", "model"),
    ("adapters", "model"),
    ("tracker", "model"),
    ("journal", "model"),
    ("alerts", "model child journal"),
    ("engine", "model intake adapters tracker journal"),
    ("sources", "model intake adapters journal engine"),
    ("hosts", "model child intake engine"),
    ("reports", "model adapters journal engine"),
    ("server", "model intake adapters journal engine sources hosts alerts reports"),
    ("daemon", "model child intake adapters journal engine sources hosts alerts server"),
    ("fuzz", "model intake adapters tracker engine sources hosts alerts"),
];

const CTL: Layers = &[
    ("render", ""),
    ("decision", ""),
    ("process", ""),
    ("http", ""),
    ("narration", ""),
    ("speech", "process"),
    ("tmux", "process"),
    ("terminals", "process"),
    ("state_file", ""),
    ("supervised", "render"),
    ("exit", "render"),
    ("queries", "render"),
    ("input", "render queries"),
    ("setup", "render process exit"),
    (
        "commands",
        "process http narration speech render decision tmux terminals state_file supervised exit queries input setup",
    ),
    ("cli", "setup commands"),
    ("fuzz", "render narration tmux setup commands cli"),
];

const PACKAGES: Layers = &[
    ("platform", ""),
    ("proto", "platform"),
    ("common", "platform proto"),
    ("echo-hook", "platform proto common"),
    ("echod", "platform proto common"),
    ("echo-ctl", "platform proto common"),
];

/// These modules are handed the clock and do no I/O.
const PURE: [&str; 3] = ["echod/src/model/", "echod/src/adapters/", "echod/src/tracker/"];
const IMPURE_WORDS: [&str; 13] = [
    "fs::",
    "File::",
    "env::",
    "process::",
    "net::",
    "tokio",
    "echo_platform",
    "::now(",
    ".exists(",
    ".is_file(",
    ".is_dir(",
    ".canonicalize(",
    ".metadata(",
];

/// The top-level module that a file is part of, and how deep in the crate the file lies.
fn place(file: &SourceFile) -> (&str, usize) {
    let path = file.path.split_once("/src/").unwrap().1;
    let path = path.trim_end_matches(".rs").trim_end_matches("/mod");
    (path.split('/').next().unwrap(), path.split('/').count())
}

/// The names that a file takes from the root of its crate, by `crate::` or by enough of `super::`.
fn names_from_root(file: &SourceFile) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for tokens in file.token_lists() {
        let mut steps_up = 0;
        for token in tokens {
            let is_at_root = steps_up >= place(file).1;
            match &token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => continue,
                TokenTree::Ident(word) if word == "crate" => steps_up = usize::MAX,
                TokenTree::Ident(word) if word == "super" => steps_up += 1,
                TokenTree::Group(list) if is_at_root => {
                    let paths = list.stream().into_iter().collect::<Vec<_>>();
                    let paths = paths.split(|token| token.to_string() == ",");
                    names.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
                    steps_up = 0;
                }
                _ => {
                    names.extend(is_at_root.then(|| token.to_string()));
                    steps_up = 0;
                }
            }
        }
    }
    names
}

fn wrong_imports(file: &SourceFile, layers: Layers) -> Vec<String> {
    let (module, _) = place(file);
    let Some((_, allowed)) = layers.iter().find(|(name, _)| *name == module) else {
        return vec![format!("{} is in no layer; add its module to the table", file.path)];
    };
    let is_wrong = |name: &String| {
        let is_module = name == "*" || layers.iter().any(|(known, _)| known == name);
        is_module && name != module && !allowed.split(' ').any(|it| it == name)
    };
    let wrong = names_from_root(file).into_iter().filter(is_wrong);
    wrong.map(|name| format!("{} uses {name}", file.path)).collect()
}

#[test]
fn the_tables_allow_no_circle() {
    for layers in [DAEMON, CTL, PACKAGES] {
        for (index, (module, allowed)) in layers.iter().enumerate() {
            let is_earlier = |name| layers[..index].iter().any(|(it, _)| *it == name);
            assert!(allowed.split_whitespace().all(is_earlier), "{module}");
        }
    }
}

#[test]
fn a_module_uses_only_those_below_it() {
    let mut wrong = Vec::new();
    for file in product_files().iter().filter(|file| !file.path.ends_with("/lib.rs")) {
        match file.path.split('/').next().unwrap() {
            "echod" => wrong.extend(wrong_imports(file, DAEMON)),
            "echo-ctl" => wrong.extend(wrong_imports(file, CTL)),
            _ => {}
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_package_depends_only_on_those_below_it() {
    assert_eq!(PACKAGES.len(), CRATES.len());
    for (folder, allowed) in PACKAGES {
        let manifest = read(&format!("{folder}/Cargo.toml"));
        let tables = manifest.split("\n[").filter(|table| !table.starts_with("dev-dependencies"));
        for name in tables.flat_map(str::lines).filter_map(|line| line.strip_prefix("echo-")) {
            let name = name.split(['.', ' ', '=']).next().unwrap();
            assert!(allowed.split(' ').any(|it| it == name), "{folder} depends on echo-{name}");
        }
    }
}

#[test]
fn the_model_the_adapters_and_the_tracker_do_no_io() {
    let mut found = Vec::new();
    for file in product_files().iter().filter(|it| PURE.iter().any(|dir| it.path.starts_with(dir)))
    {
        // A session's own `exists` looks at no disk.
        let text = file.text.replace("session.exists(", "");
        // A diff's time limit makes it longer at worst, and never wrong.
        let is_diff = file.path.ends_with("/request/diff.rs");
        let text = if is_diff { text.replace("Instant::now(", "") } else { text };
        let words = IMPURE_WORDS.iter().filter(|word| text.contains(*word));
        found.extend(words.map(|word| format!("{} has {word}", file.path)));
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_spelled() {
    for (path, text) in [
        ("journal/read.rs", "use crate::tracker::Session;"),
        ("journal/read.rs", "use crate::{model::{a, b}, tracker::Session};"),
        ("journal/mod.rs", "use super::tracker;"),
        ("journal/read.rs", "fn f() { m!(super::super::tracker::g()) }"),
    ] {
        let file = SourceFile::new(&format!("echod/src/{path}"), text);
        assert_eq!(wrong_imports(&file, DAEMON), [format!("{} uses tracker", file.path)]);
    }
}
