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
    std::os::windows::process::CommandExt::creation_flags(command, 0x0800_0200);
}
