//! "This" and "here": what the artist has selected and sees, and pointing at something for them.

use std::path::PathBuf;

use image::buffer::ConvertBuffer;
use link::Request;
use model::{Result, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::disk::{self, At};

use super::{
    look::{Looked, Seen},
    subject::Subject,
};
use crate::{
    Call, Done, Reply,
    blender::window::Window,
    registry::Verb,
    reply,
    review::picture::{self, Statistics},
    text::Text,
};

const VIEWPORT_SIDE: u32 = 900;

#[derive(Serialize)]
pub struct Selection(Value);

/// Give what the artist has selected, their mode, the 3D cursor and the frame
#[derive(Deserialize, JsonSchema)]
pub struct ShowSelection {}

impl Verb for ShowSelection {
    type Data = Selection;

    fn run(self, call: &Call) -> Result<Reply<Selection>> {
        match Window::find(call, &call.project()?)? {
            Some(window) => reply(Selection(window.ask(&Request::Selection { source: None })?), ""),
            None => {
                let saved = Subject::of(call, None)?.ask(call, |source| Request::Selection { source: Some(source) })?;
                reply(Selection(saved), "no window has the scene open, so this is the selection that was saved with it")
            }
        }
    }
}

impl Text for Selection {
    fn lines(&self) -> Vec<String> {
        self.0.lines()
    }
}

/// Select objects in the artist's window, to show them what is meant. Only when they ask for it
#[derive(Deserialize, JsonSchema)]
pub struct Point {
    /// Names or patterns
    #[schemars(length(min = 1), extend("terminal" = "operand"))]
    objects: Vec<String>,
    /// Also turn their view to them
    #[serde(default)]
    focus: bool,
}

impl Verb for Point {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = crate::pipeline::transaction::Transaction::open(call, call.project()?, "point")?;
        let window = Window::demand(call, &transaction.project)?;
        crate::pipeline::hand_edits::demand_unpaused(&transaction)?;
        if !crate::blender::window::waiting(&transaction.project).is_empty() {
            crate::pipeline::hand_edits::delivery::sync(&mut transaction, &window)?;
        }
        let selected: Vec<String> = window.ask(&Request::Point { objects: self.objects, frame: self.focus })?;
        reply(Done { summary: format!("Selected {}", wording::list(selected)), commit: None }, "")
    }
}

pub(super) fn viewport(call: &Call, output: Option<PathBuf>, size: Option<u32>) -> Result<Reply<Looked>> {
    let (project, folder) = (call.project()?, tempfile::tempdir().at(&std::env::temp_dir())?);
    let to = folder.path().join("viewport.rgba");
    let (width, height) = Window::demand(call, &project)?.ask(&Request::Viewport { to: to.clone() })?;
    let shown = image::RgbaImage::from_raw(width, height, disk::read(&to)?)
        .ok_or_else(|| model::Refusal::internal("the viewport's pixels are cut short"))?;
    let png = picture::png(&image::DynamicImage::from(image::imageops::flip_vertical(&shown)).into_rgb8().convert())?;
    let (png, path) =
        (picture::fitted(png, size.unwrap_or(VIEWPORT_SIDE))?, output.unwrap_or_else(|| project.own("look.png")));
    let views = vec![Seen { view: "viewport".into(), statistics: Statistics::of(&picture::decode(&png)?) }];
    disk::write(&path, &png).and_then(|()| reply(Looked { path, views, marked: None, png }, ""))
}
