fn main() -> std::process::ExitCode {
    mmt_worker::main()
}
