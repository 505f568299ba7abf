mod input;
mod rules;
mod scope;
#[path = "../seeded.rs"]
mod seeded;
