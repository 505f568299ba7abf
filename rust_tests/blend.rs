//! Files that no Blender writes: damaged at random, or built to cost far more than their size.

use std::collections::BTreeMap;

use blendgate_blend::{Content, Error, compare, diff};
use model::Effect;
use proptest::prelude::*;

mod seeded;

/// Each struct with its size, and its fields as type and declaration.
type Table = Vec<(String, u16, Vec<(String, String)>)>;

fn table(extra: Table) -> Table {
    let structure = |name: &str, size, fields: &str| {
        let fields = fields.split(", ").filter_map(|field| field.split_once(' '));
        (name.to_owned(), size, fields.map(|(kind, name)| (kind.to_owned(), name.to_owned())).collect())
    };
    let usual = [
        structure("Link", 8, "Link *next"),
        structure("ID", 24, "char name[16], void *properties"),
        structure("ListBase", 16, "void *first, void *last"),
        structure("IDPropertyData", 16, "ListBase group"),
        structure("IDProperty", 25, "IDProperty *next, IDPropertyData data, char type"),
        structure("Chain", 9, "Chain *onward, char value"),
    ];
    usual.into_iter().chain(extra).collect()
}

const ID: u32 = 1;
const PROPERTY: u32 = 4;
const CHAIN: u32 = 5;

fn sdna(table: &Table) -> Vec<u8> {
    let own = table.iter().map(|(name, size, _)| (name.as_str(), *size));
    let types: Vec<_> = own.chain([("char", 1), ("void", 0)]).collect();
    let names: Vec<_> = table.iter().flat_map(|(.., fields)| fields).map(|(_, name)| name.as_str()).collect();
    let texts = |all: &[&str]| [&(all.len() as u32).to_le_bytes(), (all.join("\0") + "\0").as_bytes()].concat();
    let (mut structs, mut name) = ((table.len() as u32).to_le_bytes().to_vec(), 0..);
    for ((.., fields), own) in table.iter().zip(0..) {
        let kind = |wanted: &str| types.iter().position(|(name, _)| *name == wanted).unwrap() as u16;
        let declared = fields.iter().zip(&mut name).flat_map(|((of, _), name)| [kind(of), name]);
        structs.extend([own, fields.len() as u16].into_iter().chain(declared).flat_map(u16::to_le_bytes));
    }
    let sections = [
        ("NAME", texts(&names)),
        ("TYPE", texts(&types.iter().map(|(name, _)| *name).collect::<Vec<_>>())),
        ("TLEN", types.iter().flat_map(|(_, size)| size.to_le_bytes()).collect()),
        ("STRC", structs),
    ];
    sections.into_iter().fold(b"SDNA".to_vec(), |mut bytes, (tag, body)| {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        [&bytes, tag.as_bytes(), &body].concat()
    })
}

fn block(code: &[u8], address: u64, structure: u32, body: &[u8]) -> Vec<u8> {
    [code, &(body.len() as u32).to_le_bytes(), &address.to_le_bytes(), &structure.to_le_bytes(), &[1, 0, 0, 0], body]
        .concat()
}

/// A scene that points to the block at this address.
fn scene(name: &str, data: u64) -> Vec<u8> {
    block(b"SC\0\0", u64::MAX - data, ID, &[format!("SC{name:\0<14}").as_bytes(), &data.to_le_bytes()].concat())
}

fn whole(table: &Table, blocks: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    [b"BLENDER-v405".into()]
        .into_iter()
        .chain(blocks)
        .chain([block(b"DNA1", 0, 0, &sdna(table)), b"ENDB".into()])
        .flatten()
        .collect()
}

/// One scene, which points to the first of these blocks. They lie at the addresses 1, 2 and so on.
fn file(table: &Table, blocks: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Vec<u8> {
    let data = blocks.into_iter().zip(1..).map(|((structure, body), at)| block(b"DATA", at, structure, &body));
    whole(table, [scene("Scene", 1)].into_iter().chain(data))
}

/// Scenes that each hold one value, by name, with their blocks at addresses from `first` on.
fn scenes<'a>(values: impl IntoIterator<Item = (&'a String, &'a u8)>, first: u64) -> Content {
    let blocks = values.into_iter().zip(first..).map(|((name, value), at)| {
        [scene(name, at), block(b"DATA", at, CHAIN, &[&[0; 8], &[*value][..]].concat())].concat()
    });
    Content::read(whole(&table(Vec::new()), blocks)).unwrap()
}

fn chain(length: u64, last: u8) -> Vec<u8> {
    let link = |at: u64| (CHAIN, [&(at + 1).to_le_bytes()[..], &[if at == length { last } else { 0 }]].concat());
    file(&table(Vec::new()), (1..=length).map(link))
}

#[test]
fn the_end_of_a_very_long_chain_of_pointers_is_compared_without_naming_every_link() {
    let [before, after] = [1, 2].map(|last| Content::read(chain(100_000, last)).unwrap());
    let changes = diff(&before, &after);
    assert_eq!((changes.len(), changes[0].fields.len()), (1, 1));
    assert!(changes[0].fields[0].field.len() < 2000);
}

#[test]
fn groups_that_share_their_members_at_every_level_are_refused() {
    let group =
        |next: u64, members: u64| (PROPERTY, [&next.to_le_bytes()[..], &members.to_le_bytes(), &[0; 8], &[6]].concat());
    let levels = (0..60).flat_map(|level| [group(2 * level + 2, 2 * level + 3), group(0, 2 * level + 3)]);
    assert!(matches!(Content::read(file(&table(Vec::new()), levels)), Err(Error::Damaged(_))));
}

#[test]
fn a_table_of_structs_that_unrolls_to_gigabytes_is_refused() {
    let long = "a".repeat(240);
    let wide = (0..4000).map(|number| (format!("Wide{number}"), 9000, vec![("Chain".into(), format!("{long}[1000]"))]));
    let holder = ("Holder".to_owned(), 32_000, vec![("void".to_owned(), "*each[4000]".to_owned())]);
    let pointers = (CHAIN + 1, (2..4002u64).flat_map(u64::to_le_bytes).collect());
    let blocks = [pointers].into_iter().chain((0..4000).map(|number| (CHAIN + 2 + number, vec![0])));
    let bytes = file(&table([holder].into_iter().chain(wide).collect()), blocks);
    assert!(matches!(Content::read(bytes), Err(Error::Damaged(_))));
}

proptest! {
    #![proptest_config(seeded::cases(3000))]

    #[test]
    fn what_still_reads_after_damage_differs_only_if_its_fingerprint_does(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut bytes = chain(4, 1);
        let sound = Content::read(bytes.clone()).unwrap();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(damaged) = Content::read(bytes) {
            prop_assert!(diff(&sound, &damaged).is_empty() || sound.fingerprint() != damaged.fingerprint());
        }
    }

    #[test]
    fn a_new_fingerprint_implies_a_diff(before in named_values(), after in named_values()) {
        let (old, new) = (scenes(&before, 1), scenes(after.iter().rev(), 500));
        prop_assert_eq!(old.fingerprint() == new.fingerprint(), before == after);
        prop_assert_eq!(diff(&old, &new).is_empty(), before == after);
    }

    #[test]
    fn pairing_accounts_for_each_data_block_once(before in named_values(), after in named_values()) {
        let mut expected = before.clone();
        let changes = compare(&scenes(&before, 1), &scenes(after.iter().rev(), 500));
        for change in changes.iter().filter(|change| change.effect != Effect::Added) {
            let value = expected.remove(&change.block_before().name);
            prop_assert!(value.is_some(), "{change:?}");
            prop_assert!(change.effect == Effect::Removed || (value == after.get(&change.block.name).copied()) == change.values.is_empty());
        }
        for change in changes.iter().filter(|change| change.effect != Effect::Removed) {
            prop_assert!(expected.insert(change.block.name.clone(), after[&change.block.name]).is_none(), "{change:?}");
        }
        prop_assert_eq!(expected, after);
    }
}

/// Few names and values, so that two of these often share some.
fn named_values() -> impl Strategy<Value = BTreeMap<String, u8>> {
    prop::collection::btree_map("[a-d]", 1..4u8, 1..4)
}
