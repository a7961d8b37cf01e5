//! Measures Echo beside its references and prints a Markdown table. `README.md` gives the method.

mod agent;
mod daemon;
mod journal;
mod machine;
mod options;
mod payload;
mod process;
mod reference;
mod report;
mod rows;
mod samples;
mod sandbox;
mod session;
mod subscriber;
mod wait;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;

use crate::options::Options;
use crate::report::Line;

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if options.needs {
        println!("{}", options.missing().join(" "));
        return Ok(ExitCode::SUCCESS);
    }
    println!("{}\n", machine::describe()?);
    if options.is_trial() {
        println!("A trial run, scaled or unoptimized: these figures prove nothing.\n");
    }

    let mut table = Vec::new();
    let mut status = ExitCode::SUCCESS;
    for row in options.rows() {
        let began = Instant::now();
        match row.measure(&options) {
            Ok(lines) => table.extend(lines),
            Err(error) => {
                table.push(Line::unmeasured(row, format!("**failed**: {error:#}")));
                status = ExitCode::FAILURE;
            }
        }
        eprintln!("{row}: {:.1?}", began.elapsed());
    }
    println!("{}", report::HEADER);
    table.iter().for_each(|line| println!("{line}"));
    Ok(status)
}
