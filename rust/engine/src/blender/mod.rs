//! The Blenders that the engine talks to: one caller at a time, started on demand and kept warm.

pub mod bundle;
pub mod find;
pub mod inputs;
pub mod job;
mod launch;
mod places;
mod pool;
pub mod process;
pub mod sandbox;
pub mod trusted;
pub mod window;
pub mod worker;

use std::{
    fs::File,
    path::Path,
    time::{Duration, Instant},
};

use link::{Address, BlenderKind, Client, Greeting, Request};
use model::{Code, Refusal, Result, Series, advice, step};
use serde::de::DeserializeOwned;
use store::{Project, disk, disk::At};

pub use self::{
    launch::{command, command_as_user, dismiss},
    pool::dismiss_all,
};
use crate::{
    Call,
    blender::{process::kill_group, worker::Worker},
};

/// Blender cannot break off these requests, so it ends itself once it finds that their caller has gone.
const LONG_REQUESTS: [&str; 3] = ["look", "evidence", "python"];
/// How long cancelled code is given to stop by itself, which keeps its variables.
const CANCEL_PATIENCE: Duration = Duration::from_millis(600);

/// One caller's turn with one Blender.
pub struct Blender<'a> {
    call: &'a Call,
    client: Client,
    address: Address,
    pub series: Series,
    _turn: File,
}

pub fn address(project: &Project, kind: BlenderKind) -> Result<Address> {
    Address::of(&project.root, project.file.as_ref(), kind).at(&project.root)
}

/// Stands in for the project of files that belong to none.
pub fn nowhere() -> Project {
    Project::of(std::env::temp_dir().ancestors().last().unwrap_or(Path::new("/")))
}

/// Who is at a kind, if anybody. It answers at once, also in the middle of a render.
pub fn greet(project: &Project, kind: BlenderKind) -> Option<Greeting> {
    Some(Client::connect(&address(project, kind).ok()?)?.greeting.clone())
}

fn demand_build(greeting: &Greeting, kind: BlenderKind) -> Result<()> {
    if greeting.build == link::BUILD {
        return Ok(());
    }
    let message =
        format!("the Blendgate inside Blender is build {}, and this command is build {}", greeting.build, link::BUILD);
    let next = if kind == BlenderKind::Window {
        advice![
            "restart the agent's app; if that is not enough, run ",
            step("setup").operand("host", "blender"),
            " and restart Blender"
        ]
    } else {
        "install Blendgate again with pip".into()
    };
    Err(Refusal::new(Code::BlenderMismatch, message, next))
}

/// Saving in another series would move the file there, or lose some of it.
pub fn demand_series(blender: Series, file: Series) -> Result<()> {
    let next = match blender.cmp(&file) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Greater => {
            advice![
                format!("name a Blender {file} with --blender, or have the user move the file on: "),
                step("upgrade")
            ]
        }
        std::cmp::Ordering::Less => format!("use Blender {file}").into(),
    };
    Err(Refusal::new(
        Code::BlenderMismatch,
        format!("the scene is of Blender {file}, and this is Blender {blender}"),
        next,
    ))
}

impl<'a> Blender<'a> {
    /// `for_code` replaces one that is not confined although it could be.
    pub fn worker(call: &'a Call, project: &Project, file: Option<Series>, for_code: bool) -> Result<Self> {
        let address = address(project, BlenderKind::Background)?;
        let turn = disk::lock(&address.file("turn"), &*call.progress)?;
        let must_be_confined = for_code && sandbox::is_available();
        let fits = |client: &Client| match Worker::known(&address, client.greeting.pid) {
            Some(known) => (known.is_confined() || !must_be_confined) && known.still_fits(project, &address),
            None => !must_be_confined,
        };
        let blender = Self::start(call, project, BlenderKind::Background, file, turn, fits)?;
        if for_code {
            let known = blender.as_worker().filter(|known| known.is_confined() || !must_be_confined);
            let unconfined = || {
                Refusal::new(
                    Code::Busy,
                    "the project's Blender is not confined, and could not be replaced",
                    advice![step("stop"), ", then try again"],
                )
            };
            known.or_else(|| (!must_be_confined).then(Worker::default)).ok_or_else(unconfined)?.runs_code(&address);
        }
        Ok(blender)
    }

    /// In full, such as 4.5.3 LTS.
    pub fn version(&self) -> &str {
        &self.client.greeting.version
    }

    pub fn as_worker(&self) -> Option<Worker> {
        Worker::known(&self.address, self.client.greeting.pid)
    }

    /// Tells it that the scene file, in this version, holds what it does. `is_as_saved` says that it would save the
    /// same. A Blender that does not hear of it loads the file afresh next time.
    pub fn accept(&self, version: String, is_as_saved: bool) {
        self.as_worker().into_iter().for_each(|worker| worker.saved_scene(&self.address, version.clone()));
        _ = self.ask::<()>(&Request::Accept { version, is_as_saved });
    }

    /// For any saved file. It need not be in a project.
    pub fn reader(call: &'a Call, project: Option<&Project>, file: Option<Series>) -> Result<Self> {
        let project = project.cloned().unwrap_or_else(nowhere);
        let turn = disk::lock(&address(&project, BlenderKind::Reader)?.file("turn"), &*call.progress)?;
        Self::start(call, &project, BlenderKind::Reader, file, turn, |_| true)
    }

    fn start(
        call: &'a Call,
        project: &Project,
        kind: BlenderKind,
        file: Option<Series>,
        turn: File,
        fits: impl Fn(&Client) -> bool,
    ) -> Result<Self> {
        let address = self::address(project, kind)?;
        let is_program = |client: &Client, program: &Path| {
            client.greeting.build == link::BUILD && Path::new(&client.greeting.program) == program
        };
        // One that is still at work although it is our turn works for a caller who was killed, and may end at any moment.
        let is_abandoned =
            |client: &Client| client.greeting.busy.as_deref().is_some_and(|work| LONG_REQUESTS.contains(&work));
        let warm = Client::connect(&address).filter(|client| !is_abandoned(client) && fits(client));
        let suits = |client: &Client| {
            let named = find::named(call).unwrap_or_else(|| client.greeting.program.clone().into());
            is_program(client, &named) && file.is_some_and(|file| client.greeting.version.parse() == Ok(file))
        };
        let client = match warm {
            Some(client) if suits(&client) => client,
            warm => {
                let install = find::choose_beside(call, greet(project, BlenderKind::Window), file)?;
                match warm.filter(|client| {
                    is_program(client, &install.program) && client.greeting.version.parse() == Ok(install.series)
                }) {
                    Some(client) => client,
                    None => {
                        dismiss(project, kind)?;
                        pool::make_room(project);
                        launch::launch(call, project, kind, &address, &install)?
                    }
                }
            }
        };
        pool::note_use(project, kind);
        Self::joined(call, client, address, kind, turn)
    }

    fn joined(call: &'a Call, client: Client, address: Address, kind: BlenderKind, turn: File) -> Result<Self> {
        demand_build(&client.greeting, kind)?;
        let series = client.greeting.version.parse().map_err(Refusal::internal)?;
        Ok(Self { call, client, address, series, _turn: turn })
    }

    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.client.ask(request, &*self.call.progress).map_err(|refusal| match refusal.code {
            // Nothing stops a render from within.
            Code::Cancelled | Code::Timeout if refusal.details.is_empty() => {
                self.client.hang_up();
                if request.limit().is_none() || !self.stops_running_code() {
                    kill_group(self.client.greeting.pid, true);
                }
                refusal
            }
            Code::BlenderCrashed => {
                let said = std::fs::read(self.address.file("log")).unwrap_or_default();
                out_of_memory(&String::from_utf8_lossy(&said))
                    .unwrap_or_else(|| refusal.notes(launch::log_tail(&self.address.file("log"))))
            }
            _ => refusal,
        })
    }

    fn stops_running_code(&self) -> bool {
        let start = Instant::now();
        while Client::connect(&self.address).is_some_and(|client| client.greeting.busy.as_deref() == Some("python")) {
            if start.elapsed() > CANCEL_PATIENCE {
                return false;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        true
    }
}

/// Blender's allocator ends it with one of these words when it meets the limit that the add-on has set.
pub fn out_of_memory(said: &str) -> Option<Refusal> {
    let last = &said[said.floor_char_boundary(said.len().saturating_sub(16 << 10))..];
    ["returns null", "bad_alloc", "MemoryError", "Cannot allocate memory", "memory allocation of"]
        .iter()
        .any(|words| last.contains(words))
        .then(|| {
            let message = "Blender ran out of memory: this asks for more than the machine has free";
            Refusal::new(Code::OperationFailed, message, "ask for fewer points, faces, instances or pixels")
        })
}
