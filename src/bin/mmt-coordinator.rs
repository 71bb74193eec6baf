fn main() -> std::process::ExitCode {
    mmt_coordinator::main()
}
