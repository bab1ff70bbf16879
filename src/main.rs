fn main() -> std::process::ExitCode {
    mnemo::cli::main()
}
