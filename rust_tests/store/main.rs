mod commits;
mod deltas;
mod packs;
mod repository;
#[path = "../seeded.rs"]
mod seeded;
