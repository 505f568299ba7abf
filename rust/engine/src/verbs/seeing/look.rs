//! `look`: a quick picture of the saved scene.

use std::path::PathBuf;

use link::{
    Request, Source,
    message::{Marks, Picture},
};
use model::{
    Advice, Effect, Event, Kind, Refusal, Result, Severity, advice, step, wording,
    wording::{list, tag},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Journal, disk, disk::At, journal::Wanted};

use crate::{
    Call, Reply, blender,
    pipeline::{files, transaction::Transaction},
    project::scene::OnDisk,
    registry::Verb,
    reply,
    review::{
        picture,
        picture::{Flag, Statistics},
    },
    text::{Text, indented},
    verbs::seeing::subject::Subject,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Camera,
    Iso,
    Front,
    Back,
    Left,
    Right,
    Top,
}

/// Render a quick preview, or a labelled sheet of views
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Look {
    /// Any .blend; by default the project's scene.
    #[schemars(extend("terminal" = "operand path only"))]
    pub file: Option<PathBuf>,
    /// By default the current one.
    pub scene: Option<String>,
    /// Several make a labelled sheet.
    #[schemars(extend("terminal" = "commas alias:view"))]
    pub views: Vec<View>,
    /// Short for camera, iso, front and top.
    pub sheet: bool,
    /// Names or patterns to frame.
    #[schemars(extend("terminal" = "list alias:object"))]
    pub objects: Vec<String>,
    /// Colours what the last edit changed, and what has a problem.
    pub mark: bool,
    /// Each view's longer side, in pixels.
    #[schemars(range(min = 16, max = 4096))]
    pub size: Option<u32>,
    /// By default the current one.
    pub frame: Option<i32>,
    /// What the artist sees in their window, as it is on their screen.
    pub viewport: bool,
    /// Batches, or {"code": ...}, to show side by side without committing any. An outcome labels each.
    #[schemars(extend("terminal" = "payload objects"))]
    pub variants: Option<serde_json::Value>,
    /// The scene as this entry of the log left it.
    #[schemars(extend("terminal" = "only"))]
    pub entry: Option<u64>,
    /// A PNG to write.
    #[schemars(extend("terminal" = "-o only"))]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Seen {
    pub view: String,
    #[serde(flatten)]
    pub statistics: Statistics,
}

#[derive(Clone, Debug, Serialize)]
pub struct Looked {
    pub path: PathBuf,
    pub views: Vec<Seen>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marked: Option<Marks>,
    #[serde(skip)]
    pub png: Vec<u8>,
}

fn marks(call: &Call, subject: &Subject, scene: Option<String>) -> Result<Marks> {
    let problems = subject.inspect(call, scene, Vec::new())?.problems;
    let mut faulty: Vec<_> = problems
        .into_iter()
        .filter(|problem| problem.counts(Severity::Warning))
        .map(|problem| problem.object)
        .collect();
    faulty.sort();
    faulty.dedup();
    let last_edit = |(project, _): &(_, _)| {
        Journal::open(project)?.newest(project, Wanted::Scenes, |entry| !entry.event.changes().is_empty())
    };
    let entry = subject.project.as_ref().map(last_edit).transpose()?.flatten();
    let changes = entry.iter().flat_map(|entry| entry.event.changes()).filter(|found| found.change != Effect::Removed);
    // Data that one object alone uses is spoken of by that object's name.
    let owner = |found: &model::Difference| match found.kind {
        Kind::Object => Some(found.name.clone()),
        _ => found.text.split_once("'s ").map(|(owner, _)| owner.into()),
    };
    Ok(Marks { changed: changes.filter_map(owner).collect(), faulty })
}

impl Verb for Look {
    type Data = Looked;

    fn run(self, call: &Call) -> Result<Reply<Looked>> {
        let Self { file, scene, mut views, sheet, objects, mark, size, frame, viewport, variants, entry, output } =
            self;
        let (file, output) = (file.as_deref(), output.as_deref());
        if output
            .is_some_and(|output| output.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("png")))
        {
            return Err(Refusal::invalid("a look is a PNG", "give an output path that ends in .png"));
        }
        let output = output.map(|output| files::loose_file(call, output)).transpose()?;
        if viewport {
            return super::selection::viewport(call, output, size);
        }
        let subject = entry.map_or_else(|| Subject::of(call, file), |entry| Subject::at_entry(call, entry))?;
        views.extend(if sheet {
            &[View::Camera, View::Iso, View::Front, View::Top][..]
        } else if views.is_empty() {
            &[View::Camera][..]
        } else {
            &[]
        });
        let mut seen = std::collections::BTreeSet::new();
        let views: Vec<_> = views.iter().filter(|view| seen.insert(**view)).map(wording::tag).collect();
        let marked = mark.then(|| marks(call, &subject, scene.clone())).transpose()?;

        let size = size.unwrap_or(if views.len() > 1 || variants.is_some() { 400 } else { 512 });
        let request = |source, label, folder: &std::path::Path| Request::Look {
            source,
            label,
            scene: scene.clone(),
            views: views.clone(),
            objects: objects.clone(),
            marks: marked.clone().unwrap_or_default(),
            size,
            frame,
            folder: folder.into(),
        };
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let (made, source): (Vec<Picture>, Option<Source>) = match variants {
            Some(_) if subject.project.is_none() => {
                return Err(Refusal::invalid(
                    "variants are of a project's scene as it is",
                    "name no other file or entry",
                ));
            }
            Some(variants) => {
                let request = |label, folder: &std::path::Path| request(None, Some(label), folder);
                (super::variants::pictures(call, variants, folder.path(), request)?, None)
            }
            None => {
                let request = |source| request(Some(source), None, folder.path());
                subject.ask_of(&subject.reader(call)?, request).map(|(made, source)| (made, Some(source)))?
            }
        };
        let pictures: Vec<_> = made.iter().map(|made| picture::read(&made.path)).collect::<Result<_>>()?;
        let views: Vec<_> = made
            .into_iter()
            .zip(&pictures)
            .map(|(made, picture)| Seen { view: made.view, statistics: Statistics::of(picture) })
            .collect();

        let png = picture::png(&picture::sheet(&pictures))?;
        let path = match (output, &subject.project) {
            (Some(output), _) => output,
            (None, Some((project, _))) => project.own("look.png"),
            (None, None) => blender::address(&blender::nowhere(), link::BlenderKind::Reader)?.file("png"),
        };
        let mut next = Advice::default();
        if let Some((project, _)) = subject.project {
            let mut transaction = Transaction::open(call, project, "look")?;
            let shown = OnDisk::of(&transaction.project, &transaction.state)
                .ok()
                .filter(|now| Some(&now.source) == source.as_ref() && now.looks_accepted());
            if let Some(shown) = shown.filter(|shown| {
                transaction.state.looked != Some(shown.id.fingerprint) || transaction.state.applies_since_look > 0
            }) {
                transaction.record(Event::Looked { fingerprint: shown.id.fingerprint })?;
                transaction.note()?;
            }
            next = transaction.state.next().instruction;
        }
        disk::write(&path, &png)?;
        let looked = Looked { path, views, marked, png };
        let next = looked.remedy().unwrap_or(next);
        reply(looked, next)
    }
}

impl Text for Looked {
    fn lines(&self) -> Vec<String> {
        let flagged = self.views.iter().filter(|seen| !seen.statistics.flags.is_empty());
        let flags = flagged.map(|seen| format!("{}: {}", seen.view, list(seen.statistics.flags.iter().map(tag))));
        let is_studio = self.marked.is_some()
            || self.views.iter().any(|seen| !["camera", "viewport"].contains(&seen.view.as_str()));
        let flags = flags.chain(is_studio.then(|| {
            "colours are made up to tell objects apart; only the unmarked camera view shows materials".into()
        }));
        let marks = self
            .marked
            .iter()
            .flat_map(|marks| [("changed", &marks.changed), ("faulty", &marks.faulty)])
            .filter(|(_, names)| !names.is_empty());
        [self.path.display().to_string()]
            .into_iter()
            .chain(indented(flags.chain(marks.map(|(kind, names)| format!("{kind}: {}", list(names))))))
            .collect()
    }

    fn pictures(&self) -> Vec<&[u8]> {
        vec![&self.png]
    }
}

impl Looked {
    /// What to do about a camera view that shows nothing.
    pub fn remedy(&self) -> Option<Advice> {
        self.views.iter().filter(|seen| seen.view == "camera").find_map(|seen| match seen.statistics.flags.first()? {
            Flag::Black => Some(advice![
                "the frame is black: add light, or see with ",
                step("check"),
                " whether the camera is inside something"
            ]),
            Flag::WashedOut => Some("the frame is washed out: lower the lights' energy or the exposure".into()),
            Flag::Flat | Flag::Empty => {
                Some("the frame shows next to nothing: aim the camera with the frame_objects operation".into())
            }
        })
    }
}
