//! A copy of Echo with the toy agent in it, added as CONTRIBUTING says.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use walkdir::WalkDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The folder with its three programs.
pub(super) static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("toy-agent");
    let source = work.join("source");
    let _ = fs::remove_dir_all(&source);
    copy(Path::new(ROOT), &source);
    follow_contributing(&source);
    // In the tests' own target folder, this build would replace the programs under test.
    let built = Command::new(env!("CARGO"))
        .args(["build", "--locked", "--offline", "--config", "profile.dev.debug=false"])
        .arg("--target-dir")
        .arg(work.join("target"))
        .current_dir(&source)
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&built.stderr);
    assert!(built.status.success() && !messages.contains("--> "), "{messages}");
    work.join("target/debug")
});

/// Carries out each row of the recipe's table: a folder to copy, and a table to enter it in.
fn follow_contributing(source: &Path) {
    let page = fs::read_to_string(source.join("CONTRIBUTING.md")).unwrap();
    let rows =
        Vec::from_iter(page.lines().filter(|line| line.starts_with("| `tests/fixtures/toy")));
    assert_eq!(rows.len(), 2);
    for row in rows {
        let cells = Vec::from_iter(row.split('`').skip(1).step_by(2));
        let [template, folder, file, declaration, entry, table] = cells[..] else {
            panic!("{row}");
        };
        copy(&source.join(template), &source.join(folder));
        let mut text = fs::read_to_string(source.join(file)).unwrap();
        let table = text.find(&format!("const {table}")).unwrap();
        let first_entry = table + text[table..].find("= &[").unwrap() + "= &[".len();
        text.insert_str(first_entry, &format!("{entry}, "));
        fs::write(source.join(file), format!("{text}{declaration}\n")).unwrap();
    }
}

/// Leaves out hidden files, and Cargo's target folders.
fn copy(from: &Path, to: &Path) {
    let entries = WalkDir::new(from).min_depth(1).into_iter().filter_entry(|entry| {
        !entry.file_name().as_encoded_bytes().starts_with(b".")
            && entry.file_name() != "target"
            && !entry.path().join("CACHEDIR.TAG").exists()
    });
    for file in entries.map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let copy = to.join(file.path().strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file.path(), copy).unwrap();
    }
}
