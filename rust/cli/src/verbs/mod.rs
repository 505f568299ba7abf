//! The registry's verbs as commands.

mod arguments;
mod help;
mod interview;

use clap::{ArgMatches, Command};
use engine::{
    registry::{
        Form, {self},
    },
    text::Text,
    verbs::seeing::log,
};
pub use help::{reference_page, with_grouped_help};
use model::{Refusal, Result, input, role::Consent};

use crate::console::{
    Console, {self},
};

/// With `words`, only the verbs that one of them names.
pub fn add_to(mut root: Command, words: Option<&[String]>) -> Command {
    let is_named =
        |name: &str| words.is_none_or(|words| name.split(' ').all(|part| words.iter().any(|word| word == part)));
    for verb in registry::all().filter(|verb| verb.form != Form::None && is_named(verb.name)) {
        root = match verb.name.split_once(' ') {
            None => root.subcommand(arguments::command(verb.name, verb)),
            Some((family, name)) => {
                let about =
                    registry::FAMILIES.iter().find(|(known, _)| *known == family).map_or("", |(_, about)| about);
                let new = root
                    .find_subcommand(family)
                    .is_none()
                    .then(|| Command::new(family).about(about).subcommand_required(true));
                root.subcommands(new).mut_subcommand(family, |family| family.subcommand(arguments::command(name, verb)))
            }
        };
    }
    root
}

pub fn run(console: &mut Console, matches: &ArgMatches) -> Result<()> {
    let path: Vec<_> = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand()).collect();
    let name = path.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ");
    let (verb, (_, matches)) =
        registry::named(&name).zip(path.last()).ok_or_else(|| Refusal::internal(format!("{name} is no verb")))?;
    let mut request = arguments::request(console, verb, matches)?;
    if name == "new" && console.terminal.is_attended() && console.call.consent == Consent::None {
        interview::complete(&console.terminal, &mut request);
    }
    if name == "log" && request["follow"] == true {
        let (filter, json) = (input::read(request, "the call")?, console.json);
        let line = |logged: &log::Logged| if json { serde_json::json!(logged).to_string() } else { logged.text() };
        return console.ask(|call| log::follow(call, &filter, |logged| console::print(&line(logged))));
    }
    let reply = console.ask(|call| verb.call(call, request.clone()))?;
    let next = reply.instruction.to_string();
    console::print(&if console.json {
        console::reply_json(&reply.data, &next).to_string()
    } else {
        console::reply_text(reply.data.text(), &next)
    });
    Ok(())
}
