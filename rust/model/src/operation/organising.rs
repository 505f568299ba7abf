//! Operations on names, hierarchy, collections, visibility and plain properties.

use serde_json::Value;

use super::{Rules, fields::*};
use crate::{BlockName, Kind, Scope, input::Faults};

choices! {
    Renamable "snake_case" { Object, Collection, Scene, Material, Mesh, World, NodeGroup, Image, Action }
}

fields! {
    /// Copies an object and its data. Materials stay shared.
    Duplicate {
        name: Name,
        new_name: Name,
        #[serde(flatten)]
        pose: Pose,
        /// Shares the data instead.
        linked: Option<bool>,
        /// Copies all below it too. By default only for an empty, such as an imported model.
        with_children: Option<bool>,
    }

    /// Deletes an object. Its children stay where they are.
    DeleteObject {
        name: Name,
        /// Deletes its children too.
        with_children: Option<bool>,
    }

    /// Renames an object or other data-block.
    Rename {
        name: Name,
        new_name: Name,
        /// By default object.
        kind: Option<Renamable>,
    }

    /// Sets an object's parent or, with none given, clears it. The object stays where it is.
    Parent {
        name: Name,
        parent: Option<Name>,
        /// The bone to follow, where the parent is an armature.
        bone: Option<Name>,
        /// Off: keeps its local values instead, and so moves.
        keep_transform: Option<bool>,
    }

    /// Moves objects into a collection, making it if need be.
    Collection {
        name: Name,
        objects: Option<Vec<Name>>,
        /// The collection to nest it in.
        parent: Option<Name>,
        /// Leaves the objects in their other collections too.
        link: Option<bool>,
    }

    /// Deletes a collection. What it holds moves up to its parent.
    DeleteCollection {
        name: Name,
    }

    /// Shows or hides an object or a collection.
    Visibility {
        name: Option<Name>,
        collection: Option<Name>,
        viewport: Option<bool>,
        render: Option<bool>,
        /// All below it too. By default only for an empty, such as an imported model.
        with_children: Option<bool>,
    }

    /// Sets a custom property on an object or, with no value, removes it.
    CustomProperty {
        name: Name,
        key: Name,
        value: Option<Value>,
    }

    /// Sets one plain value by its Python path. It reaches no driver, script, file path or other data-block.
    SetProperty {
        /// The data-block, such as `object:Lamp` or `scene:Scene`.
        target: BlockName,
        /// Such as `modifiers["Bevel"].width`.
        #[schemars(length(min = 1))]
        path: String,
        value: Value,
    }
}

impl Rules for Duplicate {
    const EXAMPLE: &str = r#""name": "Mug", "new_name": "Mug_Spare", "location": [0.6, 0, 0.8]"#;

    fn declare(&self, scope: &mut Scope) {
        self.new_name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        self.pose.check(faults);
    }
}

impl Rules for DeleteObject {
    const EXAMPLE: &str = r#""name": "Mug""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for Rename {
    const EXAMPLE: &str = r#""name": "Mug", "new_name": "Cup""#;

    fn declare(&self, scope: &mut Scope) {
        let kind = crate::wording::tag(&self.kind.unwrap_or(Renamable::Object));
        [&self.name, &self.new_name]
            .iter()
            .filter_map(|name| format!("{kind}:{}", name.0).parse().ok())
            .for_each(|block| scope.add(block));
    }
}

impl Rules for Parent {
    const EXAMPLE: &str = r#""name": "Mug", "parent": "Desk_Top""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }

    fn check(&self, faults: &mut Faults) {
        if self.bone.is_some() && self.parent.is_none() {
            faults.add_at("parent", "name the armature that has the bone");
        }
        if self.parent.as_ref() == Some(&self.name) {
            faults.add_at("parent", "an object cannot be its own parent: that is a cycle");
        }
    }
}

impl Rules for Collection {
    const EXAMPLE: &str = r#""name": "Furniture", "objects": ["Desk_Top"]"#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Collection, scope);
        declare_objects(self.objects.iter().flatten(), scope);
    }
}

impl Rules for DeleteCollection {
    const EXAMPLE: &str = r#""name": "Props""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Collection, scope);
    }
}

impl Rules for Visibility {
    const EXAMPLE: &str = r#""name": "Wall", "render": false"#;

    fn declare(&self, scope: &mut Scope) {
        declare_objects(&self.name, scope);
        self.collection.iter().for_each(|name| name.declare(Kind::Collection, scope));
    }

    fn check(&self, faults: &mut Faults) {
        one_of(&[("name", self.name.is_some()), ("collection", self.collection.is_some())], faults);
        if self.viewport.or(self.render).is_none() {
            faults.add("give viewport, render or both");
        }
    }
}

impl Rules for CustomProperty {
    const EXAMPLE: &str = r#""name": "Desk_Top", "key": "supplier", "value": "Workshop""#;

    fn declare(&self, scope: &mut Scope) {
        self.name.declare(Kind::Object, scope);
    }
}

impl Rules for SetProperty {
    const EXAMPLE: &str = r#""target": "scene:Scene", "path": "cycles.max_bounces", "value": 6"#;

    fn declare(&self, scope: &mut Scope) {
        scope.add(self.target.clone());
    }

    fn check(&self, faults: &mut Faults) {
        if [Kind::Text, Kind::Library, Kind::Other].contains(&self.target.kind) {
            faults.add_at("target", "texts and libraries are out of this operation's reach");
        }
        if self.value.is_object() {
            faults.add_at("value", "must be a number, text, true or false, or a list of these");
        }
    }
}
