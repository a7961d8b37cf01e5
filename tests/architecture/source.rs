//! The product's source, without its tests.

use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use walkdir::WalkDir;

pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const CRATES: [&str; 6] =
    ["proto", "platform", "common", "echo-hook", "echod", "echo-ctl"];

pub(crate) struct SourceFile {
    /// From the root of the repository.
    pub(crate) path: String,
    pub(crate) text: String,
}

pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

pub(crate) fn product_files() -> Vec<SourceFile> {
    let folders = CRATES.map(|name| format!("{name}/src"));
    let entries = folders.iter().chain(&["src".into()]).flat_map(files_in).collect::<Vec<_>>();
    // `examples.rs` is test data for the renderers.
    let is_test = |path: &str| {
        path.contains("/tests/") || path.ends_with("/tests.rs") || path.ends_with("/examples.rs")
    };
    let sources = entries.into_iter().filter(|path| path.ends_with(".rs") && !is_test(path));
    sources.map(|path| SourceFile::new(&path, &read(&path))).collect()
}

pub(crate) fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = WalkDir::new(Path::new(ROOT).join(folder)).sort_by_file_name().into_iter();
    let files = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(ROOT).unwrap().to_str().unwrap().into()).collect()
}

impl SourceFile {
    /// Clippy sees to it that a module of tests comes last.
    pub(crate) fn new(path: &str, text: &str) -> Self {
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        Self { path: path.into(), text: text.into() }
    }

    /// The tokens of the file, and then those within each pair of brackets.
    pub(crate) fn token_lists(&self) -> Vec<Vec<TokenTree>> {
        let mut lists = Vec::new();
        let mut pending = vec![self.text.parse::<TokenStream>().unwrap()];
        while let Some(stream) = pending.pop() {
            let tokens = Vec::from_iter(stream);
            pending.extend(tokens.iter().filter_map(|token| match token {
                TokenTree::Group(group) => Some(group.stream()),
                _ => None,
            }));
            lists.push(tokens);
        }
        lists
    }

    pub(crate) fn string_literals(&self) -> Vec<String> {
        let tokens = self.token_lists().into_iter().flatten();
        let literals = tokens.filter(|token| matches!(token, TokenTree::Literal(_)));
        let unquoted = |text: String| Some(text.strip_prefix('"')?.strip_suffix('"')?.to_owned());
        literals.filter_map(|literal| unquoted(literal.to_string())).collect()
    }
}
