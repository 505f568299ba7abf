//! Reads Python without running it.

use model::{Code, Refusal, Result};
use ruff_python_ast::Stmt;

pub const MAX_BYTES: usize = 4 << 20;
/// Python's own limit.
const MAX_NESTING: usize = 200;

pub fn check(source: &str) -> Result<()> {
    let open = source.bytes().scan(0usize, |open, byte| {
        *open = open.saturating_add_signed(isize::from(b"([{".contains(&byte)) - isize::from(b")]}".contains(&byte)));
        Some(*open)
    });
    if source.len() > MAX_BYTES || open.max() > Some(MAX_NESTING) {
        return Err(Refusal::invalid(
            format!("the source is over {} MiB, or nests over {MAX_NESTING} brackets", MAX_BYTES >> 20),
            "move its data into a file",
        ));
    }
    ruff_python_parser::parse_module(source).map(drop).map_err(|error| {
        let before = &source.as_bytes()[..error.location.start().to_usize().min(source.len())];
        let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
        Refusal::new(Code::SyntaxError, format!("line {line}: {}", error.error), "correct that line").with("line", line)
    })
}

/// For a dry run, which cannot see what the script would define as it runs.
pub fn demand_entry(source: &str) -> Result<()> {
    let defines = |statement: &Stmt| matches!(statement, Stmt::FunctionDef(function) if &function.name == "run");
    match ruff_python_parser::parse_module(source).is_ok_and(|parsed| parsed.syntax().body.iter().any(defines)) {
        true => Ok(()),
        false => {
            Err(Refusal::new(Code::ExecError, "the script defines no function run(ctx)", "define `def run(ctx):`"))
        }
    }
}
