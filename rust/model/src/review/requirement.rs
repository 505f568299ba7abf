//! Requirements, read from the Markdown page that people edit.
//!
//! A requirement opens with its id at the start of a heading, list item, table row or paragraph. It runs to the next
//! requirement or heading. A fenced `expect` block within it holds its expectations, and a `Files:` line its scene files.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Expectation, Result,
    input::{self, Faults},
    policy::REQUIREMENTS_FILE,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Expectation>,
    /// Paths or patterns of the scene files that it holds for. With none, it is the first file's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// What a line such as `Files: props.blend, shots/*.blend` names.
fn named_files(line: &str) -> Option<Vec<String>> {
    let (label, list) = line.split_once(':')?;
    let is_label = ["file", "files"].contains(&label.trim_matches(['*', '_', ' ']).to_lowercase().as_str());
    let names = list.strip_prefix("**").unwrap_or(list).split(',');
    let names: Vec<_> = names.map(|name| name.trim().trim_matches('`').replace('\\', "/")).collect();
    (is_label && names.iter().all(|name| name.to_lowercase().ends_with(".blend"))).then_some(names)
}

/// `REQ-01` for any usual spelling of it, and the text behind it.
pub fn split_id(text: &str) -> Option<(String, &str)> {
    let rest = text.get(3..).filter(|_| text[..3].eq_ignore_ascii_case("req"))?;
    let rest = rest.strip_prefix(['-', '_', '\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}'])?;
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let number: u32 = digits.parse().ok()?;
    (!rest.starts_with(char::is_alphanumeric)).then(|| (format!("REQ-{number:02}"), rest))
}

fn without_comments(page: &str) -> String {
    let mut parts = page.split("<!--");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |page, part| match part.split_once("-->") {
        Some((comment, rest)) => page + &"\n".repeat(comment.matches('\n').count()) + rest,
        None => page + "<!--" + part,
    })
}

pub fn read(bytes: &[u8]) -> Result<Vec<Requirement>> {
    let page = input::text(bytes, REQUIREMENTS_FILE)?.replace("\r\n", "\n").replace('\r', "\n");
    let page = without_comments(&page);
    let (mut found, mut faults, mut open) = (Vec::<Requirement>::new(), Faults::default(), false);
    let mut lines = page.lines().map(str::trim).zip(1..);
    while let Some((line, number)) = lines.next() {
        let place = format!("line {number}");
        let markup = |c: char| c.is_whitespace() || c.is_ascii_digit() || "#>-*+_`|[].)•".contains(c);
        let bare = line
            .trim_start_matches(markup)
            .trim_start_matches("x]")
            .trim_start_matches("X]")
            .trim_start_matches(markup);
        if let Some(fence) = ["```", "~~~"].into_iter().find(|fence| line.starts_with(fence)) {
            let body: Vec<_> =
                lines.by_ref().map(|(line, _)| line).take_while(|line| !line.starts_with(fence)).collect();
            let body = body.join("\n");
            let language = line.trim_start_matches(['`', '~']).trim();
            match found.last_mut().filter(|_| open) {
                _ if !language.eq_ignore_ascii_case("expect") && !body.contains("\"check\"") => {}
                Some(requirement) => {
                    requirement.expect.extend(faults.in_field(&place, |faults| expectations(&body, faults)))
                }
                None => faults.add_at(&place, "these expectations belong to no requirement; put them under a REQ- id"),
            }
        } else if let Some((id, text)) = split_id(bare) {
            if found.iter().any(|known| known.id == id) {
                faults.add_at(&place, format!("{id} is used twice"));
            }
            let separator = |c: char| c.is_whitespace() || "*_`|]:.-–—".contains(c);
            let text = text.trim_start_matches(separator).trim_end_matches(['|', ' ', '#']).into();
            found.push(Requirement { id, text, expect: Vec::new(), files: Vec::new() });
            open = true;
        } else if let Some((requirement, files)) = found.last_mut().filter(|_| open).zip(named_files(bare)) {
            requirement.files.extend(files);
        } else if line.starts_with('#') {
            open = false;
        } else if let Some(requirement) = found.last_mut().filter(|_| open && !line.is_empty()) {
            requirement.text = format!("{} {line}", requirement.text).trim().into();
        }
    }
    for requirement in found.iter().filter(|requirement| requirement.text.is_empty()) {
        faults.add_at(&requirement.id, "has no text");
    }
    faults.finish(REQUIREMENTS_FILE, "correct the page")?;
    Ok(found)
}

/// A list of expectations, or any number of them one after another.
fn expectations(body: &str, faults: &mut Faults) -> Vec<Expectation> {
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(body).into_iter().collect();
    let values =
        values.map_err(|error| faults.add(format!("the block is not valid JSON: {error}"))).unwrap_or_default();
    let items = values.into_iter().flat_map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value]));
    faults.read(items.collect(), &input::schema::<Vec<Expectation>>()).unwrap_or_default()
}
