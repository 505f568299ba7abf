//! A path that stays inside the project, written the same on every system.

use std::{
    borrow::Cow,
    fmt,
    path::{Component, Path, PathBuf},
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ProjectPath(String);

impl ProjectPath {
    pub fn new(text: &str) -> Result<Self, String> {
        let drive = text.as_bytes().get(1) == Some(&b':');
        if text.starts_with(['/', '\\']) || drive {
            return Err(format!("{text:?} is absolute; give a path relative to the project"));
        }
        let parts: Vec<_> = text.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
        if parts.is_empty() {
            Err("the path is empty".into())
        } else if parts.contains(&"..") {
            Err(format!("{text:?} has \"..\" in it; give a path inside the project"))
        } else if text.chars().any(char::is_control) {
            Err(format!("{text:?} has a control character in it"))
        } else if parts.iter().any(|part| part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")) {
            Err(format!("{text:?} is inside .git, which belongs to git"))
        } else {
            Ok(Self(parts.join("/")))
        }
    }

    /// A path that Blendgate itself composes from checked parts.
    pub fn fixed(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn join(&self, more: &str) -> Self {
        Self(format!("{}/{more}", self.0))
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        self.0.split('/').fold(root.to_owned(), |path, part| path.join(part))
    }

    pub fn is_blend(&self) -> bool {
        self.0.to_lowercase().ends_with(".blend")
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Whether this is `folder` or lies inside it, in any letter case, since some file systems ignore it.
    pub fn is_within(&self, folder: &str) -> bool {
        let (own, folder) = (self.0.to_lowercase(), folder.to_lowercase());
        own.strip_prefix(&folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl TryFrom<String> for ProjectPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&text)
    }
}

impl From<ProjectPath> for String {
    fn from(path: ProjectPath) -> Self {
        path.0
    }
}

impl JsonSchema for ProjectPath {
    fn schema_name() -> Cow<'static, str> {
        "ProjectPath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "project-path"})
    }
}

/// A path with `.` and `..` worked out, as far as that can be done without the disk.
pub fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            part => path.push(part),
        }
        path
    })
}

/// The way from an absolute folder to an absolute path, with `/` between its parts. None if there is no way, as from
/// one drive to another.
pub fn relative(folder: &Path, path: &Path) -> Option<String> {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(path.components().skip(shared)).map(|part| part.as_os_str().to_string_lossy());
    (shared > 0).then(|| parts.collect::<Vec<_>>().join("/"))
}

/// The committed file that marks a further scene file as the project's, for those who cannot read the journal.
pub fn membership_mark(file: &ProjectPath) -> ProjectPath {
    ProjectPath::fixed(format!(".blendgate/files/{file}.guarded"))
}

/// Tells a further scene file's locks, caches and Blenders from those of the others. The first file's key is empty.
pub fn file_key(file: Option<&ProjectPath>) -> String {
    file.map(|file| format!("f{}", crate::Hash::of(file.as_str()).short())).unwrap_or_default()
}
