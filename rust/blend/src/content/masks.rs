//! Which stored fields are not content: run-time state, derived values, selection and other interface state.
//! Names are those of SDNA, which keeps the name that a field was first saved under. A field not named here counts.

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Keep,
    Skip,
    /// Only these bits of a flag field count.
    Bits(u64),
    /// Counts only while these bits of another field are all clear (`false`) or not (`true`).
    When(&'static str, u64, bool),
    /// Counts unless another field has this value.
    Unless(&'static str, u64),
    /// Bytes behind a `char *`, not text.
    Binary,
}

use Rule::*;

const SELECT: u64 = 1;

const fn all_but(bits: u64) -> Rule {
    Bits(!bits)
}

/// Structs that hold nothing but caches, or the state of tools and views.
fn is_transient(type_name: &str) -> bool {
    const TYPES: &[&str] = &[
        "PreviewImage",
        "SessionUID",
        "SessionUUID",
        "DrawDataList",
        "View3DCursor",
        "ToolSettings",
        "TransformOrientationSlot",
        "CustomData_MeshMasks",
        "bAnimVizSettings",
        "bMotionPath",
        "bNodeStack",
        "bNodePanelState",
        "NodesModifierPanel",
        "bNestedNodeRef",
        "MSelect",
        "TexPaintSlot",
        "LightCache",
        "LibraryWeakReference",
        "ImplicitSharingInfoHandle",
        "RenderSlot",
        "BoundBox",
        "SculptSession",
        "ClothSolverResult",
        "RigidBodyOb_Shared",
        "BodyPoint",
        "BodySpring",
        "ChildParticle",
    ];
    TYPES.contains(&type_name) || type_name.contains("Runtime")
}

fn is_transient_name(field: &str) -> bool {
    const NAMES: &[&str] = &[
        "next",
        "prev",
        "owner_id",
        "session_uid",
        "session_uuid",
        "changed_timestamp",
        "ui_expand_flag",
        "layout_panel_open_flag",
        "execution_time",
        "typeinfo",
        "batch_cache",
        "gpumaterial",
        "drawdata",
        "local_view_bits",
        "local_collections_bits",
        "last_update",
        "constinv",
    ];
    NAMES.contains(&field)
        || (field.contains("active") && ACTIVE_ITEMS.split(' ').any(|name| name == field))
        || is_padding(field)
        || field.contains("runtime")
}

/// `_pad0` today, and `pad`, `pad2` or `pad_f` in old files.
fn is_padding(field: &str) -> bool {
    let is_old = |rest: &str| rest.len() < 2 || rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
    field.starts_with("_pad") || field.strip_prefix("pad").is_some_and(is_old)
}

/// Which item of a list is highlighted.
const ACTIVE_ITEMS: &str = "active active_aov active_clone active_collection active_collection_name active_color_attribute \
    active_data_block active_exporter_index active_grid active_group active_index active_input active_keyframe_index \
    active_keyingset active_layer active_lightgroup active_marker active_mask active_mask_index active_node active_path \
    active_plane_track active_sur active_tag active_tile_index active_track active_uv_map_attribute active_viewer_key \
    attributes_active_index layer_active_index segment_active_index vertex_group_active_index";

#[rustfmt::skip]
pub fn rule(structure: &str, field: &str, type_name: &str) -> Rule {
    match (structure, field) {
        // The name and library identify a data-block; of the flags, only the fake user is content.
        ("ID", "flag") => Bits(1 << 9),
        ("ID", "asset_data" | "properties" | "system_properties" | "override_library") => Keep,
        ("ID", _) => Skip,
        ("IDOverrideLibrary", "properties" | "flag") => Skip,

        ("Object", "flag") => all_but(SELECT | 1 << 10),
        ("Object", "transflag") => all_but(1 << 2 | 1 << 11 | 1 << 13),
        ("Object", "matbits") => Binary,
        // While it is pinned, the active shape key is the one that shows.
        ("Object", "shapenr") => When("shapeflag", 1, true),
        ("Object", "base_flag" | "base_local_view_bits" | "mode" | "restore_mode" | "actcol" | "actdef"
            | "obmat" | "imat" | "imat_ren" | "recalc" | "pc_ids" | "lay") => Skip,
        ("LightProbeObjectCache", "shared" | "dirty") => Skip,
        ("ModifierData", "flag") => Bits(1 << 4),
        // The number is drawn at random, and again whenever a library override is opened.
        ("ModifierData", "error" | "persistent_uid") => Skip,
        ("ModifierData", "mode") => all_but(1 << 4),
        ("NodesModifierData", "bakes_num" | "panels_num") => Skip,
        ("NodesModifierBake", "bake_size") => Skip,
        ("DecimateModifierData", "face_count") => Skip,
        ("CollisionModifierData" | "SurfaceModifierData" | "ParticleSystemModifierData", name)
            if name != "modifier" && name != "psys" => Skip,
        // Bit 11 here, and bit 16 of a track, say only that it was not read from a library.
        ("bConstraint", "flag") => all_but(1 | 1 << 2 | 1 << 4 | 1 << 11),
        ("bConstraint", "lin_error" | "rot_error") => Skip,

        // The texture space is derived while it is automatic.
        ("Mesh" | "Curve" | "MetaBall", "loc" | "size" | "rot") => When("texflag", 1, false),
        ("Mesh" | "Curve" | "MetaBall", "texflag") => Bits(1),
        ("Mesh", "flag") => all_but(1 << 1 | 1 << 4 | 1 << 9),
        ("Mesh", "totselect" | "act_face" | "editflag" | "symmetry" | "radial_symmetry" | "fdata" | "totface"
            | "face_sets_color_seed" | "face_sets_color_default" | "stencil_uv_map_attribute"
            | "clone_uv_map_attribute" | "cd_flag" | "mpoly" | "mloop" | "mvert" | "medge" | "dvert" | "mtface"
            | "mcol" | "mface" | "mloopuv" | "mloopcol" | "mtpoly") => Skip,
        ("MVert" | "MEdge", "flag") => all_but(SELECT),
        ("MVert", "no") => Skip,
        ("MPoly", "flag") => all_but(2),
        ("MLoopUV", "flag") => all_but(3),
        ("Curves", "selection_domain" | "symmetry") => Skip,
        ("Curve", "actnu" | "actvert" | "pos" | "selstart" | "selend" | "actbox" | "curinfo" | "lines"
            | "fsize_realtime" | "edit_data_from_original") => Skip,
        ("Curve", "flag") => all_but(1 << 8 | 1 << 11),
        ("BezTriple", "f1" | "f2" | "f3" | "auto_handle_type") | ("BPoint", "f1") | ("Lattice", "actbp") => Skip,
        ("MetaElem", "flag") => all_but(SELECT | 1 << 4),
        ("MetaBall", "lastelem") => Skip,
        ("Key", "from" | "refkey" | "uidgen") | ("FluidDomainSettings", "active_color" | "active_fields") => Skip,
        ("KeyBlock", "flag") => all_but(1 << 1),

        ("bArmature", "act_bone" | "needs_flush_to_id" | "layer_used") => Skip,
        ("Bone", "flag") => all_but(0b1111 | 1 << 7 | 1 << 8),
        ("Bone", "bone_mat" | "arm_head" | "arm_tail" | "arm_mat" | "arm_roll" | "length") => Skip,
        ("BoneCollection", "flags") => all_but(1 << 3 | 1 << 5),
        ("bPose", "ctime" | "flag" | "chan_array" | "stride_offset" | "cyclic_offset") => Skip,
        ("bPoseChannel", "flag") => Bits(1 << 4 | 1 << 5),
        ("bPoseChannel", "constflag" | "selectflag" | "bone" | "parent" | "child" | "iktree" | "siktree"
            | "chan_mat" | "pose_mat" | "disp_mat" | "disp_tail_mat" | "pose_head" | "pose_tail" | "bbone_prev"
            | "bbone_next" | "temp" | "draw_data" | "orig_pchan") => Skip,

        ("AnimData", "flag") => Bits(0b11),
        ("AnimData", "act_track" | "actstrip" | "driver_array" | "slot_name" | "tmp_slot_name") => Skip,
        ("FCurve", "flag") => Bits(1 << 3 | 1 << 4 | 1 << 6),
        ("FCurve", "curval" | "color" | "prev_norm_factor" | "prev_offset" | "grp") => Skip,
        ("FModifier", "flag") => all_but(0b111),
        ("ChannelDriver", "flag") => Bits(1 << 6),
        ("ChannelDriver" | "DriverVar", "curval") | ("DriverVar", "flag") => Skip,
        ("DriverTarget", "flag") => all_but(0b11 | 1 << 4 | 1 << 5),
        ("bAction", "flag") => all_but(0b111),
        ("bAction", "idroot") | ("ActionSlot", "slot_flags") | ("bActionGroup", "channels") => Skip,
        ("bActionGroup", "flag") => Bits(1 << 2 | 1 << 4),
        ("NlaTrack", "flag") => all_but(0b11 | 1 << 16),
        ("NlaTrack", "index") => Skip,
        ("NlaStrip", "flag") => all_but(0b11),
        ("NlaStrip", "influence") => When("flag", 1 << 5, true),
        ("NlaStrip", "strip_time") => When("flag", 1 << 6, true),

        ("bNodeTree", "view_center" | "view_width" | "cur_index" | "init" | "update" | "is_updating" | "done"
            | "nested_node_refs_num" | "viewer_border" | "flag" | "next_node_identifier_seed") => Skip,
        // Of a node's flags: the active output, muted, and a colour of its own.
        ("bNode", "flag") => Bits(1 << 6 | 1 << 9 | 1 << 15),
        ("bNode", "ui_order" | "num_panel_states" | "height" | "totr" | "butr" | "prvr" | "miniwidth" | "done"
            | "level" | "update" | "need_exec" | "lasty" | "preview_xsize" | "preview_ysize" | "offsetx" | "offsety") => Skip,
        // Drawn at random for each node of an old file, whenever that is opened.
        ("bNode", "identifier") => Skip,
        // A copy of `energy_new`, written for Blender 3.
        ("Lamp", "energy") => Skip,
        // A frame fits itself round its nodes whenever it is drawn.
        ("bNode", "locx" | "locy" | "location" | "width") => Unless("type", 5),
        ("bNodeSocket", "flag" | "link" | "stack_index" | "own_index" | "to_index" | "display_shape" | "limit"
            | "locx" | "locy" | "label" | "short_label" | "description") => Skip,
        ("bNodeLink", "flag") => Bits(1 << 4),
        ("CurveMapping", "flag") => all_but(0b1110),
        ("CurveMapping", "cur" | "curr" | "sample" | "bwmul") | ("ColorBand", "cur") => Skip,
        ("CurveMap", "curve" | "totpoint" | "flag" | "default_handle_type") => Keep,
        ("CurveMap", _) => Skip,
        ("CurveMapPoint", "flag") => all_but(SELECT),
        ("CurveProfile", "segments_len" | "table" | "segments" | "view_rect") => Skip,
        ("CurveProfilePoint", "flag" | "profile") => Skip,
        ("CurveProfilePoint", "h1_loc") => When("h1", 0b100, true),
        ("CurveProfilePoint", "h2_loc") => When("h2", 0b100, true),
        ("Material", "pr_type" | "pr_texture" | "pr_flag" | "paint_active_slot" | "paint_clone_slot" | "tot_slots") => Skip,
        ("Material", "flag") => all_but(1 << 1 | 1 << 2),
        ("Image", "gpuframenr" | "gpuflag" | "gpu_pass" | "gpu_layer" | "gpu_view" | "lastused" | "lastframe" | "ok"
            | "renderslots" | "render_slot" | "last_render_slot" | "packedfile" | "anims" | "autosave_packedfiles") => Skip,
        ("Image", "flag") => all_but(1 << 5),
        ("ImageTile", "ok") | ("ImageUser", "framenr" | "scene" | "ok" | "multi_index" | "multiview_eye") => Skip,
        ("ImageUser", "flag") => Bits(1),
        ("MovieClipUser", "framenr") | ("MovieClip", "lastframe" | "lastsize") => Skip,
        ("Text", "curl" | "sell" | "curc" | "selc" | "mtime") => Skip,
        ("Palette", "active_color") | ("PaintCurve", "add_index") => Skip,
        // Whether it runs when the file is opened, and how it is indented.
        ("Text", "flags") => Bits(1 << 4 | 1 << 10),
        ("bSound", "offset_time" | "audio_channels" | "samplerate" | "tags") => Skip,

        // A cache's settings count, and so does a bake. What merely playing has simulated does not.
        ("PointCache", "mem_cache") => When("flag", 1, true),
        ("SoftBody_Shared", "pointcache") => Skip,
        ("PointCache", "flag") => Bits(1 | 1 << 6 | 1 << 9 | 1 << 11),
        ("PointCache", "step" | "startframe" | "endframe" | "compression" | "name" | "path") => Keep,
        ("PointCache", _) => Skip,
        ("ParticleSystem", "particles" | "totpart") => When("flag", 1 << 11, true),
        ("ParticleSystem", "flag") => Bits(0b1_1110 | 1 << 11),
        ("ParticleSystem", "cfra" | "tree_frame" | "bvhtree_frame" | "totchild" | "totunexist" | "totcached"
            | "totchildcache" | "recalc" | "imat" | "dt_frac" | "lattice_strength" | "pointcache" | "pathcachebufs"
            | "childcachebufs") => Skip,
        // Loading turns 0 into 1.
        ("ParticleSettings", "trail_count") => When("trail_count", !1, true),
        ("ParticleData", name) if name != "hair" && name != "totkey" => Skip,
        ("HairKey", "world_co" | "editflag") => Skip,
        ("ClothModifierData", "point_cache" | "hair_grid_min" | "hair_grid_max" | "hair_grid_res" | "hair_grid_cellsize") => Skip,
        ("ClothSimSettings", "dt" | "avg_spring_len" | "timescale") => Skip,
        ("SoftBody", "totpoint" | "totspring" | "last_frame" | "pointcache" | "lcom" | "lrot" | "lscale") => Skip,
        ("RigidBodyOb", "flag") => all_but(0b110),
        ("RigidBodyOb", "pos" | "orn") => Skip,
        ("RigidBodyCon", "flag") => all_but(0b10),
        ("RigidBodyWorld", "ltime" | "numbodies" | "objects" | "pointcache" | "ptcaches") => Skip,
        ("RigidBodyWorld", "flag") => all_but(0b10),
        ("RigidBodyWorld_Shared", "pointcache") => Skip,
        ("PartDeflect", name) if name.starts_with("drawvec") => Skip,

        // Membership and visibility are read as relations of the object or collection that they concern.
        ("Collection", "gobject" | "children" | "view_layer" | "tag") => Skip,
        ("Collection", "flag") => Bits(1 | 1 << 1 | 1 << 3),
        ("ViewLayer", "object_bases" | "basact" | "layer_collections" | "stats" | "object_bases_array") => Skip,
        ("ViewLayer", "flag") => all_but(1 << 3),
        // Whether simulations have a range of their own.
        ("Scene", "flag") => Bits(1 << 6),
        ("Scene", "basact" | "layact" | "fps_info" | "playback_loop_mode") => Skip,
        ("Base", "flag" | "flag_legacy" | "selcol" | "sx" | "sy") => Skip,
        ("RenderData", "cfra" | "subframe" | "psfra" | "pefra" | "flag" | "actlay" | "actview" | "framelen") => Skip,
        ("AudioData", "flag") => Bits(1),
        ("TimeMarker", "flag") => Skip,
        ("Editing", "seqbase" | "channels" | "proxy_dir" | "proxy_storage") => Keep,
        ("Editing", _) => Skip,
        ("Sequence", "flag") => all_but(0b1111),
        ("Sequence", "startdisp" | "enddisp" | "tmp" | "lib" | "anims" | "sfra") | ("Strip", "us" | "done") => Skip,
        ("SeqRetimingHandle", "flag") => all_but(1 << 2),
        ("Library", "name" | "packedfile" | "archive_parent_library") => Keep,
        ("Library", _) => Skip,

        _ if is_transient(type_name) || is_transient_name(field) => Skip,
        _ => Keep,
    }
}
