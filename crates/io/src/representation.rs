//! How values are written in a file, and converting a buffer to and from that form.

use std::rc::Rc;

use tutti_core::{Buffer, Result, fail};
use tutti_datatype::{Basic, Datatype};

use crate::Direction;

/// The memory of an access, and which way it moves.
pub struct Data {
    pub direction: Direction,
    pub base: *mut u8,
    pub datatype: Datatype,
    count: usize,
    buffer: Buffer,
}

impl Data {
    /// # Safety
    /// As for [`Buffer::new`].
    pub unsafe fn new(direction: Direction, base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self> {
        // SAFETY: the caller's promise.
        let buffer = unsafe { Buffer::new(base, count, datatype) }?;
        Ok(Self { direction, base, datatype: datatype.clone(), count, buffer })
    }
}

/// A representation that the user has registered.
pub trait Converter {
    fn name(&self) -> &[u8];

    /// The bytes that a predefined type takes in the file.
    fn size_of(&self, basic: Basic) -> Result<usize>;

    /// Whether there is a conversion in this direction. If not, the bytes move as they are.
    fn converts(&self, direction: Direction) -> bool;

    /// Converts the first `count` elements of `data` to or from `stored`, which is as long as they are in the file.
    fn convert(&self, data: &Data, count: usize, stored: &mut [u8]) -> Result<()>;
}

#[derive(Clone)]
pub enum Representation {
    Native,
    /// The same as the native one.
    Internal,
    External32,
    Registered(Rc<dyn Converter>),
}

impl Representation {
    pub const PREDEFINED: [Self; 3] = [Self::Native, Self::Internal, Self::External32];

    pub fn name(&self) -> &[u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(converter) => converter.name(),
        }
    }

    /// `datatype` as it lies in a file.
    pub fn in_file(&self, datatype: &Datatype) -> Result<Datatype> {
        match self {
            Self::Native | Self::Internal => Ok(datatype.clone()),
            Self::External32 => datatype.with_sizes(&|basic| Ok(Datatype::basic(basic).external32_size())),
            Self::Registered(converter) => datatype.with_sizes(&|basic| converter.size_of(basic)),
        }
    }

    /// The bytes that the file is to take or give for `data`.
    pub(crate) fn stage(&self, data: Data) -> Result<Staged> {
        let size = match self {
            Self::External32 => data.datatype.external32_size(),
            Self::Registered(converter) if converter.converts(data.direction) => self.in_file(&data.datatype)?.size(),
            _ => return Ok(Staged { buffer: data.buffer.clone(), data, conversion: None }),
        };
        let (len, mut stored) = (size.saturating_mul(data.count), Vec::new());
        if stored.try_reserve_exact(len).is_err() {
            fail!(NoMem, "no memory to convert {len} bytes");
        }
        stored.resize(len, 0);
        if data.direction == Direction::Write {
            self.convert(&data, data.count, &mut stored)?;
        }
        // SAFETY: the vector is kept beside the buffer, and is not touched until the access has ended.
        let buffer = unsafe { Buffer::bytes(stored.as_mut_ptr(), len) };
        Ok(Staged { data, buffer, conversion: Some((self.clone(), stored)) })
    }

    fn convert(&self, data: &Data, count: usize, stored: &mut [u8]) -> Result<()> {
        // SAFETY: `data` has at least `count` elements, and `stored` has their external size.
        unsafe {
            match (self, data.direction) {
                _ if stored.is_empty() => {}
                (Self::Registered(converter), _) => converter.convert(data, count, stored)?,
                (_, Direction::Read) => data.datatype.unpack_external32(data.base, count, stored.as_ptr()),
                (_, Direction::Write) => data.datatype.pack_external32(data.base, count, stored.as_mut_ptr()),
            }
        }
        Ok(())
    }
}

/// The user's data in the file's representation.
pub(crate) struct Staged {
    data: Data,
    pub buffer: Buffer,
    conversion: Option<(Representation, Vec<u8>)>,
}

impl Staged {
    pub fn direction(&self) -> Direction {
        self.data.direction
    }

    /// Ends an access that moved `len` bytes of the file, and returns how many of the user's that is.
    pub fn finish(self, len: usize) -> Result<usize> {
        let Some((representation, mut stored)) = self.conversion.filter(|_| len > 0) else { return Ok(len) };
        let size = stored.len() / self.data.count;
        let count = len / size;
        if self.data.direction == Direction::Read {
            representation.convert(&self.data, count, &mut stored[..count * size])?;
        }
        Ok(count * self.data.datatype.size())
    }
}
