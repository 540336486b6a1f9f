fn main() -> std::process::ExitCode {
    fabricheck::main()
}
