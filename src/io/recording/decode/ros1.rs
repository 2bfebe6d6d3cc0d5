//! ROS 1's encoding for serde: little-endian values with no padding, and a count before a sequence.
//!
//! The `serde_rosmsg` crates are not used: they copy a cloud's bytes where this borrows them.

use serde::de::value::Error;
use serde::de::{self, DeserializeSeed, Error as _, SeqAccess, Visitor};

use super::CUT_SHORT;

/// The bytes that are left.
pub(super) struct Deserializer<'a>(pub &'a [u8]);

impl Deserializer<'_> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(|| Error::custom(CUT_SHORT))?;
        self.0 = rest;
        Ok(*first)
    }

    fn count(&mut self) -> Result<usize, Error> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }
}

macro_rules! numbers {
    ($($type:ty: $deserialize:ident $visit:ident),*) => {$(
        fn $deserialize<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(<$type>::from_le_bytes(self.array()?))
        }
    )*};
}

impl<'a> de::Deserializer<'a> for &mut Deserializer<'a> {
    type Error = Error;

    numbers!(
        i8: deserialize_i8 visit_i8,
        u8: deserialize_u8 visit_u8,
        u16: deserialize_u16 visit_u16,
        u32: deserialize_u32 visit_u32,
        u64: deserialize_u64 visit_u64,
        f32: deserialize_f32 visit_f32
    );

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let count = self.count()?;
        let bytes = self.0.split_off(..count).ok_or_else(|| Error::custom(CUT_SHORT))?;
        visitor.visit_borrowed_bytes(bytes)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let count = self.count()?;
        self.deserialize_tuple(count, visitor)
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, left: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Items { input: self, left })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("its definition has a type that is not read"))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i16 i32 i64 f64 char str string byte_buf option unit_struct newtype_struct
        tuple_struct map enum identifier ignored_any
    }
}

struct Items<'a, 'b> {
    input: &'b mut Deserializer<'a>,
    left: usize,
}

impl<'a> SeqAccess<'a> for Items<'a, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.input).map(Some)
    }
}
