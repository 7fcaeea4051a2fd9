fn main() -> std::process::ExitCode {
    stokerd::main().into()
}
