fn main() -> std::process::ExitCode {
    mmtctl::main()
}
