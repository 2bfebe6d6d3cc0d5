//! Reading and writing point clouds, poses and times. `docs/formats.md` describes the formats.

mod atomic;
mod bin;
mod chunk;
mod crs;
mod detect;
pub(crate) mod diagnostics;
mod e57;
mod fields;
mod folder;
mod las;
mod pcd;
mod ply;
mod poses;
pub(crate) mod projection;
mod reader;
pub(crate) mod recording;
mod records;
mod source;
mod text;
mod tiles;
mod times;
mod write;
mod write_tiles;
mod yaml;

pub use atomic::AtomicFile;
pub(crate) use detect::SAVED_MAP_MAGIC;
pub use detect::{FileKind, kind_of};
#[cfg(feature = "messages")]
pub(crate) use fields::{Role, Type, find_field, unknown_field};
pub use folder::is_cloud_name;
pub(crate) use folder::list_clouds;
pub(crate) use poses::pose_from_numbers;
pub use poses::{parse_pose, read_pose, read_poses, read_trajectory};
pub use reader::{CloudReader, read_cloud};
pub use tiles::tile_paths;
pub(crate) use tiles::{TileFile, list_tiles};
pub use times::read_times;
pub use write::{PcdEncoding, check_output_path, write_cloud, write_pcd, write_warnings};
pub(crate) use write_tiles::{check_tiles_path, write_tiles};
pub(crate) use yaml::{Setting, read_settings};

/// How many digits `text` starts with.
fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// A file's own words for a message: short, and with no control character left to act.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
