//! The hardware that the figures belong to.

use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result};

use crate::process::{field, kibibytes};

pub(crate) fn describe() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = field(&processors, "model name").unwrap_or(env::consts::ARCH);
    let cores = thread::available_parallelism()?;
    let memory = kibibytes(&fs::read_to_string("/proc/meminfo")?, "MemTotal")? as f64 / 1048576.0;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let load = fs::read_to_string("/proc/loadavg")?;
    let disk = Command::new("df").arg("--output=fstype").arg(env::temp_dir()).output()?.stdout;
    Ok(format!(
        "{model}, {cores} cores, {memory:.1} GiB, Linux {}, {}. Load at the start: {}.",
        kernel.trim(),
        String::from_utf8(disk)?.lines().nth(1).context("df names no file system")?,
        load.split(' ').next().unwrap_or_default(),
    ))
}
