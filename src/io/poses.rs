//! Poses in text.

use std::path::Path;

use nalgebra::{Isometry3, Matrix3, Quaternion, Rotation3, UnitQuaternion};

use super::fields::plain_name;
use super::source::Source;
use super::text::cells::{Cells, Separator};
use super::text::table::Table;
use super::{detect, quoted};
use crate::base::error::{Error, Result};

const FORMS: &str = "give \"x y z roll pitch yaw\" in metres and radians, \"x y z qx qy qz qw\", \
                     or the 12 or 16 numbers of a matrix, row by row";
const TUM_FORM: &str = "give \"time x y z qx qy qz qw\"";
/// The largest entry of RᵀR - I that rounding a rotation to two decimals explains.
const MAX_ROUNDING: f64 = 0.02;

/// Parses `x y z roll pitch yaw` (metres and radians, R = Rz Ry Rx), `x y z qx qy qz qw`, the
/// same after a time as in a TUM trajectory, or the 12 or 16 numbers of a matrix row by row,
/// separated by spaces or commas.
///
/// ```
/// let pose = ndt_match::io::parse_pose("1, -2, 0.5, 0, 0, 1.57")?;
/// assert_eq!(pose.translation.y, -2.0);
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub fn parse_pose(text: &str) -> Result<Isometry3<f64>> {
    let pose =
        numbers(&typed(&text.replace(['\r', '\n'], " "))).and_then(|values| pose_from(&values));
    pose.map_err(|problem| Error::Invalid(format!("{} is not a pose: {problem}", quoted(text))))
}

/// A pose from the numbers that [`parse_pose`] takes. `name` says in an error what it was for.
pub(crate) fn pose_from_numbers(values: &[f64], name: &str) -> Result<Isometry3<f64>> {
    let pose = match values.iter().all(|value| value.is_finite()) {
        true => pose_from(values),
        false => Err("it has a NaN or an infinity; check where it comes from".into()),
    };
    pose.map_err(|problem| Error::Invalid(format!("{name} is not a pose: {problem}")))
}

/// A line in a dialect of its own, as typed by hand.
fn typed(line: &str) -> Cells {
    let mut cells = Cells::sniff(&[line.to_owned()], 3);
    if cells.split(line).words() > 0 {
        cells.separator = Separator::Any;
        cells.split(line);
    }
    cells
}

/// Reads a file with a 4x4 or 3x4 matrix, or with one line as for [`parse_pose`].
///
/// A rotation with rounded digits is made exact. One that scales, shears or mirrors is refused.
pub fn read_pose(path: impl AsRef<Path>) -> Result<Isometry3<f64>> {
    let mut source = open_text(path.as_ref())?;
    let mut rows = Vec::new();
    for_each_row(&mut source, false, |values| {
        rows.push(values);
        match rows.len() {
            ..=4 => Ok(()),
            _ => Err("one pose has at most 4 rows; keep one 4x4 matrix or one line".into()),
        }
    })?;
    if rows.len() > 1 && (rows.len() < 3 || rows.iter().any(|row| row.len() != 4)) {
        return Err(source.error("its rows are not one pose; keep one 4x4 matrix or one line"));
    }
    pose_from(&rows.concat()).map_err(|problem| source.error(problem))
}

/// Reads one pose a line, each as for [`parse_pose`]. `#` starts a comment, and a header may
/// name the columns in another order.
pub fn read_poses(path: impl AsRef<Path>) -> Result<Vec<Isometry3<f64>>> {
    let mut poses = Vec::new();
    for_each_row(&mut open_text(path.as_ref())?, false, |values| {
        poses.push(pose_from(&values)?);
        Ok(())
    })?;
    Ok(poses)
}

/// Reads a TUM trajectory: `time x y z qx qy qz qw` on each line, with times in seconds that do
/// not fall. `#` starts a comment, and a header may name the columns in another order.
pub fn read_trajectory(path: impl AsRef<Path>) -> Result<Vec<(f64, Isometry3<f64>)>> {
    let mut rows: Vec<(f64, _)> = Vec::new();
    for_each_row(&mut open_text(path.as_ref())?, true, |values| {
        let &[time_s, _, _, _, _, _, _, _] = &values[..] else {
            return Err(format!("it has {} numbers; {TUM_FORM}", values.len()));
        };
        let pose = pose_from(&values)?;
        if let Some((last_s, _)) = rows.last().filter(|last| last.0 > time_s) {
            return Err(format!("{time_s} s follows {last_s} s; sort the lines by time"));
        }
        rows.push((time_s, pose));
        Ok(())
    })?;
    Ok(rows)
}

pub(super) fn open_text(path: &Path) -> Result<Source> {
    let mut source = Source::open(path)?;
    detect::require_text(&mut source)?;
    Ok(source)
}

/// Calls `visit` with the numbers of each row, in the standard order, after its time if
/// `is_timed`. There is at least one.
fn for_each_row(
    source: &mut Source,
    is_timed: bool,
    mut visit: impl FnMut(Vec<f64>) -> Result<(), String>,
) -> Result<()> {
    let mut table = Table::open(source, 3)?;
    let named = table.headings().find_map(|(names, _)| {
        named_columns(&names, is_timed).filter(|_| names.len() == table.width)
    });
    let mut rows = 0;
    // Results are told apart by their order, so no line may be passed over.
    while table.next_row(source, |_| true)? {
        let cells = &table.cells;
        let values = match &named {
            Some(columns) if cells.len() == table.width => {
                columns.iter().map(|&(column, scale)| Ok(scale * finite(cells, column)?)).collect()
            }
            _ if cells.words() > 0 => numbers(&typed(cells.line())),
            _ => numbers(cells),
        };
        values.and_then(&mut visit).map_err(|problem| source.line_error(problem))?;
        rows += 1;
    }
    if rows == 0 || table.counts.iter().any(|&count| count != rows) {
        let form = if is_timed { TUM_FORM } else { FORMS };
        return Err(source.error(format!("it holds no pose, or a line with one number; {form}")));
    }
    Ok(())
}

/// The column and the scale to radians of each of a pose's values, if `names` has them all.
fn named_columns(names: &[String], is_timed: bool) -> Option<Vec<(usize, f64)>> {
    let names: Vec<_> = names.iter().map(|name| plain_name(name)).collect();
    let find = |wanted: &str| {
        names.iter().enumerate().find_map(|(column, name)| {
            let name = name.strip_prefix('t').unwrap_or(name);
            match name.strip_prefix(wanted)? {
                "" | "m" | "rad" | "radians" => Some((column, 1.0)),
                "deg" | "degrees" => Some((column, 1f64.to_radians())),
                _ => None,
            }
        })
    };
    let orders = ["x y z roll pitch yaw", "x y z qx qy qz qw"];
    let mut columns: Vec<_> =
        orders.iter().find_map(|order| order.split(' ').map(find).collect())?;
    if is_timed {
        let is_time = |name: &String| name.contains("time") || name.contains("stamp");
        let unused = || (0..names.len()).find(|column| columns.iter().all(|c| c.0 != *column));
        columns.insert(0, (names.iter().position(is_time).or_else(unused)?, 1.0));
    }
    Some(columns)
}

/// Whether `rows` are one matrix, or a trajectory in TUM's or KITTI's form.
pub(super) fn are_poses(rows: &[Cells]) -> bool {
    let rows: Vec<_> = rows.iter().map(|row| numbers(row).unwrap_or_default()).collect();
    let is_matrix = |values: &[f64]| values.len() >= 12 && pose_from(values).is_ok();
    let is_unit = |values: &[f64]| (values.iter().map(|v| v * v).sum::<f64>() - 1.0).abs() < 1e-3;
    let is_pose = |row: &Vec<f64>| {
        is_matrix(row) || (row.len() == 8 && is_unit(&row[4..]) && !is_unit(&row[4..7]))
    };
    is_matrix(&rows.concat()) || 2 * rows.iter().filter(|row| is_pose(row)).count() > rows.len()
}

pub(super) fn finite(cells: &Cells, column: usize) -> Result<f64, String> {
    let value = cells.number(column)?;
    match value.is_finite() {
        true => Ok(value),
        false => Err(format!("{} is not a finite number; give one", quoted(cells.get(column)))),
    }
}

fn numbers(cells: &Cells) -> Result<Vec<f64>, String> {
    let first = cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
    (first..cells.len()).map(|column| finite(cells, column)).collect()
}

fn pose_from(values: &[f64]) -> Result<Isometry3<f64>, String> {
    let (position_m, rotation) = match *values {
        [x, y, z, roll, pitch, yaw] => {
            ([x, y, z], UnitQuaternion::from_euler_angles(roll, pitch, yaw))
        }
        [x, y, z, qx, qy, qz, qw] => {
            let quaternion = Quaternion::new(qw, qx, qy, qz);
            let largest = quaternion.coords.amax();
            if largest < 1e-6 {
                return Err("its quaternion is zero; write 0 0 0 1 for no rotation".into());
            }
            ([x, y, z], UnitQuaternion::new_normalize(quaternion / largest))
        }
        [_, _, _, _, qx, qy, qz, qw] => {
            return match (Quaternion::new(qw, qx, qy, qz).norm() - 1.0).abs() <= MAX_ROUNDING {
                true => pose_from(&values[1..]),
                false => Err(format!(
                    "it has 8 numbers, but its quaternion is not of unit length; {TUM_FORM}"
                )),
            };
        }
        _ if matches!(values.len(), 12 | 16) => {
            let mut last_row = values[12..].iter().zip([0.0, 0.0, 0.0, 1.0]);
            if last_row.any(|(value, wanted)| (value - wanted).abs() > 1e-6) {
                return Err("the matrix's last row is not 0 0 0 1; write it row by row, with the \
                            translation in the last column"
                    .into());
            }
            let matrix = Matrix3::from_fn(|row, column| values[4 * row + column]);
            ([values[3], values[7], values[11]], nearest_rotation(matrix)?)
        }
        _ => return Err(format!("it has {} numbers; {FORMS}", values.len())),
    };
    Ok(Isometry3::from_parts(position_m.into(), rotation))
}

fn nearest_rotation(mut matrix: Matrix3<f64>) -> Result<UnitQuaternion<f64>, String> {
    let excess = |matrix: &Matrix3<f64>| matrix.transpose() * matrix - Matrix3::identity();
    if !(excess(&matrix).iter().all(|e| e.abs() <= MAX_ROUNDING) && matrix.determinant() > 0.0) {
        return Err("the matrix is not rigid: it scales, shears or mirrors; give a rotation and \
                    a translation"
            .into());
    }
    // Newton-Schulz steps to the polar factor: each squares the error.
    for _ in 0..5 {
        matrix -= 0.5 * matrix * excess(&matrix);
    }
    Ok(UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(matrix)))
}
