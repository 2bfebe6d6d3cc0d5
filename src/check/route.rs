//! Along a route, a weak stretch outlasts its places: a track that has been let go is taken up again
//! only after places that are unmistakable.

use super::place::CheckedPlace;

/// The filter carries a track through fewer weak places in a row than this.
const CARRIED_PLACES: u32 = 5;
/// It is then weak for one unmistakable place for each weak one, up to this many.
const MAX_OWED: u32 = 20;
/// Such a place has no look-alike, and this much support.
const UNMISTAKABLE_SUPPORT: f64 = 40.0;

/// Marks the places that follow a weak stretch, or a weak start.
pub(super) fn prolong_weak_stretches(places: &mut [CheckedPlace]) {
    let (mut owed, mut is_let_go, mut directions) = (0, false, Vec::new());
    for (index, place) in places.iter_mut().enumerate() {
        if place.is_weak {
            owed = MAX_OWED.min(owed + if index == 0 { CARRIED_PLACES } else { 1 });
            is_let_go |= owed >= CARRIED_PLACES;
            directions.clone_from(&place.weak_directions);
            continue;
        }
        let is_unmistakable =
            place.weakest_support >= UNMISTAKABLE_SUPPORT && place.look_alike.is_none();
        owed = if is_let_go { owed - u32::from(is_unmistakable) } else { 0 };
        is_let_go = owed > 0;
        if is_let_go {
            (place.is_weak, place.follows_weak, place.weak_directions) =
                (true, true, directions.clone());
        }
    }
}
