//! `--help` by groups, and the page of the manual that lists every command.

use std::fmt::Write;

use clap::Command;
use engine::registry::{
    Registered, {self},
};
use model::{role::Role, wording};

const PROGRAMS: &str = "Servers and hooks";

/// Each heading with its commands. Those that are no verbs come last.
fn groups(root: &Command) -> Vec<(&'static str, Vec<&Command>)> {
    let group_of = |command: &Command| {
        let is_own = |verb: &Registered| verb.name.split(' ').next() == Some(command.get_name());
        registry::GROUPS.iter().find(|(_, verbs)| verbs.iter().any(is_own)).map_or(PROGRAMS, |(heading, _)| heading)
    };
    let members = |heading| {
        root.get_subcommands()
            .filter(|command| !command.is_hide_set() && command.get_name() != "help" && group_of(command) == heading)
            .collect()
    };
    registry::GROUPS
        .iter()
        .map(|(heading, _)| *heading)
        .chain([PROGRAMS])
        .map(|heading| (heading, members(heading)))
        .collect()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

pub fn with_grouped_help(root: Command) -> Command {
    let mut listed = String::new();
    for (heading, commands) in groups(&root) {
        _ = writeln!(listed, "{heading}:");
        for command in commands {
            let about = about(command);
            _ = writeln!(
                listed,
                "  {:13} {}",
                command.get_name(),
                about.split(['.', ';']).next().filter(|_| about.len() > 94).unwrap_or(&about)
            );
        }
        listed.push('\n');
    }
    root.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listed}Global options:\n{{options}}\n"))
}

fn section(page: &mut String, name: &str, command: &Command) {
    if command.has_subcommands() {
        let inner = command.get_subcommands().filter(|inner| inner.get_name() != "help");
        return inner.for_each(|inner| section(page, &format!("{name} {}", inner.get_name()), inner));
    }
    _ = writeln!(page, "\n### {name}\n\n{}.", about(command));
    if let Some(verb) = registry::named(name) {
        let roles = [Role::Agent, Role::Orchestrator, Role::Worker, Role::Grader]
            .into_iter()
            .filter(|role| verb.is_open_to(*role));
        let tool = registry::all().filter(|other| other.name == name).find_map(|other| other.tool);
        let tool =
            tool.map(|(tool, action)| format!(" MCP: `{}`.", format!("{tool} {action}").trim())).unwrap_or_default();
        _ = writeln!(
            page,
            "Roles: {}.{tool}",
            wording::list([Role::User].into_iter().chain(roles).map(|role| wording::tag(&role)))
        );
    }
    let own = command.get_arguments().filter(|argument| !argument.is_global_set() && argument.get_id() != "help");
    for (argument, number) in own.zip(0..) {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
        let choices =
            (argument.get_action().takes_values() && !choices.is_empty()).then(|| format!(" ({})", choices.join(", ")));
        let help = argument.get_help().map(ToString::to_string).unwrap_or_default() + &choices.unwrap_or_default();
        _ = writeln!(
            page,
            "{}- `{argument}`{}{}",
            if number == 0 { "\n" } else { "" },
            if help.is_empty() { "" } else { ": " },
            help.trim()
        );
    }
}

pub fn reference_page(mut root: Command) -> String {
    root.build();
    let mut page = String::from(
        "# Commands\n\n`make generate` writes this page from the registry of verbs. Every command takes `-C DIR`, `--json`, `--blender PATH`,\n`--role ROLE` and `--yes`.\n",
    );
    for (heading, commands) in groups(&root) {
        _ = writeln!(page, "\n## {heading}");
        commands.into_iter().for_each(|command| section(&mut page, command.get_name(), command));
    }
    page
}
