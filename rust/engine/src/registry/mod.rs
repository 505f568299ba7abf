//! Every verb, once. An entry gives the command, the MCP action, who may call it, and its part of the manual.

mod hints;
mod listing;

use model::{
    file::Action,
    input,
    role::Act::{Direct, Edit, Grade, Observe, Spend},
};

use self::listing::{custom, verb};
pub use self::{
    hints::{Hints, for_agents},
    listing::{Answer, Form, Registered, Verb},
};
use crate::verbs::{editing, files, history, jobs, machine, plans, project, review, seeing};

/// One variant of `model::file::Action`.
macro_rules! file_action {
    ($name:literal $action:literal) => {
        custom(
            $name,
            &[Direct],
            || files::file::schema_of($action),
            |call, mut request| {
                request["action"] = $action.into();
                input::read::<Action>(request, "the call")?.run(call).map(Answer::wrap)
            },
        )
        .tool("file", $action)
    };
}

macro_rules! plan_action {
    ($action:literal $act:ident) => {
        custom(
            concat!("plan ", $action),
            &[$act],
            || plans::plan::schema($action),
            |call, request| plans::plan::plan(call, $action, request, true).map(Answer::wrap),
        )
        .form(Form::Payload)
        .tool("plan", $action)
    };
}

/// Under the headings of `--help`.
#[rustfmt::skip]
pub static GROUPS: &[(&str, &[Registered])] = &[
    ("Everyday", &[
        verb::<project::init::Init>("init", &[Direct]).tool("project", "init"),
        verb::<machine::setup::Setup>("setup", &[Direct]),
        verb::<seeing::status::ShowStatus>("status", &[Observe]).tool("status", ""),
        verb::<editing::python::Python>("python", &[Edit, Spend]).tool("python", ""),
        verb::<editing::apply::Apply>("apply", &[Edit, Spend]).tool("apply", ""),
        verb::<seeing::look::Look>("look", &[Observe]).tool("look", ""),
        verb::<seeing::log::ShowLog>("log", &[Observe]).tool("inspect", "log").for_agents(r#"{"limit": 15}"#),
        verb::<history::undo::Undo>("undo", &[Direct]).tool("change", "undo"),
        verb::<history::revert::Revert>("revert", &[Direct]).tool("change", "revert"),
        verb::<history::merge::MergeFiles>("merge", &[Direct]).tool("change", "merge"),
    ]),
    ("Seeing", &[
        verb::<seeing::facts::ListFacts>("facts", &[Observe]).tool("inspect", "facts").for_agents(r#"{"limit": 60}"#),
        verb::<seeing::describe::Describe>("describe", &[Observe]).tool("inspect", "describe"),
        verb::<seeing::check::Check>("check", &[Observe]).tool("inspect", "check"),
        verb::<seeing::selection::ShowSelection>("selection", &[Observe]).tool("inspect", "selection"),
        verb::<seeing::selection::Point>("point", &[Direct]).tool("change", "point"),
        verb::<seeing::links::ShowLinks>("links", &[Observe]).tool("inspect", "links"),
        verb::<seeing::diff::Compare>("diff", &[Observe]).tool("inspect", "diff"),
        verb::<machine::capabilities::ListCapabilities>("capabilities", &[Observe]).tool("capabilities", ""),
    ]),
    ("Scope and edits by hand", &[
        verb::<editing::protect::Protect>("protect", &[Direct]).tool("change", "protect"),
        verb::<editing::protect::Unprotect>("unprotect", &[Direct]).tool("change", "unprotect"),
        verb::<editing::change::Begin>("begin", &[Direct]).form(Form::Payload).tool("change", "begin"),
        verb::<editing::change::Extend>("extend", &[Direct]).tool("change", "extend"),
        verb::<editing::apply::IssueTicket>("ticket", &[Direct]).tool("change", "ticket"),
        verb::<editing::change::CommitChange>("commit", &[Direct]).tool("change", "commit"),
        verb::<editing::change::Abandon>("abandon", &[Direct]).tool("change", "abandon"),
        verb::<editing::hand_edits::Adopt>("adopt", &[Direct]).tool("change", "adopt"),
        verb::<editing::hand_edits::Discard>("discard", &[Direct]).tool("change", "discard"),
        verb::<editing::sync::SyncWindow>("sync", &[Direct]),
        verb::<editing::apply::FetchReceipt>("receipt", &[Observe, Spend]).form(Form::None),
    ]),
    ("Files, renders and scripts", &[
        verb::<jobs::render::Render>("render", &[Direct]).tool("run", "render"),
        verb::<files::export::ExportScene>("export", &[Direct]).tool("file", "export"),
                verb::<jobs::bake::Bake>("bake", &[Edit]),
        verb::<jobs::trust::Trust>("trust", &[Direct]),
        verb::<files::pack::Pack>("pack", &[Direct]).tool("file", "pack"),
        verb::<files::intake::Intake>("intake", &[Direct]).tool("file", "intake"),
        verb::<files::download::Download>("download", &[Direct]).tool("file", "download"),
        verb::<files::assets::CheckAssets>("assets", &[Direct]).tool("file", "assets"),
        verb::<jobs::exec::Exec>("exec", &[Direct, Edit]).tool("run", "exec"),
        verb::<files::listing::ReadFile>("file read", &[Observe]).tool("file", "read"),
        verb::<files::listing::ListFiles>("file list", &[Observe]).tool("file", "list"),
        verb::<files::listing::CountFiles>("file layout", &[Observe]).tool("file", "layout"),
        verb::<files::file::WriteFile>("file write", &[Direct]).tool("file", "write"),
        verb::<files::scenes::AddFiles>("file add", &[Direct]).tool("file", "add"),
        verb::<files::scenes::NewFile>("file new", &[Direct]).tool("file", "new"),
        verb::<files::scenes::Gather>("file gather", &[Direct]).tool("file", "gather"),
        file_action!("file edit" "edit"),
        file_action!("file delete" "delete"),
        file_action!("file move" "move"),
        file_action!("file copy" "copy"),
        file_action!("file insert-lines" "insert_lines"),
        file_action!("file delete-lines" "delete_lines"),
        file_action!("file replace-lines" "replace_lines"),
        file_action!("file make-directory" "make_directory"),
        file_action!("file remove-directory" "remove_directory"),
        file_action!("file set-executable" "set_executable"),
        verb::<Action>("file run", &[Direct]).form(Form::Payload),
    ]),
    ("Review", &[
        verb::<project::init::New>("new", &[Direct]).tool("project", "new"),
        verb::<project::register::Register>("register", &[Direct]).tool("project", "register"),
        verb::<project::register::Waive>("waive", &[Direct]),
        verb::<review::seal::Finalize>("finalize", &[Direct]).tool("review", "finalize"),
        verb::<review::seal::Seal>("seal", &[Direct]).tool("review", "seal"),
        verb::<review::grade::Grade>("grade", &[Direct, Grade]),
        verb::<review::grade::StartGraders>("grade", &[Direct]).form(Form::None).tool("review", "grade"),
        verb::<review::grade::Assess>("grade", &[Direct]).form(Form::None).tool("review", "assess"),
        verb::<review::grade::Assess>("grade", &[Grade]).form(Form::None).tool("grade", ""),
        verb::<review::grade::ShowEvidence>("evidence", &[Observe]).form(Form::None).tool("review", "evidence"),
        verb::<review::verdict::Decide>("review", &[Direct]).tool("review", "review"),
        verb::<review::verdict::Approve>("approve", &[Direct]).tool("review", "approve"),
        verb::<review::verdict::Overrule>("overrule", &[Direct]).tool("review", "overrule"),
        verb::<review::finish::Checkpoint>("checkpoint", &[Direct]).tool("project", "checkpoint"),
        verb::<review::finish::Complete>("complete", &[Direct]).tool("project", "complete"),
        verb::<review::report::WriteReport>("report", &[Observe]).tool("project", "report"),
        verb::<review::verify::Verify>("verify", &[Observe]).tool("project", "verify"),
    ]),
    ("Plans", &[
        plan_action!("start" Direct), plan_action!("resume" Observe), plan_action!("add" Direct),
        plan_action!("unit" Direct), plan_action!("step" Direct), plan_action!("submit" Direct),
        plan_action!("verify" Direct), plan_action!("replan" Direct), plan_action!("amend" Direct),
        plan_action!("status" Observe), plan_action!("confirm" Direct), plan_action!("finalize" Direct),
        plan_action!("abandon" Direct),
        verb::<plans::access::NewKey>("key", &[Direct]),
    ]),
    ("This machine", &[
        verb::<machine::doctor::Doctor>("doctor", &[]).tool("project", "doctor"),
        verb::<project::upgrade::Upgrade>("upgrade", &[Direct]).tool("project", "upgrade"),
                verb::<machine::projects::ListProjects>("projects", &[Direct]).tool("project", "open"),
        verb::<machine::stop::Stop>("stop", &[Direct]),
    ]),
];

/// The first word of several verbs, with what they have in common.
pub const FAMILIES: [(&str, &str); 2] = [
    ("file", "Write, edit, move or read project files. Each change is validated, then committed or rolled back"),
    ("plan", "Plan a large build once, and do it one checked step at a time"),
];

pub fn all() -> impl Iterator<Item = &'static Registered> + Clone {
    GROUPS.iter().flat_map(|(_, verbs)| *verbs)
}

pub fn named(name: &str) -> Option<&'static Registered> {
    all().find(|verb| verb.name == name)
}
