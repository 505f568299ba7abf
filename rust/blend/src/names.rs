//! The names that Python and the interface give to stored fields.
//!
//! `names.tsv` lists the fields that are not plain numbers under their own name. `tools/sweep` writes it, by setting
//! each property in Blender and seeing what changes in the file. Its columns are the stored path with empty subscripts,
//! the struct that holds the field (`*` for any), the Python path, and the form of the value.

use serde_json::Value as Json;

/// Sorted, and searched as it lies, so that a short command need not parse it.
const TABLE: &str = include_str!("names.tsv");

/// The rows whose first two columns are these, as the Python path and the form.
fn rows(shape: &str, holder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let key = format!("{shape}\t{holder}\t");
    let line_start =
        |at: usize| TABLE.as_bytes()[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let (mut low, mut high) = (0, TABLE.len());
    while low < high {
        let start = line_start((low + high) / 2);
        let line = TABLE[start..].split_inclusive('\n').next().unwrap_or_default();
        if line < key.as_str() { low = start + line.len() } else { high = start }
    }
    TABLE[low..].lines().map_while(move |line| line.strip_prefix(&key)?.split_once('\t'))
}

pub struct Property {
    pub path: String,
    /// The bits that hold it, if it shares its field with others. Otherwise zero.
    pub bits: u64,
    /// `set:BITS` or `clear:BITS` for a switch, `enum:BITS:VALUE=NAME,...` for one choice, `options:BITS:...` for
    /// several, `slice@START+LENGTH` for a stretch of an array (`code@` if those are choices), and `effect` if the field only follows the property.
    form: &'static str,
}

impl Property {
    fn new(path: String, form: &'static str) -> Self {
        let bits = form.split(':').nth(1).and_then(|bits| bits.parse().ok());
        Self { path, bits: bits.unwrap_or(0), form }
    }

    fn only_follows(&self) -> bool {
        self.form == "effect"
    }

    /// The switch or choice that a stored number means.
    pub fn meaning(&self, stored: i64) -> Option<Json> {
        let (kind, rest) = self.form.split_once(':')?;
        let own = if self.bits == 0 { stored } else { stored & self.bits as i64 };
        let choices = rest.split_once(':').into_iter().flat_map(|(_, choices)| choices.split(','));
        let mut choices = choices
            .filter_map(|choice| choice.split_once('='))
            .filter_map(|(value, name)| Some((value.parse::<i64>().ok()?, name)));
        match kind {
            "enum" => choices.find(|(value, _)| *value == own).map(|(_, name)| name.into()),
            "options" => Some(choices.filter(|(bit, _)| own & bit != 0).map(|(_, name)| name).collect()),
            "set" | "clear" => Some(((own != 0) == (kind == "set")).into()),
            _ => None,
        }
    }

    /// A stored value as Python gives it: a choice by name.
    pub fn shown(&self, stored: Json) -> Json {
        stored.as_i64().and_then(|stored| self.meaning(stored)).unwrap_or(stored)
    }

    pub fn is_stretch(&self) -> bool {
        self.form.contains('@')
    }

    /// The place and the number of its elements, if it is one stretch of a stored array.
    pub fn span(&self) -> Option<(usize, usize)> {
        let (start, length) = self.form.split_once('@')?.1.split_once('+')?;
        start.parse().ok().zip(length.parse().ok())
    }

    /// Its own elements of a stored array, if it is one stretch of that, and whether their numbers mean anything.
    pub fn stretch<'a>(&self, stored: &'a Json) -> Option<(&'a [Json], bool)> {
        let (start, length) = self.span()?;
        Some((stored.as_array()?.get(start..start + length)?, self.form.starts_with("slice")))
    }
}

/// Whether a stored whole number stands for switches or a choice, and is no quantity.
pub fn is_code(path: &str, named: &[Property]) -> bool {
    const ENDINGS: [&str; 9] = ["source", "flag", "flags", "flag2", "mode", "type", "custom1", "custom2", "options"];
    let is_listed_quantity = named.iter().any(|property| property.form == "number");
    !is_listed_quantity
        && (named.iter().any(|property| property.form.contains(':'))
            || ENDINGS.iter().any(|ending| path.ends_with(ending)))
}

/// A path without its subscripts' contents, and those contents.
pub fn split(path: &str) -> (String, Vec<&str>) {
    let (mut shape, mut subscripts) = (String::new(), Vec::new());
    let (mut open, mut quoted, mut escaped) = (None, false, false);
    for (index, c) in path.char_indices() {
        match (c, open) {
            _ if escaped => escaped = false,
            ('\\', _) => escaped = true,
            ('"', _) => quoted = !quoted,
            ('[', None) => open = Some(index + 1),
            (']', Some(start)) if !quoted => {
                subscripts.push(&path[start..index]);
                shape += "[]";
                open = None;
            }
            (c, None) => shape.push(c),
            _ => {}
        }
    }
    (shape, subscripts)
}

fn filled(shape: &str, subscripts: &[&str]) -> String {
    let mut parts = shape.split("[]");
    let first = parts.next().unwrap_or_default().to_owned();
    parts
        .enumerate()
        .fold(first, |path, (index, part)| format!("{path}[{}]{part}", subscripts.get(index).unwrap_or(&"0")))
}

/// The path of a field that the table does not list: most keep their name, within containers that have another.
fn usual_path(shape: &str) -> String {
    const CONTAINERS: [(&str, &str); 14] = [
        ("bonebase[", "bones["),
        ("nurb[", "splines["),
        ("pose.chanbase[", "pose.bones["),
        ("block[", "key_blocks["),
        ("ed.seqbase[", "sequence_editor.strips_all["),
        ("r.", "render."),
        ("adt.", "animation_data."),
        ("id.properties", ""),
        ("id.system_properties", ""),
        ("].prop[", "]["),
        ("].modifier.", "]."),
        ("].data.", "]."),
        ("].settings.properties[", "]["),
        ("default_value.value", "default_value"),
    ];
    let rename = |shape: String, (stored, usual): &(&str, &str)| match shape.strip_prefix(stored) {
        Some(rest) => [usual, rest].concat(),
        None if stored.starts_with([']', 'd']) => shape.replace(stored, usual),
        None => shape,
    };
    CONTAINERS.iter().fold(shape.to_owned(), rename)
}

/// Bones within bones and strips within strips are stored nested, and Python names each by itself.
fn flattened(path: &str) -> std::borrow::Cow<'_, str> {
    let nested = [("bonebase[", ".childbase["), ("ed.seqbase[", ".seqbase[")];
    let inner = nested.iter().find_map(|(top, inner)| Some((top, path.strip_prefix(top)?.rsplit_once(inner)?.1)));
    inner.map_or(path.into(), |(top, rest)| [top, rest].concat().into())
}

/// Every property that a stored value holds or follows. The first is the one to call it by.
pub fn stored_at(stored: &str, holder: &str, position: usize) -> Vec<Property> {
    let (prefix, path) = stored.strip_prefix("nodetree.").map_or(("", stored), |path| ("node_tree.", path));
    let path = flattened(path);
    let (shape, mut subscripts) = split(&path);
    let listed = rows(&shape, holder).chain(rows(&shape, "*"));
    let mut found: Vec<_> =
        listed.map(|(path, form)| Property::new([prefix, &filled(path, &subscripts)].concat(), form)).collect();
    let mut shape = usual_path(&shape);
    // The table has Cycles' settings under their names, since their shapes are all alike.
    let setting = stored.find("[\"cycles\"]").and_then(|start| rows(&stored[start..], holder).next());
    let form = setting.map_or("", |(_, form)| form);
    let mut add = |path: String| found.push(Property::new([prefix, &path].concat(), form));
    if holder == "IDProperty" {
        shape.truncate(shape.strip_suffix(".value").map_or(shape.len(), str::len));
        let custom = filled(&shape, &subscripts);
        // An add-on's settings are stored as custom properties, and read as attributes.
        let dotted = custom.split_once(']').filter(|_| !custom.starts_with('[')).map_or_else(
            || attribute_form(&custom).trim_start_matches('.').to_owned(),
            |(owner, rest)| {
                format!(
                    "{owner}]{}",
                    attribute_form(rest.trim_start_matches(".system_properties").trim_start_matches(".id_properties"))
                )
            },
        );
        let is_setting =
            stored.contains("system_properties") || subscripts.iter().any(|name| name.starts_with("\"cycles"));
        let (first, second) = if is_setting { (dotted.clone(), custom) } else { (custom, dotted.clone()) };
        add(first);
        add(second);
        add(dotted.replacen("].", "].properties.", 1));
    } else {
        add(filled(&shape, &subscripts));
    }
    // Paths to sockets give their position, not their name.
    if shape.contains("puts[]") {
        let position = position.to_string();
        subscripts.pop();
        subscripts.push(&position);
        add(filled(&shape, &subscripts));
    }
    found.sort_by_key(Property::only_follows);
    found
}

fn attribute_form(subscripts: &str) -> String {
    subscripts.replace("[\"", ".").replace("\"]", "")
}
