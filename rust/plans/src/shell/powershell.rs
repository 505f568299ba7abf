//! Says a PowerShell line again in the shell that the policy knows. What it cannot say stays unknown, and is asked about.

const TWINS: [(&str, &str); 10] = [
    ("rm", "remove-item ri del erase rd rmdir rm"),
    ("cp", "copy-item cpi copy cp"),
    ("mv", "move-item mi move mv rename-item rni ren"),
    ("tee", "set-content add-content clear-content out-file tee-object sc ac clc"),
    ("touch", "new-item ni"),
    ("cat", "get-content gc type"),
    ("ls", "get-childitem gci dir get-item gi test-path"),
    ("grep", "select-string sls"),
    ("cd", "set-location sl chdir push-location"),
    ("echo", "write-output write-host"),
];

/// Each with its quotes. A separator is a word too.
fn words(line: &str) -> Vec<String> {
    let (mut all, mut word, mut quote) = (Vec::new(), String::new(), None);
    for letter in line.chars().map(|letter| if letter == '\\' { '/' } else { letter }) {
        match (quote, letter) {
            (None, ' ' | '\t' | '\r' | ',') => all.push(std::mem::take(&mut word)),
            (None, ';' | '\n' | '|' | '&' | '{' | '}') => all.extend([std::mem::take(&mut word), ";".into()]),
            _ => word.push(letter),
        }
        quote = match quote {
            None => Some(letter).filter(|letter| ['"', '\''].contains(letter)),
            open => open.filter(|open| *open != letter),
        };
    }
    all.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
}

fn command(words: &[String]) -> Option<String> {
    let (name, mut rest) = (words.first()?.to_lowercase(), words[1..].iter());
    let Some((twin, _)) = TWINS.iter().find(|(_, names)| names.split(' ').any(|known| known == name)) else {
        return Some([&words[0].replace(".exe", "")].into_iter().chain(rest).cloned().collect::<Vec<_>>().join(" "));
    };
    let (mut said, mut last) = (vec![twin.to_string()], None);
    while let Some(word) = rest.next() {
        match word.to_lowercase().as_str() {
            "-destination" | "-newname" => last = rest.next(),
            "-value" | "-encoding" | "-itemtype" | "-erroraction" => _ = rest.next(),
            "-recurse" => said.push("-r".into()),
            option if option.starts_with('-') => said.extend(word.split_once(':').map(|(_, value)| value.into())),
            _ => said.push(word.clone()),
        }
    }
    Some(said.iter().chain(last).cloned().collect::<Vec<_>>().join(" "))
}

pub fn as_posix(line: &str) -> String {
    words(&line.replace("2>&1", "")).split(|word| word == ";").filter_map(command).collect::<Vec<_>>().join("; ")
}
