//! How values are written in a file, and converting a buffer to and from that form.

use std::rc::Rc;

use tutti_core::{Buffer, Comm, Mirror, Result, fail};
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

// SAFETY: the memory is left to the access until it ends, and one thread at a time works on an access.
unsafe impl Sync for Data {}

impl Data {
    /// # Safety
    /// As for [`Buffer::new`].
    pub unsafe fn new(direction: Direction, base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self::of(direction, Buffer::new(base, count, datatype)?, base, count, datatype)) }
    }

    /// # Safety
    /// `buffer` must have been made of the last three.
    pub unsafe fn of(direction: Direction, buffer: Buffer, base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        Self { direction, base, datatype: datatype.clone(), count, buffer }
    }

    fn pack_external32(&self, stored: &mut [u8]) {
        assert_eq!(stored.len(), self.count * self.datatype.external32_size());
        // SAFETY: there are `count` elements, and `stored` has their external size.
        unsafe { self.datatype.pack_external32(self.base, self.count, stored.as_mut_ptr()) };
    }

    /// Fills the first `len` packed bytes. `stored` has room for all the elements.
    fn unpack_external32(&self, len: usize, stored: &[u8]) -> Result<()> {
        assert_eq!(stored.len(), self.count * self.datatype.external32_size());
        // Only whole elements can be converted, so the rest of the last is put back.
        let count = len.div_ceil(self.datatype.size());
        let rest = self.buffer.slice(len, count * self.datatype.size() - len).to_vec()?;
        // SAFETY: there are at least `count` elements, and `stored` has their external size.
        unsafe { self.datatype.unpack_external32(self.base, count, stored.as_ptr()) };
        self.buffer.write(len, &rest);
        Ok(())
    }
}

/// A representation that the user has registered.
pub trait Converter {
    fn name(&self) -> &[u8];

    /// The bytes that a predefined type takes in the file.
    fn size_of(&self, basic: Basic) -> Result<usize>;

    /// Whether there is a conversion in this direction. If not, the bytes move as they are.
    fn converts(&self, direction: Direction) -> bool;

    /// Converts the first `len` packed bytes of `data` to or from `stored`, which is as long as they are in the file.
    fn convert(&self, data: &Data, len: usize, stored: &mut [u8]) -> Result<()>;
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

    /// The bytes that one of `datatype` takes in a file.
    fn size_of(&self, datatype: &Datatype) -> Result<usize> {
        Ok(if let Self::External32 = self { datatype.external32_size() } else { self.in_file(datatype)?.size() })
    }

    /// The bytes that the file is to take or give for `data`.
    pub(crate) fn stage(&self, comm: &Comm, mut data: Data) -> Result<Staged> {
        let size = match self {
            Self::External32 => self.size_of(&data.datatype)?,
            Self::Registered(converter) if converter.converts(data.direction) => self.size_of(&data.datatype)?,
            _ => return Ok(Staged { buffer: data.buffer.clone(), data, conversion: None }),
        };
        // SAFETY: the buffer was made of these.
        let mirror = unsafe { Mirror::new(data.buffer, data.base, data.count, &data.datatype) }?;
        (data.base, data.buffer) = (mirror.base, mirror.buffer.clone());
        let (len, mut stored) = (size.saturating_mul(data.count), Vec::new());
        if stored.try_reserve_exact(len).is_err() {
            fail!(NoMem, "no memory to convert {len} bytes");
        }
        comm.outside(|| stored.resize(len, 0));
        if data.direction == Direction::Write && len > 0 {
            match self {
                Self::Registered(converter) => converter.convert(&data, data.buffer.len(), &mut stored)?,
                _ => comm.outside(|| data.pack_external32(&mut stored)),
            }
        }
        // SAFETY: the vector is kept beside the buffer, and is not touched until the access has ended.
        let buffer = unsafe { Buffer::bytes(stored.as_mut_ptr(), len) };
        Ok(Staged { data, buffer, conversion: Some((self.clone(), stored, mirror)) })
    }

    /// The bytes in memory and in the file of the whole predefined items in `len` stored bytes of an array of `datatype`.
    fn whole_items(&self, datatype: &Datatype, len: usize) -> Result<(usize, usize)> {
        let (mut packed, mut stored) = (0, 0);
        let mut members = vec![(usize::MAX, datatype.clone())].into_iter();
        while let Some((count, member)) = members.next().filter(|_| stored < len) {
            let size = self.size_of(&member)?;
            let whole = (len - stored).checked_div(size).map_or(count, |fitting| fitting.min(count));
            (packed, stored) = (packed + whole * member.size(), stored + whole * size);
            if whole < count {
                members = if member.as_basic().is_some() { Vec::new() } else { member.members().collect() }.into_iter();
            }
        }
        Ok((packed, stored))
    }
}

/// The user's data in the file's representation.
pub(crate) struct Staged {
    data: Data,
    pub buffer: Buffer,
    conversion: Option<(Representation, Vec<u8>, Mirror)>,
}

impl Staged {
    pub fn direction(&self) -> Direction {
        self.data.direction
    }

    /// Ends an access that moved `len` bytes of the file, and returns how many of the user's that is.
    pub fn finish(self, comm: &Comm, len: usize) -> Result<usize> {
        let Some((representation, mut stored, mirror)) = self.conversion.filter(|_| len > 0) else { return Ok(len) };
        let data = &self.data;
        let (packed, len) = if len == stored.len() {
            (data.buffer.len(), len)
        } else {
            representation.whole_items(&data.datatype, len)?
        };
        if data.direction == Direction::Read && len > 0 {
            match representation {
                Representation::Registered(converter) => converter.convert(data, packed, &mut stored[..len])?,
                _ => comm.outside(|| data.unpack_external32(packed, &stored))?,
            }
            mirror.write_back();
        }
        Ok(packed)
    }
}
