//! `std_msgs/Header`, and strings.

use serde::{Deserialize, Deserializer};

use super::dialect::Dialect;
use crate::base::cloud::Cloud;
use crate::io::recording::Scan;

/// A string, which need not be UTF-8, without the NUL that ends it in CDR.
pub(super) struct Text(pub String);

impl<'a> Deserialize<'a> for Text {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(input)?;
        Ok(Self(String::from_utf8_lossy(bytes).trim_end_matches('\0').into()))
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct Header<D: Dialect> {
    _sequence: D::Sequence,
    seconds: D::Seconds,
    nanoseconds: u32,
    pub frame_id: Text,
}

impl<D: Dialect> Header<D> {
    pub fn time_s(&self) -> f64 {
        self.seconds.into() as f64 + 1e-9 * f64::from(self.nanoseconds)
    }

    pub fn time_ns(&self) -> i128 {
        i128::from(self.seconds.into()) * 1_000_000_000 + i128::from(self.nanoseconds)
    }

    pub fn scan(self, cloud: Cloud) -> Scan {
        let (time_s, stamp_ns, frame_id) = (self.time_s(), self.time_ns() as i64, self.frame_id.0);
        Scan { time_s, name: String::new(), cloud, frame_id, topic: String::new(), stamp_ns }
    }
}
