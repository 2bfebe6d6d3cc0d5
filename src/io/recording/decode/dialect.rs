//! What differs between the encodings of one message.

use std::marker::PhantomData;

use byteorder::ByteOrder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{CUT_SHORT, ros1};

/// An encoding. A type that is `()` takes no bytes in it.
pub(super) trait Dialect {
    /// The count that starts a header.
    type Sequence: DeserializeOwned;
    /// A stamp's whole seconds.
    type Seconds: DeserializeOwned + Copy + Into<i64>;
    /// The size in bytes that precedes a sequence of structs.
    type Delimiter: DeserializeOwned;
    /// The bits of an 8-byte number.
    type Wide: DeserializeOwned + Into<u64>;

    /// No claimed length sizes a buffer: bytes are borrowed, and a `Vec` grows as its items come.
    fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, String>;
}

pub(super) struct Ros1;

impl Dialect for Ros1 {
    type Sequence = u32;
    type Seconds = u32;
    type Delimiter = ();
    type Wide = u64;

    fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, String> {
        T::deserialize(&mut ros1::Deserializer(body)).map_err(|error| error.to_string())
    }
}

/// Plain CDR, as ROS 2 writes it.
pub(super) struct Cdr<Order>(PhantomData<Order>);

impl<Order: ByteOrder> Dialect for Cdr<Order> {
    type Sequence = ();
    type Seconds = i32;
    type Delimiter = ();
    type Wide = u64;

    fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, String> {
        match cdr_encoding::from_bytes::<T, Order>(body) {
            Ok((value, _)) => Ok(value),
            Err(cdr_encoding::Error::Eof) => Err(CUT_SHORT.into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Plain CDR of version 2, which delimits sequences of structs and aligns nothing to 8 bytes.
pub(super) struct Xcdr2<Order>(PhantomData<Order>);

impl<Order: ByteOrder> Dialect for Xcdr2<Order> {
    type Sequence = ();
    type Seconds = i32;
    type Delimiter = u32;
    type Wide = Halves<Order>;

    fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, String> {
        Cdr::<Order>::parse(body)
    }
}

/// An 8-byte number that is aligned to 4.
#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct Halves<Order>([u32; 2], PhantomData<Order>);

impl<Order: ByteOrder> From<Halves<Order>> for u64 {
    fn from(halves: Halves<Order>) -> Self {
        let mut bytes = [0; 8];
        Order::write_u32_into(&halves.0, &mut bytes);
        Order::read_u64(&bytes)
    }
}
