//! The Blenders that the engine talks to: one caller at a time, started on demand and kept warm.

pub mod find;
mod launch;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use link::{Address, Client, Greeting, Request, Station};
use model::{Code, Refusal, Result, Series};
use serde::de::DeserializeOwned;

pub use self::launch::{command, command_as_user, dismiss};
use self::launch::{launch, log_tail};
use crate::{
    Call,
    disk::{self, At},
    process::kill_group,
};

/// One caller's turn with one Blender.
pub struct Blender<'a> {
    call: &'a Call,
    client: Client,
    address: Address,
    pub station: Station,
    pub series: Series,
    _turn: File,
}

/// The reader for files that belong to no project.
fn anywhere() -> io::Result<Address> {
    Address::of(&nowhere(), Station::Reader)
}

pub fn nowhere() -> PathBuf {
    std::env::temp_dir().ancestors().last().unwrap_or(Path::new("/")).into()
}

/// Who is at a station, if anybody. It answers at once, also in the middle of a render.
pub fn greet(folder: &Path, station: Station) -> Option<Greeting> {
    Some(Client::connect(&Address::of(folder, station).ok()?)?.greeting.clone())
}

/// Saving in another series would move the file there, or lose some of it.
pub fn demand_series(blender: Series, file: Series) -> Result<()> {
    let next = match blender.cmp(&file) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Greater => {
            format!("name a Blender {file} with --blender, or have the user move the file on: `blendgate upgrade`")
        }
        std::cmp::Ordering::Less => format!("use Blender {file}"),
    };
    Err(Refusal::new(
        Code::BlenderMismatch,
        format!("the scene is of Blender {file}, and this is Blender {blender}"),
        next,
    ))
}

impl<'a> Blender<'a> {
    /// The artist's window if it has the project's scene, else the background Blender.
    pub fn writer(call: &'a Call, root: &Path, file: Option<Series>) -> Result<Self> {
        let address = Address::of(root, Station::Window).at(root)?;
        let turn = disk::lock(&address.file("turn"), call)?;
        let Some(client) = Client::connect(&address) else {
            return Self::summon(call, root, Station::Background, file, turn);
        };
        dismiss(root, Station::Background)?;
        Self::joined(call, client, address, Station::Window, turn)
    }

    /// For any saved file. `root` is its project, if it has one.
    pub fn reader(call: &'a Call, root: Option<&Path>, file: Option<Series>) -> Result<Self> {
        let folder = root.map_or_else(nowhere, Path::to_owned);
        let turn = disk::lock(&Address::of(&folder, Station::Reader).at(&folder)?.file("turn"), call)?;
        Self::summon(call, &folder, Station::Reader, file, turn)
    }

    fn summon(call: &'a Call, folder: &Path, station: Station, file: Option<Series>, turn: File) -> Result<Self> {
        let address = Address::of(folder, station).at(folder)?;
        let is_program = |client: &Client, program: &Path| {
            client.greeting.build == link::BUILD && Path::new(&client.greeting.program) == program
        };
        let warm = Client::connect(&address);
        let suits = |client: &Client| {
            let named = find::named(call).unwrap_or_else(|| client.greeting.program.clone().into());
            is_program(client, &named) && file.is_some_and(|file| client.greeting.version.parse() == Ok(file))
        };
        let client = match warm {
            Some(client) if suits(&client) => client,
            warm => {
                let install = find::choose(call, file)?;
                match warm.filter(|client| {
                    is_program(client, &install.program) && client.greeting.version.parse() == Ok(install.series)
                }) {
                    Some(client) => client,
                    None => dismiss(folder, station).and_then(|_| launch(call, folder, station, &address, &install))?,
                }
            }
        };
        Self::joined(call, client, address, station, turn)
    }

    fn joined(call: &'a Call, client: Client, address: Address, station: Station, turn: File) -> Result<Self> {
        if client.greeting.build != link::BUILD {
            let message = format!(
                "the Blendgate inside Blender is build {}, and this command is build {}",
                client.greeting.build,
                link::BUILD
            );
            let next = if station == Station::Window {
                "run `blendgate setup blender`, then restart Blender"
            } else {
                "install Blendgate again with pip"
            };
            return Err(Refusal::new(Code::BlenderMismatch, message, next));
        }
        let series = client.greeting.version.parse().map_err(Refusal::internal)?;
        Ok(Self { call, client, address, station, series, _turn: turn })
    }

    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.client.ask(request, &*self.call.progress).map_err(|refusal| match refusal.code {
            // Nothing stops a render from within. The artist's window is never ended: it rolls back instead.
            Code::Cancelled if self.station != Station::Window => {
                kill_group(self.client.greeting.pid, true);
                refusal
            }
            Code::BlenderCrashed => refusal.notes(log_tail(&self.address.file("log"))),
            _ => refusal,
        })
    }
}
