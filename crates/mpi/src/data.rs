//! The types that can travel, and how a slice of them is lent to the core.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use num_complex::Complex;
use tutti_core::{Buffer, fail};
use tutti_datatype::{Basic, Datatype};

/// A type that can be sent: an integer of up to 64 bits, a float, a [`Complex`] number, an array of such types, or a struct that derives
/// this trait.
///
/// ```
/// #[derive(Clone, Copy, tutti_mpi::Data)]
/// struct Particle {
///     kind: u8,
///     position: [f64; 3],
/// }
/// ```
///
/// Fields travel in the order of their declaration and without padding, whatever the `repr`. So `Particle` matches
/// a C datatype of one `MPI_UINT8_T` and three `MPI_DOUBLE`.
///
/// A receiver may take a message for any other type, though `mpiexec --check` complains unless one is `u8`. So `bool`,
/// `char`, enums and references, which not all bytes make, are not `Data`.
///
/// # Safety
/// Implement it only by deriving it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent between ranks",
    note = "a struct of numbers can `#[derive(Clone, Copy, Data)]`; send a `bool`, a `char` or an enum as an integer"
)]
pub unsafe trait Data: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: Layout;
}

/// Where the bytes of a [`Data`] lie. Only the derive macro uses it from outside.
#[derive(Clone, Copy)]
pub struct Layout {
    shape: Shape,
    extent: usize,
    /// The bytes that travel.
    packed: usize,
    /// Whether they travel just as they lie in memory.
    is_dense: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Basic(Basic),
    Array(&'static Layout, usize),
    /// Each field has its offset.
    Struct(&'static [(usize, Layout)]),
}

impl Layout {
    pub(crate) const fn of_basic<T>(basic: Basic, packed: usize) -> Self {
        Self { shape: Shape::Basic(basic), extent: size_of::<T>(), packed, is_dense: packed == size_of::<T>() }
    }

    /// The layout of a `T` with these fields, each at its offset.
    pub const fn of_struct<T>(fields: &'static [(usize, Self)]) -> Self {
        let (mut rest, mut packed, mut is_dense) = (fields, 0, true);
        while let [(offset, field), later @ ..] = rest {
            is_dense &= field.is_dense && *offset == packed;
            packed += field.packed;
            rest = later;
        }
        let extent = size_of::<T>();
        Self { shape: Shape::Struct(fields), extent, packed, is_dense: is_dense && packed == extent }
    }

    pub(crate) const fn has_padding(&self) -> bool {
        self.packed < self.extent
    }

    /// The predefined type that this is, or is an array of.
    pub(crate) const fn element(&self) -> Basic {
        match self.shape {
            Shape::Basic(basic) => basic,
            Shape::Array(inner, _) => inner.element(),
            Shape::Struct(_) => panic!("no predefined operation applies to a struct"),
        }
    }

    fn build(&self) -> Result<Datatype, tutti_datatype::Error> {
        match self.shape {
            Shape::Basic(basic) => Ok(Datatype::basic(basic)),
            Shape::Array(inner, len) => Datatype::contiguous(len as i64, &inner.build()?),
            Shape::Struct(fields) => {
                let offsets: Vec<_> = fields.iter().map(|&(offset, _)| offset as isize).collect();
                let types = fields.iter().map(|(_, field)| field.build()).collect::<Result<Vec<_>, _>>()?;
                let whole = Datatype::structure(&vec![1; fields.len()], &offsets, &types)?;
                Datatype::resized(0, self.extent as isize, &whole)
            }
        }
    }
}

macro_rules! numbers {
    ($($type:ty: $basic:ident),*) => {$(
        // SAFETY: any bytes make a number, and it has no padding.
        unsafe impl Data for $type {
            const LAYOUT: Layout = Layout::of_basic::<Self>(Basic::$basic, size_of::<Self>());
        }
    )*};
}

numbers!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, isize: Long, f32: Float, f64: Double);
numbers!(u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64, usize: UnsignedLong);
numbers!(Complex<f32>: CFloatComplex, Complex<f64>: CDoubleComplex);

// SAFETY: an array holds its elements and nothing else.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const LAYOUT: Layout = Layout {
        shape: Shape::Array(&T::LAYOUT, N),
        extent: size_of::<Self>(),
        packed: N * T::LAYOUT.packed,
        is_dense: T::LAYOUT.is_dense,
    };
}

/// The bytes of a `T` in a message.
#[inline(always)]
pub(crate) const fn packed_size<T: Data>() -> usize {
    const { assert!(T::LAYOUT.packed > 0, "a type with no data cannot be sent: send an empty slice of numbers") };
    T::LAYOUT.packed
}

/// How many `T` a message of `bytes` holds.
#[inline(always)]
pub(crate) fn count_in<T: Data>(bytes: usize) -> tutti_core::Result<usize> {
    if !bytes.is_multiple_of(packed_size::<T>()) {
        fail!(Count, "a message of {} bytes is not a whole number of `{}`", { bytes }, std::any::type_name::<T>());
    }
    Ok(bytes / packed_size::<T>())
}

#[inline(always)]
pub(crate) fn datatype<T: Data>() -> Datatype {
    if let Shape::Basic(basic) = T::LAYOUT.shape {
        Datatype::basic(basic)
    } else {
        built(TypeId::of::<T>(), &T::LAYOUT)
    }
}

/// Builds each datatype once. A static cannot be generic, so they share a map.
fn built(id: TypeId, layout: &Layout) -> Datatype {
    static BUILT: Mutex<BTreeMap<TypeId, Datatype>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    built.entry(id).or_insert_with(|| layout.build().expect("a Rust type fits in memory")).clone()
}

pub(crate) fn zero<T: Data>() -> T {
    // SAFETY: any bytes make a `Data`.
    unsafe { std::mem::zeroed() }
}

pub(crate) fn zeros<T: Data>(len: usize) -> Vec<T> {
    vec![zero(); len]
}

/// Whether buffers remember their types, for `TUTTI_CHECK` to compare.
pub(crate) static KEEPS_TYPES: AtomicBool = AtomicBool::new(false);

/// The data of `items`, without their padding.
///
/// # Safety
/// The slice must stay borrowed for as long as an operation uses the result. If that writes, it must be borrowed
/// mutably, and the pointer must come from that borrow.
#[inline(always)]
pub(crate) unsafe fn lend<T: Data>(items: *const [T]) -> Buffer {
    // SAFETY: passed on to the caller. Whatever bytes an operation writes make valid items.
    unsafe {
        if T::LAYOUT.is_dense && !KEEPS_TYPES.load(Relaxed) {
            return Buffer::bytes(items.cast(), items.len() * packed_size::<T>());
        }
        lend_as(items, items.len(), &compared::<T>())
    }
}

/// The datatype of `T` for a message, where `u8` stands for bytes of any type.
pub(crate) fn compared<T: Data>() -> Datatype {
    if TypeId::of::<T>() == TypeId::of::<u8>() { Basic::Byte.into() } else { datatype::<T>() }
}

/// `count` of `datatype` from the start of `items`.
///
/// # Safety
/// As for [`lend`], and they must lie within the slice.
#[inline(never)]
pub(crate) unsafe fn lend_as<T>(items: *const [T], count: usize, datatype: &Datatype) -> Buffer {
    // SAFETY: passed on to the caller.
    unsafe {
        let buffer = Buffer::new(items.cast(), count, datatype).expect("a slice fits in memory");
        if KEEPS_TYPES.load(Relaxed) { buffer.typed(items.cast(), datatype) } else { buffer }
    }
}

/// The same, for an operation that writes.
///
/// # Safety
/// As for [`lend`].
#[inline(always)]
pub(crate) unsafe fn lend_mut<T: Data>(items: &mut [T]) -> Buffer {
    // SAFETY: passed on to the caller.
    unsafe { lend(std::ptr::from_mut(items)) }
}
