fn main() -> std::process::ExitCode {
    echo_ctl::main()
}
