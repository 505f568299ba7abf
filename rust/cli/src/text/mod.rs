//! Replies as people read them.

mod catalogue;
mod files;
mod review;

pub use catalogue::catalogue;
use engine::{
    Done, Reply,
    edit::Receipt,
    verbs::{
        apply::Issued,
        diff::Diff,
        init::Started,
        log::{Log, Logged},
        look::Looked,
        observe::Checked,
        outside::Discarded,
        status::Status,
    },
};
use model::{
    Difference, Problem, Severity,
    change::Change,
    diff,
    facts::{Facts, ObjectFacts, SceneFacts},
    round::Tracked,
    wording::{count, list, rounded, tag},
};

pub trait Text {
    fn lines(&self) -> Vec<String>;

    fn text(&self) -> String {
        harmless(&self.lines().join("\n"))
    }
}

/// Names come from files and agents, and must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !['\n', '\t'].contains(&c), " ")
}

pub fn indented(lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

pub fn committed(commit: Option<&str>) -> String {
    commit.map(|commit| format!(" [{}]", &commit[..7.min(commit.len())])).unwrap_or_default()
}

/// Several new objects take one line.
pub fn changes(changes: &[Difference]) -> Vec<String> {
    let is_new_object = |found: &&Difference| (found.kind, found.change) == (model::Kind::Object, model::Effect::Added);
    let new: Vec<_> = changes.iter().filter(is_new_object).map(|found| found.name.as_str()).collect();
    let lines = match new.len() {
        ..=4 => diff::lines(changes),
        _ => {
            let rest = changes
                .iter()
                .filter(|found| !is_new_object(found) && !found.text.is_empty())
                .map(|found| found.text.clone());
            [format!("{} objects added: {}", new.len(), new.join(", "))].into_iter().chain(rest).collect()
        }
    };
    if lines.is_empty() { vec!["no change to the content".into()] } else { lines }
}

pub fn problem(problem: &Problem) -> String {
    let waived = problem.waived.as_ref().map(|reason| format!(" (waived: {reason})")).unwrap_or_default();
    format!("{}[{}]: {}{waived}", tag(&problem.severity), tag(&problem.code), problem.message)
}

/// Notes are many and mostly harmless, so each kind of them takes one line.
pub fn problems(all: &[Problem]) -> Vec<String> {
    let (notes, serious): (Vec<_>, Vec<_>) = all.iter().partition(|problem| problem.severity == Severity::Note);
    let mut kinds = std::collections::BTreeMap::<_, Vec<_>>::new();
    notes.into_iter().for_each(|note| kinds.entry(note.code).or_default().push(note));
    let summed = kinds.into_iter().map(|(code, notes)| match notes.as_slice() {
        [only] => problem(only),
        _ => format!("note[{}]: {}", tag(&code), list(notes.iter().map(|note| &note.object))),
    });
    serious.into_iter().map(problem).chain(summed).collect()
}

pub fn finding(tracked: &Tracked) -> String {
    let requirement = tracked.finding.requirement.as_ref().map(|id| format!(", {id}")).unwrap_or_default();
    format!(
        "{} {} ({}{requirement}): {}",
        tag(&tracked.status),
        tag(&tracked.finding.severity),
        tracked.grader,
        tracked.finding.text
    )
}

impl<T: Text> Text for Reply<T> {
    fn lines(&self) -> Vec<String> {
        self.data
            .lines()
            .into_iter()
            .chain((!self.instruction.is_empty()).then(|| format!("next: {}", self.instruction)))
            .collect()
    }
}

impl Text for Done {
    fn lines(&self) -> Vec<String> {
        vec![format!("{}{}", self.summary, committed(self.commit.as_deref()))]
    }
}

impl Text for Started {
    fn lines(&self) -> Vec<String> {
        vec![format!(
            "Project for {} in {}, on Blender {}{}",
            self.scene,
            self.root.display(),
            self.blender,
            committed(Some(&self.commit))
        )]
    }
}

impl Text for Receipt {
    fn lines(&self) -> Vec<String> {
        let again = if self.replayed { " (done earlier under this key; nothing was done now)" } else { "" };
        let cured = self.problems.cured.iter().filter(|problem| problem.severity > Severity::Note);
        let body = changes(&self.changes)
            .into_iter()
            .chain(problems(&self.problems.caused))
            .chain(cured.map(|problem| format!("cured: {}", problem.message)));
        [format!("{}{}{again}", self.outcome, committed(self.commit.as_deref()))]
            .into_iter()
            .chain(indented(body))
            .collect()
    }
}

impl Text for Issued {
    fn lines(&self) -> Vec<String> {
        vec![format!("ticket {} for change {}, good until {:.0}", self.token, self.change, self.expires)]
    }
}

impl Text for Change {
    fn lines(&self) -> Vec<String> {
        vec![
            format!("change {}: {}", self.number, self.declaration.outcome),
            format!("  scope: {}", self.declaration.scope.spoken()),
        ]
    }
}

impl Text for Discarded {
    fn lines(&self) -> Vec<String> {
        [format!("Discarded; a copy is at {}", self.kept.display())]
            .into_iter()
            .chain(indented(diff::lines(&self.changes)))
            .collect()
    }
}

impl Text for Diff {
    fn lines(&self) -> Vec<String> {
        changes(&self.changes)
    }
}

impl Text for Logged {
    fn lines(&self) -> Vec<String> {
        let commit = self.commit.as_deref().map_or("       ", |commit| &commit[..7]);
        let head =
            format!("{:>4} {commit} {} {}", self.entry.seq, self.entry.time.strftime("%Y-%m-%d %H:%M"), self.summary);
        let mut body = diff::lines(self.entry.event.changes());
        if body.len() > 9 {
            let more = body.split_off(8).len();
            body.push(format!("and {more} more; `blendgate diff {commit}~ {commit}` has them all"));
        }
        [head].into_iter().chain(body.into_iter().map(|line| format!("       {line}"))).collect()
    }
}

impl Text for Log {
    fn lines(&self) -> Vec<String> {
        self.entries.iter().flat_map(Text::lines).collect()
    }
}

fn triple(values: [f64; 3]) -> String {
    format!("({})", values.map(|value| rounded(value).to_string()).join(", "))
}

pub fn object(object: &ObjectFacts) -> String {
    let mut parts = vec![format!("{}: {} at {}", object.name, object.r#type.to_lowercase(), triple(object.location))];
    parts.extend((object.rotation != [0.0; 3]).then(|| format!("rotation {}", triple(object.rotation))));
    if let Some(mesh) = &object.mesh {
        parts.extend([format!("size {}", triple(object.dimensions)), count(mesh.faces, "face")]);
        let defects = [
            (mesh.non_manifold_edges, "non-manifold edge"),
            (mesh.loose_vertices, "loose point"),
            (mesh.degenerate_faces, "degenerate face"),
        ];
        parts.extend(defects.iter().filter(|(number, _)| *number > 0).map(|(number, what)| count(*number, what)));
        parts.extend(mesh.deep.map(|deep| {
            format!(
                "{}, {}, area {}, volume {}",
                count(deep.islands, "island"),
                count(deep.flipped_edges, "flipped edge"),
                rounded(deep.surface_area),
                rounded(deep.volume)
            )
        }));
    }
    let labelled = |label: &str, names: String| (!names.is_empty()).then(|| format!("{label} {names}"));
    parts.extend(labelled("material", list(object.materials.iter().flatten())));
    parts.extend(labelled("modifier", list(object.modifiers.iter().filter_map(|modifier| modifier["name"].as_str()))));
    parts.extend(labelled("parent", list(&object.parent)).into_iter().chain(labelled("in", list(&object.collections))));
    parts.extend(
        object.light.as_ref().map(|light| {
            format!("{} {} W", light["type"].as_str().unwrap_or_default().to_lowercase(), light["energy"])
        }),
    );
    parts.extend(object.camera.as_ref().map(|camera| format!("{} mm", camera["lens"])));
    parts.extend((object.instances > 0).then(|| count(object.instances, "instance")));
    parts.extend((!object.renders).then(|| "does not render".into()));
    parts.join(", ")
}

pub fn scene(scene: &SceneFacts) -> String {
    let SceneFacts { name, engine, resolution: [width, height], samples, frame_start, frame_end, fps, .. } = scene;
    let (objects, camera) = (count(scene.object_count, "object"), scene.camera.as_deref().unwrap_or("none"));
    let strips = scene
        .strips
        .iter()
        .map(|strip| format!("; strip {} {}-{}", strip["name"], strip["frame_start"], strip["frame_end"]));
    let head =
        format!("{name}: {objects}, {}; {engine} {width}x{height}, {samples} samples", count(scene.face_count, "face"));
    format!("{head}; frames {frame_start}-{frame_end} at {fps} fps; camera {camera}{}", strips.collect::<String>())
}

impl Text for Facts {
    fn lines(&self) -> Vec<String> {
        self.scenes
            .iter()
            .flat_map(|facts| [scene(facts)].into_iter().chain(indented(facts.objects.iter().map(object))))
            .collect()
    }
}

impl Text for Checked {
    fn lines(&self) -> Vec<String> {
        let found = if self.problems.is_empty() { vec!["no problems".into()] } else { problems(&self.problems) };
        found
            .into_iter()
            .chain(
                (!self.expectations.is_empty())
                    .then(|| format!("{} met", count(self.expectations.len(), "expectation"))),
            )
            .collect()
    }
}

impl Text for Looked {
    fn lines(&self) -> Vec<String> {
        let flagged = self.views.iter().filter(|seen| !seen.statistics.flags.is_empty());
        let flags = flagged.map(|seen| format!("{}: {}", seen.view, list(seen.statistics.flags.iter().map(tag))));
        let is_studio = self.marked.is_some() || self.views.iter().any(|seen| seen.view != "camera");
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
}

impl Text for Status {
    fn lines(&self) -> Vec<String> {
        let policy = format!("review {}, autonomy {}", tag(&self.policy.review), tag(&self.policy.autonomy));
        let mut lines = vec![format!(
            "{}: {} (Blender {}, {policy})",
            self.scene,
            tag(&self.stage).replace('-', " "),
            self.blender
        )];
        let edited = |path| format!("{path} has been edited, which counts once the user runs `blendgate register`");
        lines.extend(self.unregistered.iter().map(edited));
        lines.extend(self.busy.iter().map(|activity| format!("busy: {activity}")));
        lines.extend(self.writer.iter().map(|writer| {
            format!("writer: {} Blender {}, process {}", tag(&writer.station), writer.version, writer.pid)
        }));
        lines.extend(self.change.iter().flat_map(Text::lines));
        lines.extend(
            self.work_in_progress
                .iter()
                .map(|(number, outcome)| format!("work in progress: change {number}, {outcome}")),
        );
        if let Some(round) = &self.round {
            let verdict = round.verdict.map_or("no verdict yet".into(), |verdict| verdict.to_string());
            lines.push(format!(
                "round {}: {verdict}{}{}",
                round.name,
                if round.approved { ", approved" } else { "" },
                if round.stale { ", stale" } else { "" }
            ));
            lines.extend(indented(round.findings.iter().map(finding)));
        }
        if let Some(outside) = &self.outside {
            lines.push(outside.message.clone());
            lines.extend(indented(
                diff::lines(&outside.changes)
                    .into_iter()
                    .chain((!outside.flagged.is_empty()).then(|| list(&outside.flagged))),
            ));
        }
        lines
    }
}

impl Text for engine::verbs::doctor::Diagnosis {
    fn lines(&self) -> Vec<String> {
        self.checks.iter().map(ToString::to_string).collect()
    }
}

impl Text for engine::verbs::setup::Installed {
    fn lines(&self) -> Vec<String> {
        self.files.iter().map(|file| format!("wrote {}", file.display())).collect()
    }
}
