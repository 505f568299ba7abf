//! Scripts, renders, files and plans as people read them.

use engine::{
    files::{
        actions::Filed,
        download::Downloaded,
        export::Exported,
        intake::TakenIn,
        listing::{Content, Layout, Listing},
    },
    scripts::{exec::Executed, render::Rendered},
};
use model::wording::{count, list, tag};
use serde_json::Value;

use super::{Text, committed, indented};

/// One `name: value` line for each field that says something.
impl Text for Value {
    fn lines(&self) -> Vec<String> {
        let is_flat = |value: &Value| {
            !value.is_object() && value.as_array().is_none_or(|items| items.iter().all(|item| !item.is_object()))
        };
        let field = |(name, value): (&String, &Value)| match value {
            Value::String(text) => vec![format!("{name}: {text}")],
            _ if value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|fields| fields.is_empty()) =>
            {
                Vec::new()
            }
            _ if is_flat(value) => vec![format!("{name}: {value}")],
            _ => [format!("{name}:")].into_iter().chain(indented(value.lines())).collect(),
        };
        match self {
            Self::Object(fields) => fields.iter().flat_map(field).collect(),
            Self::Array(items) => items.iter().flat_map(Text::lines).collect(),
            Self::Null => Vec::new(),
            other => vec![other.to_string()],
        }
    }
}

impl Text for Executed {
    fn lines(&self) -> Vec<String> {
        let source = self.receipt.source.map(|hash| hash.to_string()[..12].to_owned()).unwrap_or_default();
        let verb = if self.dry_run { "would run" } else { "ran" };
        let mut lines = vec![format!(
            "Script {source} {verb} in Blender {}{}",
            self.receipt.blender,
            committed(self.commit.as_deref())
        )];
        lines.extend(self.applied.iter().flat_map(|receipt| receipt.lines().split_off(1)));
        lines.extend(
            self.output_dir
                .iter()
                .map(|folder| format!("  in {}: {}", folder.display(), list(self.receipt.outputs.keys()))),
        );
        lines.extend(indented(self.ifc.lines()));
        lines.extend((!self.dry_run).then(|| format!("result: {}", self.result)));
        lines
    }
}

impl Text for Rendered {
    fn lines(&self) -> Vec<String> {
        let reused =
            if self.reused > 0 { format!(", {} of them rendered earlier", self.reused) } else { String::new() };
        let draft = if self.receipt.args["draft"] == true { ", as a draft at half the size" } else { "" };
        vec![format!(
            "{}: {} on {}{draft}{reused}{}",
            self.path.display(),
            count(self.frames as usize, "frame"),
            self.device,
            committed(self.commit.as_deref())
        )]
    }
}

impl Text for Filed {
    fn lines(&self) -> Vec<String> {
        let checks = self
            .validations
            .iter()
            .map(|check| format!("{}: {} {}", check.validator, tag(&check.result), check.detail).trim().to_owned());
        let kept = self.kept.iter().map(|copy| format!("what was there is kept at {}", copy.display()));
        [format!("{} {}{}", self.action, list(&self.paths), committed(Some(&self.commit)))]
            .into_iter()
            .chain(indented(checks.chain(kept)))
            .collect()
    }
}

impl Text for Content {
    fn lines(&self) -> Vec<String> {
        self.content.lines().map(String::from).collect()
    }
}

impl Text for Listing {
    fn lines(&self) -> Vec<String> {
        self.files
            .iter()
            .flat_map(|(kind, files)| [format!("{kind}:")].into_iter().chain(indented(files.clone())))
            .collect()
    }
}

impl Text for Layout {
    fn lines(&self) -> Vec<String> {
        let line = |(folder, kinds): (_, &std::collections::BTreeMap<_, _>)| {
            format!(
                "{folder}: {}",
                kinds.iter().map(|(kind, number)| format!("{number} {kind}")).collect::<Vec<_>>().join(", ")
            )
        };
        self.folders.iter().map(line).collect()
    }
}

impl Text for TakenIn {
    fn lines(&self) -> Vec<String> {
        let assets = self.assets.iter().map(|asset| {
            format!(
                "{} ({}, {}{})",
                asset.path,
                asset.r#type,
                asset.rights.licence,
                if asset.rights.redistributable { "" } else { ", kept out of git" }
            )
        });
        let known = self.duplicates.iter().map(|path| format!("already here: {path}"));
        let missing = self.missing.iter().map(|name| format!("referred to, but not found: {name}"));
        let ignored =
            self.ignored.iter().map(|path| format!("git is told to ignore it, so a clone will lack it: {path}"));
        let head = format!("Took in {}{}", count(self.assets.len(), "file"), committed(self.commit.as_deref()));
        [head].into_iter().chain(indented(assets.chain(known).chain(ignored).chain(missing))).collect()
    }
}

impl Text for Downloaded {
    fn lines(&self) -> Vec<String> {
        vec![format!("{}: {}, {} bytes, SHA-256 {}", self.path, self.r#type, self.bytes, self.sha256)]
    }
}

impl Text for Exported {
    fn lines(&self) -> Vec<String> {
        vec![format!(
            "{}: {} bytes, from scene {}{}",
            self.receipt.path,
            self.receipt.bytes,
            self.receipt.scene,
            committed(Some(&self.commit))
        )]
    }
}
