//! Work side by side, in threads and processes of its own: it may wait for a disk or for Blender, which rayon's threads must not.

/// A panic goes on in the thread that waited for it.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The second runs on the caller's thread.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|threads| {
        let first = threads.spawn(first);
        let second = second();
        (joined(first), second)
    })
}

/// Giving a large scene's memory back takes a while, and nothing need wait for it.
pub fn drop_in_background(memory: impl Send + 'static) {
    std::thread::spawn(|| drop(memory));
}

/// In a group of its own, Ctrl+C does not reach it, and all that it starts can be ended together.
pub fn detach(command: &mut std::process::Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    #[expect(unsafe_code, reason = "the standard library cannot keep a handle from a child")]
    {
        use std::{
            io,
            os::windows::{io::AsRawHandle, process::CommandExt},
        };

        use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
        const OWN_GROUP_AND_NO_WINDOW: u32 = 0x0800_0200;
        command.creation_flags(OWN_GROUP_AND_NO_WINDOW);
        // A Blender that inherited our pipes would keep their reader waiting for as long as it lives.
        for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
            // SAFETY: this only clears a flag, and fails harmlessly on a handle that is not valid.
            unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
        }
    }
}
