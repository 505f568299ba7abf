//! What each simple command is taken to do.

use std::path::PathBuf;

use model::{ProjectPath, advice, project::path::normalised, scope, step};

use super::{Ground, Ruling};

/// Stands for text that is known only when the command runs.
pub const UNKNOWN: &str = "\u{fffd}";

const READ_ONLY: &str = "ls cat head tail wc grep egrep fgrep echo printf pwd true false test [ stat du df diff cmp which type basename dirname \
    realpath readlink cut tr nl tac od sha256sum sha1sum md5sum jq uname whoami id sleep seq ffprobe column comm paste fold rev ps nproc :";
/// These read, unless given one of their flags that writes or runs something.
const MOSTLY_READ_ONLY: [(&str, &[&str]); 6] = [
    ("find", &["-delete", "-exec", "-ok", "-fprint", "-fls"]),
    ("sort", &["-o", "--output", "--compress"]),
    ("rg", &["--pre", "--hostname-bin"]),
    ("tree", &["-o"]),
    ("file", &["-C", "--compile"]),
    ("date", &["-s", "--set"]),
];
const WRAPPERS: &str = "env command builtin exec nohup nice time timeout stdbuf sudo doas setsid xargs xvfb-run ionice";
const SHELLS: &str = "sh bash zsh dash ksh";
const WRITERS: &str = "rm rmdir mv tee touch truncate chmod chown shred unlink mkdir dd patch gzip zstd";
/// These write only their last argument.
const COPIERS: &str = "cp install ln rsync";
const GIT_READS: &str = "status log diff show blame ls-files ls-tree rev-parse rev-list cat-file describe shortlog grep check-ignore fsck version";
const GIT_REWRITES: &str = "reset checkout switch restore revert rebase merge pull cherry-pick stash clean am apply filter-branch filter-repo \
    update-ref update-index read-tree checkout-index symbolic-ref replace prune bisect sparse-checkout";
const FOR_THE_USER: &str = "approve overrule discard register waive upgrade setup serve key";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Short flags may be written together, as in `-uo`.
fn gives(word: &str, flag: &str) -> bool {
    let letters = word.strip_prefix('-').filter(|letters| !letters.starts_with('-'));
    word.starts_with(flag) || (flag.len() == 2 && letters.is_some_and(|letters| letters.contains(&flag[1..])))
}

/// What a shell is given with `-c`. Its own flags end where the name of a script's file stands.
fn inline_script(arguments: &[String]) -> Option<&str> {
    let (mut words, mut is_inline) = (arguments.iter(), false);
    while let Some(word) = words.next() {
        if !word.starts_with(['-', '+']) {
            return is_inline.then_some(word);
        }
        is_inline |= gives(word, "-c");
        if (word.ends_with(['o', 'O']) && !word.starts_with("--")) || word.ends_with("file") {
            words.next();
        }
    }
    None
}

pub struct Judge<'a> {
    pub ground: &'a dyn Ground,
    pub folder: PathBuf,
    pub ruling: Ruling,
    pub writes: bool,
    pub depth: usize,
}

impl Judge<'_> {
    pub fn ask(&mut self, reason: &str) {
        self.ruling = Ruling::Ask(reason.into()).max(self.ruling.clone());
    }

    fn deny(&mut self, reason: impl ToString) {
        self.ruling = Ruling::Deny(reason.to_string()).max(self.ruling.clone());
    }

    fn inside(&self, word: &str) -> Option<ProjectPath> {
        ProjectPath::new(normalised(&self.folder.join(word)).strip_prefix(self.ground.root()).ok()?.to_str()?).ok()
    }

    fn is_scene(&self, word: &str) -> bool {
        let is_meant = |path: &ProjectPath, scene: &ProjectPath| {
            scope::matches(&path.as_str().to_lowercase(), &scene.as_str().to_lowercase())
        };
        self.inside(word).is_some_and(|path| self.ground.scenes().iter().any(|scene| is_meant(&path, scene)))
    }

    pub fn read(&mut self, word: &str) {
        self.inside(word).and_then(|path| self.ground.hides(&path)).into_iter().for_each(|reason| self.deny(reason));
    }

    pub fn write(&mut self, word: &str) {
        if ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&word) {
            return;
        }
        self.writes = true;
        let (target, root) = (normalised(&self.folder.join(word)), self.ground.root());
        match self.inside(word).and_then(|path| self.ground.protects(&path)) {
            Some(reason) => self.deny(reason),
            None if self.is_scene(word) || target.starts_with(root.join(".git")) => {
                self.deny("only Blendgate writes the scene and its history")
            }
            None => self.ask("it writes a file"),
        }
    }

    pub fn run(&mut self, words: &[String]) {
        let assignments = words.iter().take_while(|word| {
            word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        });
        let (assignments, words) = words.split_at(assignments.count());
        for name in assignments.iter().filter_map(|assignment| assignment.split('=').next()) {
            match name {
                "BLENDGATE_HOME" | "BLENDGATE_ROLE" | "BLENDGATE_PACKAGE" | "BLENDGATE_AUTHOR" => {
                    self.deny(format!("setting {name} is the user's business"))
                }
                _ if ["LANG", "TZ", "NO_COLOR"].contains(&name) || name.starts_with("LC_") => {}
                _ => self.ask("it sets a variable that may change what runs"),
            }
        }
        let Some((program, arguments)) = words.split_first() else { return };
        let name = program.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe").to_lowercase();
        let operands: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).map(String::as_str).collect();
        let has = |flags: &[&str]| arguments.iter().any(|word| flags.iter().any(|flag| gives(word, flag)));
        arguments.iter().for_each(|word| self.read(word));
        let is_system = !program.contains('/')
            || ["/bin/", "/usr/bin/"].iter().any(|folder| program.strip_prefix(folder) == Some(&name));
        match name.as_str() {
            "blendgate" => self.blendgate(arguments),
            "git" => self.git(arguments),
            "cd" | "pushd" => self.folder = normalised(&self.folder.join(operands.first().unwrap_or(&UNKNOWN))),
            "export" => self.run(arguments),
            "eval" => self.script(&arguments.join(" ")),
            _ if is_in(WRAPPERS, &name) => self.wrapped(&name, arguments),
            _ if is_in(SHELLS, &name)
                && let Some(script) = inline_script(arguments) =>
            {
                self.script(script)
            }
            _ if name.starts_with("blender")
                || (name.starts_with("python") && arguments.iter().any(|word| word.contains("bpy"))) =>
            {
                let named = self.ground.scenes().iter().any(|scene| {
                    arguments.iter().any(|word| {
                        word.contains(&format!("{}'", scene.file_name()))
                            || word.contains(&format!("{}\"", scene.file_name()))
                    })
                });
                if named || arguments.iter().any(|word| self.is_scene(word)) {
                    self.deny("Blender may not be run on the project's scene; use apply, look, render or exec");
                }
                self.ask("it runs Blender");
            }
            _ if self.ground.trusts(words) => {}
            _ if is_in(COPIERS, &name) => {
                let into = operands.last().copied().unwrap_or_default();
                operands
                    .iter()
                    .for_each(|from| self.write(&format!("{into}/{}", from.rsplit('/').next().unwrap_or_default())));
                self.write(into);
            }
            _ if is_in(WRITERS, &name)
                || (["sed", "perl"].contains(&name.as_str()) && has(&["-i", "--in-place", "-pi"])) =>
            {
                let holds_scene = |word: &str| {
                    self.ground
                        .scenes()
                        .iter()
                        .any(|scene| scene.under(self.ground.root()).starts_with(normalised(&self.folder.join(word))))
                };
                if ["rm", "mv"].contains(&name.as_str())
                    && operands[..operands.len().saturating_sub(usize::from(name == "mv"))]
                        .iter()
                        .any(|word| holds_scene(word))
                {
                    self.deny("that would take the project's scene with it");
                }
                operands
                    .iter()
                    .filter(|word| !word.starts_with("if="))
                    .for_each(|word| self.write(word.trim_start_matches("of=")));
                self.ask("it writes a file");
            }
            "sed"
                if is_system
                    && arguments.len() > 1
                    && arguments[0] == "-n"
                    && arguments[1].trim_end_matches('p').chars().all(|c| c.is_ascii_digit() || ",$".contains(c))
                    && !has(&["-e", "-f"]) => {}
            "uniq" if is_system && operands.len() < 2 => {}
            _ if is_system && is_in(READ_ONLY, &name) => {}
            _ if is_system
                && MOSTLY_READ_ONLY.iter().any(|(known, flags)| {
                    *known == name && !has(flags) && !arguments.iter().any(|word| word.contains(UNKNOWN))
                }) => {}
            _ => {
                // What `find` runs is a command too.
                arguments
                    .iter()
                    .position(|word| word.starts_with("-exec"))
                    .into_iter()
                    .for_each(|at| self.run(&arguments[at + 1..]));
                self.ask("it is not known to be read-only");
            }
        }
    }

    /// The wrapper's own options cannot be told from its command's name, so every reading is judged.
    fn wrapped(&mut self, name: &str, arguments: &[String]) {
        let own =
            |word: &&String| word.starts_with('-') || word.trim_end_matches(['s', 'm', 'h']).parse::<f64>().is_ok();
        let options = arguments.iter().take_while(own).count();
        let takes_values = arguments[..options]
            .iter()
            .any(|option| option.starts_with('-') && !["-i", "-0", "-p", "-n", "-r", "--"].contains(&option.as_str()));
        if takes_values || ["sudo", "doas", "xargs"].contains(&name) || self.depth > 8 {
            self.ask("it runs a command in a way that cannot be seen through");
        }
        self.depth += 1;
        for start in (options..arguments.len())
            .take(if takes_values { 3 } else { 1 })
            .filter(|_| self.depth <= 8)
            .collect::<Vec<_>>()
        {
            if arguments[start].contains(' ') && takes_values {
                self.script(&arguments[start])
            } else {
                self.run(&arguments[start..])
            }
        }
        self.depth -= 1;
    }

    /// The words after the global options, of which `valued` take a value.
    fn after_options<'w>(arguments: &'w [String], valued: &[&str]) -> &'w [String] {
        let mut rest = arguments;
        while let Some(option) = rest.first().filter(|word| word.starts_with('-')) {
            rest = rest.get(1 + usize::from(valued.contains(&option.as_str()))..).unwrap_or_default();
        }
        rest
    }

    fn blendgate(&mut self, arguments: &[String]) {
        let rest = Self::after_options(arguments, &["-C", "--blender", "--role"]);
        let verb = rest.first().map_or("", String::as_str);
        let says_yes = arguments.iter().any(|word| {
            word == "--yes"
                || (word.starts_with('-')
                    && !word.starts_with("--")
                    && word.trim_start_matches('-').starts_with(['y', 'f'])
                    && word.contains('y'))
        });
        if says_yes || is_in(FOR_THE_USER, verb) || (verb == "plan" && rest.iter().any(|word| word == "confirm")) {
            self.deny("that speaks for the user; ask them to run it");
        } else if arguments.iter().any(|word| word.contains(UNKNOWN) || word.starts_with("--blender")) {
            self.ask("not all of its arguments can be known");
        }
        let reads_only = verb == "file" && rest.get(1).is_some_and(|action| is_in("layout list read", action));
        self.writes |= is_in("apply file intake revert export", verb) && !reads_only
            || arguments.iter().any(|word| word == "--apply");
    }

    fn git(&mut self, arguments: &[String]) {
        let rest = Self::after_options(arguments, &["-C", "-c", "--git-dir", "--work-tree"]);
        let (verb, rest) = rest.split_first().map_or(("version", rest), |(verb, rest)| (verb.as_str(), rest));
        let has = |flags: &[&str]| rest.iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)));
        let is_plain = !arguments.iter().any(|word| {
            word == "-c"
                || word.starts_with("--exec-path")
                || word.starts_with("--config-env")
                || word.contains(UNKNOWN)
        });
        let rewrites = match verb {
            "commit" => has(&["--amend", "--all", "-a"]),
            "push" => has(&["-f", "--force", "+", "--delete", "--mirror", ":"]),
            "branch" | "tag" => has(&["-D", "-d", "-f", "-M", "--force", "--delete"]),
            "reflog" => has(&["expire", "delete"]),
            "stash" => !has(&["list", "show"]),
            _ => is_in(GIT_REWRITES, verb),
        };
        match verb {
            _ if rewrites => {
                self.deny(advice!["that alters the project's files or history; ", step("revert"), " undoes an edit"])
            }
            "add" | "rm" | "mv" | "commit" => {
                rest.iter().filter(|word| !word.starts_with('-')).for_each(|word| self.write(word));
                self.ask("it changes the repository");
            }
            "branch" | "tag" | "remote" | "reflog" | "stash"
                if is_plain
                    && rest.iter().all(|word| is_in("-a -r -v -vv -l --list --show-current list show", word)) => {}
            _ if is_plain
                && is_in(GIT_READS, verb)
                && !has(&["--output", "-O", "--open-files", "--ext-diff", "--lost-found"]) => {}
            _ => self.ask("it is not known to be read-only"),
        }
    }
}
