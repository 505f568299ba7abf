//! Work side by side, on threads of its own: it may wait for a disk or for Blender, which rayon's threads must not.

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
pub fn let_go(memory: impl Send + 'static) {
    std::thread::spawn(|| drop(memory));
}
