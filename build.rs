//! Links an optimized `echo-hook` statically, on Linux with glibc. The hook starts twice for each tool
//! call, and loading the C library would take a fifth of its time.
//!
//! `-C target-feature=+crt-static` does the same, but Cargo cannot pass it to one program, and
//! `cargo install --git` reads no `.cargo/config.toml`. So the linker is shown a folder that has only
//! the static form of each library that `std` asks for.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIBRARIES: [&str; 6] = ["c", "dl", "m", "pthread", "rt", "util"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let is_native_glibc =
        variable("TARGET").ends_with("-linux-gnu") && variable("TARGET") == variable("HOST");
    // Tests preload libraries into the debug build.
    if !is_native_glibc || variable("PROFILE") != "release" {
        return Ok(());
    }
    let Some(archives) = LIBRARIES.map(archive).into_iter().collect::<Option<Vec<_>>>() else {
        println!(
            "cargo::warning=glibc-static is not installed, so echo-hook will start more slowly"
        );
        return Ok(());
    };
    let folder = variable("OUT_DIR");
    let redirect = |name: &str, inputs: &str| {
        fs::write(Path::new(&folder).join(format!("lib{name}.a")), format!("GROUP({inputs})"))
    };
    for (name, archive) in LIBRARIES.iter().zip(archives) {
        redirect(name, &format!("\"{}\" -lgcc_eh -lgcc", archive.display()))?;
    }
    redirect("gcc_s", "-lgcc_eh")?;
    for argument in [&format!("-L{folder}"), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bin=echo-hook={argument}");
    }
    Ok(())
}

/// Where the static form of a library is. The compiler prints the bare name of one that it lacks.
fn archive(library: &str) -> Option<PathBuf> {
    let asked = Command::new("cc").arg(format!("-print-file-name=lib{library}.a")).output().ok()?;
    let path = PathBuf::from(str::from_utf8(&asked.stdout).ok()?.trim_end());
    path.is_absolute().then_some(path)
}
