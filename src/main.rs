fn main() -> std::process::ExitCode {
    shimmer_lang::cli::main()
}
