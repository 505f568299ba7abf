use blendgate_model::{Entry, ProjectPath, State, asset::is_public, input};
use proptest::prelude::*;
use serde_json::json;

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn a_journal_line_comes_back_and_any_altered_byte_is_found(label in ".*", at: prop::sample::Index, flip in 1..=255u8) {
        let entry = crate::rules::entry(&State::default(), json!({"event": "checkpointed", "label": label}));
        let mut line = entry.line().0.trim_end().as_bytes().to_vec();
        prop_assert_eq!(Entry::read(&line).unwrap().1, entry.line().1);
        let at = at.index(line.len() - 66);
        line[at] ^= flip;
        prop_assert!(Entry::read(&line).is_err());
    }

    #[test]
    fn a_project_path_never_leaves_the_project(text in r"[a./\\:~ ]{0,12}") {
        if let Ok(path) = ProjectPath::new(&text) {
            prop_assert!(path.as_str().split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains('\\')));
        }
    }

    #[test]
    fn a_payload_reads_the_same_with_a_bom_and_crlf(name in r"\PC*") {
        let text = format!("{:#}", json!({"name": name, "more": [1]}));
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        prop_assert_eq!(input::json(saved.as_bytes(), "it").unwrap(), input::json(text.as_bytes(), "it").unwrap());
    }
}

#[test]
fn only_public_addresses_are_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.168.1.1 192.0.2.1 198.18.0.1 224.0.0.1 255.255.255.255 \
        :: ::1 fe80::1 fc00::1 ff02::1 2001:db8::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
    for (addresses, wanted) in [(private, false), ("1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111", true)] {
        addresses
            .split_whitespace()
            .for_each(|address| assert_eq!(is_public(address.parse().unwrap()), wanted, "{address}"));
    }
}
