//! Differences that Blender's own arithmetic makes. Parenting, or a trip through Edit Mode, turns a transform into a
//! matrix and back, which changes its last digits.

use model::structure::Stored;

/// About twenty steps of a 32-bit number near 1.
const OF_ANGLES_AND_SCALES: f64 = 2.5e-6;
/// Two to five steps, of the largest coordinate: a tenth of a millimetre still counts 100 m from the origin.
const OF_POSITIONS: f64 = 3e-7;
/// A roll is recovered from the bone's matrix by an arc tangent, which loses more.
const OF_ROLLS: f64 = 2e-5;

pub fn is_rounding(holder: &str, path: &str, before: &Stored, after: &Stored) -> bool {
    let (Stored::Floats(before), Stored::Floats(after)) = (before, after) else { return false };
    let largest = before.iter().chain(after).fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let tolerance = match (holder, path.rsplit('.').next().unwrap_or_default()) {
        ("Object" | "bPoseChannel", "size") => OF_ANGLES_AND_SCALES * largest,
        ("Object" | "bPoseChannel", "rot" | "eul" | "quat" | "rotAxis" | "rotAngle") => {
            OF_ANGLES_AND_SCALES * largest.max(1.0)
        }
        ("Object" | "bPoseChannel", "loc") | ("Object", "parentinv") | ("Bone", "head" | "tail") => {
            OF_POSITIONS * largest.max(2.0)
        }
        ("Bone", "roll") => OF_ROLLS,
        _ => return false,
    };
    before.len() == after.len() && before.iter().zip(after).all(|(old, new)| (old - new).abs() <= tolerance)
}
