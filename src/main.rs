fn main() -> std::process::ExitCode {
    tfhist::run()
}
