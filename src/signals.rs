//! Cleans up before a signal or a panic ends the program.

use std::sync::{Mutex, PoisonError};

type Chore = Box<dyn Fn() + Send>;

static PENDING: Mutex<Option<Chore>> = Mutex::new(None);

/// While it lives, Ctrl-C, a hang-up, a request to stop and a panic run its chore first. There is one at a time.
pub struct OnSignal(());

impl OnSignal {
    pub fn run(chore: impl Fn() + Send + 'static) -> std::io::Result<Self> {
        *PENDING.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(chore));
        #[cfg(unix)]
        watch()?;
        Ok(Self(()))
    }
}

impl Drop for OnSignal {
    fn drop(&mut self) {
        PENDING.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// What a Rust program exits with after a panic.
const PANICKED: i32 = 101;

/// A release build would otherwise abort, and a core dump holds the secrets of the versions that were being read.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // It is locked if the chore itself has panicked.
        if let Ok(pending) = PENDING.try_lock() {
            pending.iter().for_each(|chore| chore());
        }
        report(panic);
        std::process::exit(PANICKED);
    }));
}

/// A handler cannot be taken off again, so its thread stays, and ends the program as the signal would have.
#[cfg(unix)]
fn watch() -> std::io::Result<()> {
    use std::sync::atomic::{AtomicBool, Ordering};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
            pending.iter().for_each(|chore| chore());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
