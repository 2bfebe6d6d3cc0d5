//! Turns a serialized ROS message into a [`Message`]. One serde definition of each type serves
//! every encoding.

mod dialect;
mod header;
#[cfg(feature = "cli")]
pub(crate) mod navigation;
mod point_cloud2;
mod ros1;
mod scans;
mod sensors;

use byteorder::{BigEndian, LittleEndian};

use self::dialect::{Cdr, Dialect, Ros1, Xcdr2};
use super::message::Message;
use super::message_type::MessageType;
use super::point_times::{TimeField, check_time_unit};
use crate::base::error::{Error, Result};
use crate::io::quoted;

const CUT_SHORT: &str = "it ends before its content does";

/// Decodes one serialized message, as a ROS node or a bag has it.
///
/// `message_type` is `sensor_msgs/msg/Imu` or `sensor_msgs/Imu`, and so on. `encoding` is `cdr`,
/// with its four bytes of encapsulation, or `ros1`, with no length in front. A scan's `name` and
/// `topic` are left empty.
pub fn decode(message_type: &str, encoding: &str, bytes: &[u8]) -> Result<Message> {
    decode_with(message_type, encoding, bytes, &TimeField::default())
}

/// As [`decode`], with a declared field for the per-point times of a `PointCloud2` or `PointCloud`.
pub fn decode_with(
    message_type: &str,
    encoding: &str,
    bytes: &[u8],
    time_field: &TimeField,
) -> Result<Message> {
    check_time_unit(time_field.unit_s)?;
    let name = quoted(message_type);
    let Some(message_type) = MessageType::named(message_type) else {
        return Err(Error::Invalid(format!(
            "the type {name} is not decoded; give {DECODED_TYPES}"
        )));
    };
    decode_as(message_type, encoding, bytes, time_field).map_err(|why| {
        let remedy = if why.contains("; ") { "" } else { "; check its type and its encoding" };
        Error::Invalid(format!("a message of type {name} cannot be read: {why}{remedy}"))
    })
}

pub(super) const DECODED_TYPES: &str =
    "PointCloud2, PointCloud, LaserScan, Livox's CustomMsg, Imu, Odometry, NavSatFix or TFMessage";

/// The error is the cause, with a remedy only if the message itself is sound.
pub(super) fn decode_as(
    message_type: MessageType,
    encoding: &str,
    bytes: &[u8],
    time_field: &TimeField,
) -> Result<Message, String> {
    unwrap(Typed(message_type, time_field), encoding, bytes)
}

/// What a message's body is read as, in any dialect.
trait Reading {
    type Output;

    fn parse<D: Dialect>(self, body: &[u8]) -> Result<Self::Output, String>;
}

fn unwrap<R: Reading>(reading: R, encoding: &str, bytes: &[u8]) -> Result<R::Output, String> {
    match (encoding, bytes) {
        ("ros1", _) => reading.parse::<Ros1>(bytes),
        // RTPS's representation identifier: even is big-endian.
        ("cdr", [0, identifier @ (0..=3 | 6..=11), _, _, body @ ..]) => match identifier {
            0 => reading.parse::<Cdr<BigEndian>>(body),
            1 => reading.parse::<Cdr<LittleEndian>>(body),
            6 => reading.parse::<Xcdr2<BigEndian>>(body),
            7 => reading.parse::<Xcdr2<LittleEndian>>(body),
            8 | 9 => Err("it is delimited XCDR2, not plain CDR".into()),
            _ => Err("it is CDR with a parameter list, not plain CDR".into()),
        },
        ("cdr", _) => Err("it is not plain CDR".into()),
        _ => Err(format!("its encoding is {}, not cdr or ros1", quoted(encoding))),
    }
}

struct Typed<'a>(MessageType, &'a TimeField);

impl Reading for Typed<'_> {
    type Output = Message;

    fn parse<D: Dialect>(self, body: &[u8]) -> Result<Message, String> {
        let Self(message_type, time_field) = self;
        Ok(match message_type {
            MessageType::PointCloud2 => {
                Message::Scan(D::parse::<point_cloud2::PointCloud2<D>>(body)?.scan(time_field)?)
            }
            MessageType::PointCloud => {
                Message::Scan(D::parse::<scans::PointCloud<D>>(body)?.scan(time_field)?)
            }
            MessageType::LaserScan => Message::Scan(D::parse::<scans::LaserScan<D>>(body)?.scan()),
            MessageType::Livox => Message::Scan(D::parse::<scans::CustomMsg<D>>(body)?.scan()),
            MessageType::Imu => D::parse::<sensors::Imu<D>>(body)?.message(),
            MessageType::Odometry => D::parse::<sensors::Odometry<D>>(body)?.message(),
            MessageType::NavSatFix => D::parse::<sensors::NavSatFix<D>>(body)?.message(),
            MessageType::Tf => D::parse::<sensors::TfMessage<D>>(body)?.message(),
        })
    }
}
