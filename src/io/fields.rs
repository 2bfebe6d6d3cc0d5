//! What a record's fields mean, and how their bytes become numbers.

/// A field's meaning, as its name gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    X,
    Y,
    Z,
    Intensity,
    Time,
}

impl Role {
    /// The names in use, best first, in lower case and without punctuation.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::X => &["x"],
            Self::Y => &["y"],
            Self::Z => &["z"],
            Self::Intensity => {
                &["intensity", "intensities", "i", "reflectivity", "reflectance", "remission"]
            }
            Self::Time => &[
                "t",
                "time",
                "timestamp",
                "offsettime",
                "timeoffset",
                "pointtimeoffset",
                "pointtime",
                "timestamps",
                "times",
                "stamp",
                "stamps",
                "gpstime",
            ],
        }
    }
}

/// Which of `names` plays `role`, whatever its case and punctuation.
pub(crate) fn find_field<S: AsRef<str>>(
    names: impl IntoIterator<Item = S>,
    role: Role,
) -> Option<usize> {
    let ranks = names.into_iter().enumerate().filter_map(|(index, name)| {
        let name = plain_name(name.as_ref());
        // CloudCompare prefixes every field that is not a coordinate.
        let name = name.strip_prefix("scalar").unwrap_or(&name);
        Some((role.names().iter().position(|known| *known == name)?, index))
    });
    ranks.min().map(|(_, index)| index)
}

pub(super) fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Where the values that we keep are: field indices, text columns or byte positions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns<T> {
    pub xyz: [T; 3],
    pub intensity: Option<T>,
    pub time: Option<T>,
}

impl<T> Columns<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Columns<U> {
        Columns {
            xyz: self.xyz.map(&convert),
            intensity: self.intensity.map(&convert),
            time: self.time.map(&convert),
        }
    }
}

impl Columns<usize> {
    pub fn by_name(names: &[String]) -> Result<Self, String> {
        let find = |role| find_field(names, role);
        let [Some(x), Some(y), Some(z)] = [Role::X, Role::Y, Role::Z].map(find) else {
            return Err(format!(
                "it lacks one of the fields x, y and z: it has {}; export the points with all \
                 three coordinates",
                super::quoted(&names.join(" "))
            ));
        };
        Ok(Self { xyz: [x, y, z], intensity: find(Role::Intensity), time: find(Role::Time) })
    }
}

/// The type of a stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Type {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The number at the start of `bytes`. Nanoseconds since 1970 come out within 128 ns.
    #[inline(always)]
    pub fn decode(self, bytes: &[u8], big_endian: bool) -> f64 {
        macro_rules! number {
            ($type:ty) => {{
                let raw = bytemuck::pod_read_unaligned(&bytes[..size_of::<$type>()]);
                if big_endian { <$type>::from_be_bytes(raw) } else { <$type>::from_le_bytes(raw) }
            }};
        }
        match self {
            Self::I8 => number!(i8).into(),
            Self::U8 => number!(u8).into(),
            Self::I16 => number!(i16).into(),
            Self::U16 => number!(u16).into(),
            Self::I32 => number!(i32).into(),
            Self::U32 => number!(u32).into(),
            Self::I64 => number!(i64) as f64,
            Self::U64 => number!(u64) as f64,
            Self::F32 => number!(f32).into(),
            Self::F64 => number!(f64),
        }
    }
}
