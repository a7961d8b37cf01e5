fn main() -> std::process::ExitCode {
    echo_daemon::main()
}
