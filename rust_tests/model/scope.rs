//! The scope check on random scenes, in which each object uses one mesh and each mesh one material.

use blendgate_model::{
    BlockName, Effect, Kind, Scope,
    gate::{Usage, violations},
    structure::BlockDiff,
};
use proptest::prelude::*;

const EACH: usize = 5;
const KINDS: [Kind; 3] = [Kind::Object, Kind::Mesh, Kind::Material];

#[derive(Debug)]
struct Scene {
    /// The mesh of each object, and the material of each mesh.
    uses: [[usize; EACH]; 2],
    in_collection: [bool; EACH],
}

fn block(level: usize, number: usize) -> BlockName {
    BlockName::new(KINDS[level], number.to_string())
}

impl Usage for Scene {
    fn users(&self, used: &BlockName) -> Vec<BlockName> {
        let is_user = |(level, number): &(usize, usize)| block(level + 1, self.uses[*level][*number]) == *used;
        (0..2)
            .flat_map(|level| (0..EACH).map(move |number| (level, number)))
            .filter(is_user)
            .map(|(level, number)| block(level, number))
            .collect()
    }

    fn holders(&self, held: &BlockName) -> Vec<BlockName> {
        let is_member = (0..EACH).any(|number| self.in_collection[number] && block(0, number) == *held);
        is_member.then(|| BlockName::new(Kind::Collection, "Props")).into_iter().collect()
    }
}

impl Scene {
    /// The rule as the manual states it: named, or used only by what is allowed.
    fn allows(&self, named: &[BlockName], edited: &BlockName) -> bool {
        let users = self.users(edited);
        named.contains(edited)
            || self.holders(edited).iter().any(|holder| named.contains(holder))
            || (!users.is_empty() && users.iter().all(|user| self.allows(named, user)))
    }
}

proptest! {
    #![proptest_config(crate::seeded::cases(2000))]

    #[test]
    fn an_edit_passes_exactly_if_all_that_it_reaches_is_declared(
        uses in prop::array::uniform2(prop::array::uniform5(0..EACH)),
        in_collection: [bool; EACH],
        names_collection: bool,
        named in prop::collection::vec((0..3usize, 0..EACH), 0..6),
        (level, number) in (0..3usize, 0..EACH),
    ) {
        let scene = Scene { uses, in_collection };
        let collection = names_collection.then(|| BlockName::new(Kind::Collection, "Props"));
        let named: Vec<_> = named.into_iter().map(|(level, number)| block(level, number)).chain(collection).collect();
        let edit = [BlockDiff { effect: Effect::Modified, block: block(level, number), renamed_from: None, values: Vec::new(), placements: None, follows_users: false }];
        let scope: Scope = named.iter().cloned().collect();
        prop_assert_eq!(violations(&scope, None, &edit, &scene, &scene).is_empty(), scene.allows(&named, &edit[0].block));
    }
}
