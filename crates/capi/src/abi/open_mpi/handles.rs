//! Open MPI's handles, and their translation to and from the library's own.
//!
//! A handle that the library makes is the same number on both sides, and in Fortran. A predefined one is the address of an
//! exported object, which the linker may have moved into the program. Inside, it is bit 30, a byte with the place in
//! [`OBJECTS`] of the first of its kind, and a byte with its own place. The difference is its number in Fortran.
//!
//! No handle is ever followed: a call may be given garbage where an argument means nothing, as a gather's `recvtype`.

pub type Handle = usize;

/// The handle of every operation that was complete when it began. It has the bits of no kind.
pub const REQUEST_DONE: Handle = 0b11 << 30;

/// Two lists and not one of pairs, so that a place is an index with no arithmetic.
struct Objects<const N: usize> {
    addresses: [*const u8; N],
    handles: [Handle; N],
}

// SAFETY: nothing is read or written through an address.
unsafe impl<const N: usize> Sync for Objects<N> {}

macro_rules! objects {
    ($($name:ident: $bytes:literal = $handle:literal;)*) => {
        $(#[unsafe(no_mangle)]
        static mut $name: [u64; $bytes / 8] = [0; _];)*

        /// The loader fills in the addresses that the program has.
        static OBJECTS: Objects<{ [$($handle),*].len() }> =
            Objects { addresses: [$((&raw const $name).cast()),*], handles: [$($handle),*] };
    };
}

include!(concat!(env!("OUT_DIR"), "/objects.rs"));

/// With about 110 objects, one multiplier in four has no collision.
const SLOTS: usize = 4096;
/// 2^64 divided by the golden ratio. Its powers are odd, and have their bits well mixed.
const MIXER: usize = 0x9e37_79b9_7f4a_7c15;

/// A perfect hash table from an object's address to its place. A free slot has the first place.
struct Places {
    multiplier: usize,
    slots: [u8; SLOTS],
}

impl Places {
    #[inline(always)]
    fn slot_of(&self, address: usize) -> usize {
        address.wrapping_mul(self.multiplier) >> (usize::BITS - SLOTS.ilog2())
    }
}

// Only `find_objects` writes to it, before any code that reads it can run.
static mut PLACES: Places = Places { multiplier: 0, slots: [0; SLOTS] };

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = find_objects;

extern "C" fn find_objects() {
    let (mut places, addresses) =
        (Places { multiplier: 1, slots: [0; SLOTS] }, || OBJECTS.addresses.iter().map(|it| it.addr()));
    let is_perfect =
        |places: &Places| (0..).zip(addresses()).all(|(place, at)| places.slots[places.slot_of(at)] == place);
    while !is_perfect(&places) {
        places = Places { multiplier: places.multiplier.wrapping_mul(MIXER), slots: [0; SLOTS] };
        (0..).zip(addresses()).for_each(|(place, at)| places.slots[places.slot_of(at)] = place);
    }
    // SAFETY: no code that reads it has run yet.
    unsafe { PLACES = places };
}

/// A small number that tells the predefined handles apart.
#[inline]
pub const fn predefined_index(handle: Handle) -> usize {
    handle & 0xff
}

/// The library's own handle for a program's.
#[inline(always)]
pub fn import(raw: usize) -> Handle {
    let places = &raw const PLACES;
    // SAFETY: the table does not change once the library is loaded, and holds only places of objects.
    unsafe {
        let place = usize::from((*places).slots[(*places).slot_of(raw)]);
        if OBJECTS.addresses.get_unchecked(place).addr() == raw { *OBJECTS.handles.get_unchecked(place) } else { raw }
    }
}

#[inline(always)]
fn object_of(handle: Handle) -> Option<usize> {
    let place = predefined_index(handle);
    (OBJECTS.handles.get(place) == Some(&handle)).then(|| OBJECTS.addresses[place].addr())
}

/// The program's handle for one of the library's own.
#[inline(always)]
pub fn export(handle: Handle) -> usize {
    // The compiler can often answer this, and cannot look into the table.
    if handle >= REQUEST_DONE { handle } else { object_of(handle).unwrap_or(handle) }
}

fn first_place(handle: Handle) -> usize {
    handle >> 8 & 0xff
}

pub fn to_fortran(handle: Handle) -> i32 {
    if object_of(handle).is_some() { (predefined_index(handle) - first_place(handle)) as i32 } else { handle as i32 }
}

/// `null` gives the kind.
pub fn from_fortran(null: Handle, number: i32) -> Handle {
    let number = number as u32 as Handle;
    let predefined = (null & !0xff) + first_place(null) + number;
    if number < OBJECTS.handles.len() && object_of(predefined).is_some() { predefined } else { number }
}
