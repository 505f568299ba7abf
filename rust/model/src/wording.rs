//! Small pieces of the sentences that replies are made of.

use std::fmt::Display;

use serde::Serialize;

/// The name that a unit enum variant has in JSON.
pub fn tag(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

/// "1 face", "3 faces".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The first few items, and how many more there are.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(8).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Rounded to a tenth of a millimetre, with no trailing zeros.
pub fn rounded(value: impl Into<f64>) -> f64 {
    (value.into() * 1e4).round() / 1e4 + 0.0
}

/// User text as a single shell word.
pub fn word(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.:/".contains(c));
    if plain { text.into() } else { shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from) }
}

/// User text on one line, with nothing in it that steers a terminal.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// The known name that was most likely meant.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    scored(given, known).filter(|(score, _)| *score > 1.15).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The likeliest few. A name that shares a word with the given one comes first, as Blender's renamings mostly do.
pub fn nearest_few<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let words = |name: &str| {
        name.to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 3)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let own = words(given);
    let shared = |name: &str| {
        words(name).iter().filter(|word| own.iter().any(|own| own.contains(*word) || word.contains(own))).count()
    };
    let mut found: Vec<_> =
        scored(given, known).map(|(score, name)| (score + 0.6 * shared(name).min(2) as f64, name)).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.dedup_by_key(|(_, name)| *name);
    found.into_iter().filter(|(score, _)| *score > 0.9).take(4).map(|(_, name)| name).collect()
}

fn scored<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = (f64, &'a str)> {
    let given: String = given.to_lowercase().chars().take(256).collect();
    let likeness = move |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&given, &name)
            + strsim::sorensen_dice(&given, &name).max(strsim::normalized_damerau_levenshtein(&given, &name))
    };
    known.into_iter().map(move |name| (likeness(name), name))
}

/// `; did you mean "x"?`, or nothing.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(given, known).map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}

/// A program and its arguments as they would be typed.
pub fn command(words: &[String]) -> String {
    words.iter().map(|text| word(text)).collect::<Vec<_>>().join(" ")
}
