//! Walks a parsed command line to every simple command and redirection in it, substitutions included.

use brush_parser::{
    ParserOptions,
    ast::{
        self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound, IoFileRedirectKind,
        IoFileRedirectTarget, IoRedirect,
    },
    word::{self, WordPiece, WordPieceWithSource},
};

use super::commands::{Judge, UNKNOWN};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 8;

impl Judge<'_> {
    pub fn script(&mut self, line: &str) {
        // The parser recurses, and backtracks, once for each bracket that is open.
        let nesting = line.chars().scan(0usize, |open, c| {
            *open = open.saturating_add_signed(isize::from("({".contains(c)) - isize::from(")}".contains(c)));
            Some(*open)
        });
        if line.len() > MAX_BYTES || self.depth > MAX_DEPTH || nesting.max() > Some(2 * MAX_DEPTH) {
            return self.ask("it is too long, or nested too deeply, to be judged");
        }
        self.depth += 1;
        match brush_parser::Parser::new(line.as_bytes(), &ParserOptions::default()).parse_program() {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
            Err(_) => self.ask("it could not be parsed"),
        }
        self.depth -= 1;
    }

    fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            let rest = chain.additional.iter().map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            [&chain.first]
                .into_iter()
                .chain(rest)
                .flat_map(|pipeline| &pipeline.seq)
                .for_each(|command| self.command(command));
        }
    }

    fn command(&mut self, command: &Command) {
        let redirects = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects)
            | Command::Function(ast::FunctionDefinition { body: ast::FunctionBody(compound, redirects), .. }) => {
                self.compound(compound);
                redirects
            }
            Command::ExtendedTest(test, redirects) => {
                self.word(&test.to_string());
                redirects
            }
        };
        redirects.iter().flat_map(|redirects| &redirects.0).for_each(|redirect| self.redirect(redirect));
    }

    fn compound(&mut self, compound: &Compound) {
        let folder = self.folder.clone();
        let (words, lists): (Vec<_>, Vec<_>) = match compound {
            Compound::BraceGroup(ast::BraceGroupCommand { list, .. })
            | Compound::Subshell(ast::SubshellCommand { list, .. }) => (vec![], vec![list]),
            Compound::ForClause(clause) => (clause.values.iter().flatten().collect(), vec![&clause.body.list]),
            Compound::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                (patterns.chain([&clause.value]).collect(), clause.cases.iter().flat_map(|case| &case.cmd).collect())
            }
            Compound::IfClause(clause) => {
                let others =
                    clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                (vec![], others.chain([&clause.condition, &clause.then]).collect())
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => (vec![], vec![&clause.0, &clause.1.list]),
            _ => return self.ask("it uses arithmetic or a coprocess"),
        };
        words.into_iter().for_each(|word| _ = self.word(&word.value));
        lists.into_iter().for_each(|list| self.list(list));
        if matches!(compound, Compound::Subshell(_)) {
            self.folder = folder;
        }
    }

    fn simple(&mut self, command: &ast::SimpleCommand) {
        let name = command.word_or_name.clone().map(Item::Word);
        let items = command
            .prefix
            .iter()
            .flat_map(|prefix| &prefix.0)
            .chain(&name)
            .chain(command.suffix.iter().flat_map(|suffix| &suffix.0));
        let mut words = Vec::new();
        for item in items {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect),
                Item::Word(word) | Item::AssignmentWord(_, word) => words.push(self.word(&word.value)),
                Item::ProcessSubstitution(_, inner) => {
                    self.list(&inner.list);
                    words.push("/dev/fd/63".into());
                }
            }
        }
        self.run(&words);
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        match redirect {
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(target) | IoFileRedirectTarget::Duplicate(target),
            ) => {
                let target = self.word(&target.value);
                match kind {
                    IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput => self.read(&target),
                    IoFileRedirectKind::DuplicateOutput if target.chars().all(|c| c.is_ascii_digit() || c == '-') => {}
                    _ => self.write(&target),
                }
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, inner)) => self.list(&inner.list),
            IoRedirect::OutputAndError(target, _) => {
                let target = self.word(&target.value);
                self.write(&target);
            }
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                match word::parse_heredoc(&document.doc.value, &ParserOptions::default()) {
                    Ok(pieces) => _ = self.pieces(&pieces, &document.doc.value),
                    Err(_) => self.ask("its here-document could not be parsed"),
                }
            }
            IoRedirect::HereString(_, text) => _ = self.word(&text.value),
            _ => {}
        }
    }

    /// A word with its quotes removed, and with `UNKNOWN` for what only the shell will know.
    fn word(&mut self, raw: &str) -> String {
        word::parse(raw, &ParserOptions::default()).map_or_else(|_| UNKNOWN.into(), |pieces| self.pieces(&pieces, raw))
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], raw: &str) -> String {
        let piece = |piece: &WordPieceWithSource| match &piece.piece {
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => text.clone(),
            WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => text.clone(),
            WordPiece::EscapeSequence(text) => text.trim_start_matches('\\').trim_matches('\n').into(),
            WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                self.pieces(inner, raw)
            }
            WordPiece::CommandSubstitution(inner) | WordPiece::BackquotedCommandSubstitution(inner) => {
                self.script(inner);
                UNKNOWN.into()
            }
            _ => {
                if raw
                    .get(piece.start_index + 1..piece.end_index)
                    .is_none_or(|inner| inner.contains("$(") || inner.contains('`'))
                {
                    self.ask("it runs a command inside an expansion");
                }
                UNKNOWN.into()
            }
        };
        pieces.iter().map(piece).collect()
    }
}
