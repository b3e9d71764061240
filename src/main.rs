// The system allocator hands each downloaded version's pages back to the kernel, and then faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tfhist::run()
}
