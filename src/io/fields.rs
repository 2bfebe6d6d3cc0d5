//! What a record's fields mean, and how their bytes become numbers.

/// A field's meaning, as its name gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role<'a> {
    X,
    Y,
    Z,
    Intensity,
    /// With its name, if the user has declared it.
    Time(Option<&'a str>),
}

/// What a time's name may end in.
const TIME_UNITS: &str = "s sec secs seconds ms msec millis milliseconds us usec micros \
                          microseconds ns nsec nsecs nanos nanosec nanoseconds";

impl Role<'_> {
    /// The names in use, best first, in lower case and without punctuation.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::X => &["x"],
            Self::Y => &["y"],
            Self::Z => &["z"],
            Self::Intensity => {
                &["intensity", "intensities", "i", "reflectivity", "reflectance", "remission"]
            }
            Self::Time(_) => &[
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
                "reltime",
                "relativetime",
                "timerel",
                "toffset",
            ],
        }
    }
}

/// Which of `names` plays `role`, whatever its case and punctuation.
pub(crate) fn find_field<S: AsRef<str>>(
    names: impl IntoIterator<Item = S>,
    role: Role<'_>,
) -> Option<usize> {
    let names = Vec::from_iter(names.into_iter().map(|name| plain_name(name.as_ref())));
    // CloudCompare prefixes every field that is not a coordinate.
    let bare = names.iter().map(|name| name.strip_prefix("scalar").unwrap_or(name)).enumerate();
    if let Role::Time(Some(declared)) = role {
        let declared = plain_name(declared);
        return bare.clone().position(|(index, name)| name == declared || names[index] == declared);
    }
    let rank = |name: &str| role.names().iter().position(|known| *known == name);
    let exact = bare.clone().filter_map(|(index, name)| Some((rank(name)?, index))).min();
    if exact.is_some() || role != Role::Time(None) {
        return exact.map(|(_, index)| index);
    }
    let with_units = bare.filter_map(|(index, name)| {
        let ranks = TIME_UNITS.split(' ').filter_map(|unit| rank(name.strip_suffix(unit)?));
        Some((ranks.min()?, index))
    });
    // Two of one name, such as `time_sec` and `time_nsec`, are each a half.
    let with_units = Vec::from_iter(with_units);
    let &(best, index) = with_units.iter().min()?;
    (with_units.iter().filter(|it| it.0 == best).count() == 1).then_some(index)
}

/// The problem with a declared time field that is not among `names`, or holds no single number.
pub(crate) fn unknown_field(declared: &str, names: &[String]) -> String {
    let [declared, names] = [declared, &names.join(" ")].map(super::quoted);
    format!("it has no field {declared} with a time in it; give `time_field` one of {names}")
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
    pub fn by_name(names: &[String], time_name: Option<&str>) -> Result<Self, String> {
        let find = |role| find_field(names, role);
        let [Some(x), Some(y), Some(z)] = [Role::X, Role::Y, Role::Z].map(find) else {
            return Err(format!(
                "it lacks one of the fields x, y and z: it has {}; export the points with all \
                 three coordinates",
                super::quoted(&names.join(" "))
            ));
        };
        Ok(Self {
            xyz: [x, y, z],
            intensity: find(Role::Intensity),
            time: find(Role::Time(time_name)),
        })
    }
}

/// The type of a stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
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
    /// Eight bytes with no stated type: a time as an integer or a double.
    Word,
}

impl Type {
    /// The one number that `count` of these make, as a time. Drivers spell wide types as bytes,
    /// since `PointField` had no 64-bit integer. Several numbers are no time.
    pub fn joined(self, count: usize) -> Option<Self> {
        match (self.bytes(), count) {
            (_, 1) => Some(self),
            (1, 2) => Some(Self::U16),
            (1, 4) => Some(Self::U32),
            (1, 8) => Some(Self::Word),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Word => 8,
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
            // Until 2110, nanoseconds since 1970 are less than this when they are read as a double.
            Self::Word if (1e-12..1e19).contains(&number!(f64).abs()) => number!(f64),
            Self::Word => number!(i64) as f64,
        }
    }
}
