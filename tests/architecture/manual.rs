//! The pages that lead into the source lead somewhere.

use std::path::Path;

use crate::source::{ROOT, files_in, read};

/// What the page has between backticks.
fn code_spans(page: &str) -> Vec<String> {
    let prose: String = read(page).split("```").step_by(2).collect();
    prose.split('`').skip(1).step_by(2).map(Into::into).collect()
}

#[test]
fn every_source_file_that_they_name_exists() {
    let files =
        ["echod", "echo-ctl", "echo-hook", "common", "proto", "tests"].map(files_in).concat();
    for page in ["docs/architecture.md", "CONTRIBUTING.md"] {
        let paths =
            code_spans(page).into_iter().filter(|it| it.ends_with(".rs") && !it.contains("toy"));
        let paths = Vec::from_iter(paths);
        assert!(!paths.is_empty(), "{page}");
        for path in paths {
            let exists = files.iter().any(|file| Path::new(file).ends_with(&path));
            assert!(exists, "{page} names {path}");
        }
    }
}

#[test]
fn every_function_in_the_table_of_places_is_in_the_file_beside_it() {
    let page = read("docs/architecture.md");
    let table = page.split("## Where to look").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = Vec::from_iter(table.lines().filter(|line| line.contains("](../")));
    assert!(rows.len() >= 3);
    for row in rows {
        let name = row.split('`').nth(1).unwrap();
        let link = row.split("](../").nth(1).unwrap().split(')').next().unwrap();
        let path = Path::new(ROOT).join(link);
        let source = std::fs::read_to_string(path).unwrap_or_default();
        assert!(source.contains(&format!("fn {name}(")), "{link} has no function {name}");
    }
}
