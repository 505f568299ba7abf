//! Which animation plays. The reader of saved files and the add-on both ask here, so they agree on what is animated.

/// The switches of one NLA track.
#[derive(Clone, Copy)]
pub struct Track {
    pub is_muted: bool,
    pub is_solo: bool,
}

/// For each track, whether Blender writes the properties that its strips key. It does so for all strips of a playing
/// track, also muted ones and outside their frames, where it writes the defaults. A stashed action is on a muted track.
pub fn playing_tracks(uses_nla: bool, tracks: &[Track]) -> Vec<bool> {
    let has_solo = tracks.iter().any(|track| track.is_solo);
    tracks.iter().map(|track| uses_nla && if has_solo { track.is_solo } else { !track.is_muted }).collect()
}

/// What decides whether one F-curve of a playing action writes its property.
#[derive(Clone, Copy)]
pub struct Curve {
    pub is_muted: bool,
    pub is_group_muted: bool,
    /// It has keys, samples, a modifier or a driver.
    pub has_values: bool,
}

impl Curve {
    pub fn plays(self) -> bool {
        self.has_values && !self.is_muted && !self.is_group_muted
    }
}
