//! `echod`: merges what agents report into one durable stream of events.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
