//! Handles, and the tables that they index.
//!
//! A handle that the library makes has 32 bits in every ABI: two set bits, which no predefined handle has, then 4 of
//! kind, 4 of generation and 22 of index. A slot keeps its whole handle, so one comparison refuses a handle of another
//! kind, a freed one, and most that were freed before their slot was used again.
//!
//! A slot holds a counted reference. The object stays where it is, and outlives its handle while anything uses it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::abi::{self, Handle};
use crate::failure::{Failure, Result, fail};

const MADE: Handle = 0b11 << 30;
const KIND_SHIFT: u32 = 26;
const GENERATION_STEP: Handle = 1 << 22;
const GENERATION: Handle = 0xf * GENERATION_STEP;
const INDEX: Handle = GENERATION_STEP - 1;

/// A kind of handle.
#[derive(Clone, Copy)]
pub enum Kind {
    Comm = 1,
    Group,
    Type,
    Errhandler,
    Info,
    Keyval,
    Request,
    Message,
    Win,
    File,
    Op,
    Session,
}

impl Kind {
    /// What one is called, the null handle and its name, and the error class of an invalid one.
    fn facts(self) -> (&'static str, Handle, &'static str, i32) {
        match self {
            Self::Comm => ("communicator", abi::COMM_NULL, "MPI_COMM_NULL", abi::ERR_COMM),
            Self::Group => ("group", abi::GROUP_NULL, "MPI_GROUP_NULL", abi::ERR_GROUP),
            Self::Type => ("datatype", abi::DATATYPE_NULL, "MPI_DATATYPE_NULL", abi::ERR_TYPE),
            Self::Errhandler => ("error handler", abi::ERRHANDLER_NULL, "MPI_ERRHANDLER_NULL", abi::ERR_ERRHANDLER),
            Self::Info => ("info object", abi::INFO_NULL, "MPI_INFO_NULL", abi::ERR_INFO),
            Self::Keyval => ("attribute key", abi::KEYVAL_INVALID as Handle, "MPI_KEYVAL_INVALID", abi::ERR_KEYVAL),
            Self::Request => ("request", abi::REQUEST_NULL, "MPI_REQUEST_NULL", abi::ERR_REQUEST),
            Self::Op => ("operation", abi::OP_NULL, "MPI_OP_NULL", abi::ERR_OP),
            Self::Win => ("window", abi::WIN_NULL, "MPI_WIN_NULL", abi::ERR_WIN),
            Self::Session => ("session", abi::SESSION_NULL, "MPI_SESSION_NULL", abi::ERR_SESSION),
            Self::File => ("file", abi::FILE_NULL, "MPI_FILE_NULL", abi::ERR_FILE),
            Self::Message => ("message", abi::MESSAGE_NULL, "MPI_MESSAGE_NULL", abi::ERR_REQUEST),
        }
    }

    #[inline]
    pub fn null(self) -> Handle {
        self.facts().1
    }

    /// The bits that all made handles of this kind have.
    pub const fn prefix(self) -> Handle {
        MADE | (self as Handle) << KIND_SHIFT
    }

    /// Says why the argument `name` is no handle of this kind.
    #[cold]
    pub fn invalid(self, name: &str, handle: Handle) -> Failure {
        let (noun, null, null_name, class) = self.facts();
        if handle == null {
            Failure::new(class, format!("{name} is {null_name}"))
        } else if handle & !(GENERATION | INDEX) == self.prefix() {
            Failure::new(class, format!("{name} is {handle:#x}, the handle of a freed {noun}"))
        } else {
            Failure::new(class, format!("{name} is {handle:#x}, which is no {noun}"))
        }
    }
}

#[inline(always)]
pub fn is_predefined(handle: Handle) -> bool {
    handle < MADE
}

/// The objects of one kind, by handle.
pub struct Table<T> {
    kind: Kind,
    slots: RefCell<Slots<T>>,
    /// Makes a predefined object at its first use. All of them would be most of a fine-grain rank's memory.
    maker: fn(Handle) -> Option<T>,
}

struct Slots<T> {
    predefined: Vec<Slot<T>>,
    made: Vec<Slot<T>>,
    /// The next handle of each empty slot in `made`.
    vacant: Vec<Handle>,
}

type Slot<T> = Option<(Handle, T)>;

impl<T> Slots<T> {
    /// The slot of a handle that `insert` made.
    #[inline(always)]
    fn find(&mut self, handle: Handle) -> Option<&mut Slot<T>> {
        self.made.get_mut((handle & INDEX) as usize).filter(|slot| matches!(slot, Some((held, _)) if *held == handle))
    }

    #[cold]
    fn grow(&mut self, kind: Kind) -> Result<Handle> {
        let index = self.made.len() as Handle;
        if index > INDEX {
            fail!(ERR_OTHER, "all {index} {} handles are in use: free those that are not needed", kind.facts().0);
        }
        self.made.push(None);
        Ok(kind.prefix() | index)
    }
}

impl<T> Table<T> {
    pub fn new(kind: Kind) -> Self {
        Self::with_maker(kind, |_| None)
    }

    pub fn with_maker(kind: Kind, maker: fn(Handle) -> Option<T>) -> Self {
        Self {
            kind,
            slots: RefCell::new(Slots { predefined: Vec::new(), made: Vec::new(), vacant: Vec::new() }),
            maker,
        }
    }

    pub fn predefine(&self, handle: Handle, value: T) {
        let (slots, index) = (&mut self.slots.borrow_mut().predefined, abi::predefined_index(handle));
        slots.resize_with(slots.len().max(index + 1), || None);
        slots[index] = Some((handle, value));
    }

    #[inline(always)]
    pub fn insert(&self, value: T) -> Result<Handle> {
        // A value that may have to be dropped is built in memory, and copying it from there stalls the processor.
        let value = ManuallyDrop::new(value);
        let mut slots = self.slots.borrow_mut();
        let Some(handle) = slots.vacant.pop() else {
            drop(slots);
            return self.insert_with(move |_| ManuallyDrop::into_inner(value));
        };
        let slot = &mut slots.made[(handle & INDEX) as usize];
        std::mem::forget(slot.replace((handle, ManuallyDrop::into_inner(value))));
        Ok(handle)
    }

    /// Whether [`Self::insert`] is sure to succeed.
    #[inline(always)]
    pub fn has_vacancy(&self) -> bool {
        !self.slots.borrow().vacant.is_empty()
    }

    /// Inserts an object that knows its own handle. `make` must not use this table.
    #[inline(never)]
    pub fn insert_with(&self, make: impl FnOnce(Handle) -> T) -> Result<Handle> {
        let mut slots = self.slots.borrow_mut();
        let handle = match slots.vacant.pop() {
            Some(handle) => handle,
            None => slots.grow(self.kind)?,
        };
        slots.made[(handle & INDEX) as usize] = Some((handle, make(handle)));
        Ok(handle)
    }

    /// Looks in place at an object that `insert` put here. `look` must neither block nor use this table.
    #[inline(always)]
    pub fn with<R>(&self, handle: Handle, look: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.slots.borrow_mut().find(handle)?.as_mut().map(|(_, value)| look(value))
    }

    /// How many of the objects that `insert` put here are `wanted`.
    pub fn count(&self, wanted: impl Fn(&T) -> bool) -> usize {
        self.slots.borrow().made.iter().flatten().filter(|(_, value)| wanted(value)).count()
    }

    /// Fails unless `insert` made each of the handles.
    #[inline(always)]
    pub fn check(&self, mut handles: impl Iterator<Item = Handle>, name: &str) -> Result<()> {
        let slots = &mut *self.slots.borrow_mut();
        handles.find(|&handle| slots.find(handle).is_none()).map_or(Ok(()), |bad| Err(self.kind.invalid(name, bad)))
    }

    /// Ends a handle that `insert` made.
    pub fn remove(&self, handle: Handle) -> Option<T> {
        let mut slots = self.slots.borrow_mut();
        let (_, value) = slots.find(handle)?.take()?;
        slots.vacant.push(Self::successor(handle));
        Some(value)
    }

    /// Ends a handle if `empty` gives something, having left the object with nothing to drop. It must not use this table.
    #[inline(always)]
    pub fn end_if<R>(&self, handle: Handle, empty: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let mut slots = self.slots.borrow_mut();
        let slot = slots.find(handle)?;
        let seen = empty(&mut slot.as_mut()?.1)?;
        std::mem::forget(slot.take());
        slots.vacant.push(Self::successor(handle));
        Some(seen)
    }

    /// The next handle of the same slot.
    #[inline(always)]
    fn successor(handle: Handle) -> Handle {
        // Programs that free a datatype, make another, and pass a copy of the first handle work with MPICH, which
        // gives the second the same handle.
        let step = if handle & !(GENERATION | INDEX) == Kind::Type.prefix() { 0 } else { GENERATION_STEP };
        handle & !GENERATION | handle.wrapping_add(step) & GENERATION
    }
}

impl<T: Clone> Table<T> {
    #[inline(always)]
    pub fn find(&self, handle: Handle) -> Option<T> {
        // SAFETY: nothing runs while this reference lives but the clone of a counted pointer.
        let slots = unsafe { self.slots.try_borrow_unguarded() }.expect("the table is not being changed");
        let slot = if is_predefined(handle) {
            slots.predefined.get(abi::predefined_index(handle))
        } else {
            slots.made.get((handle & INDEX) as usize)
        };
        match slot {
            Some(Some((held, value))) if *held == handle => Some(value.clone()),
            _ => self.make(handle),
        }
    }

    #[cold]
    #[inline(never)]
    fn make(&self, handle: Handle) -> Option<T> {
        (self.maker)(handle).inspect(|value| self.predefine(handle, value.clone()))
    }

    /// The object behind the argument `name`.
    #[inline(always)]
    pub fn get(&self, handle: Handle, name: &str) -> Result<T> {
        self.find(handle).ok_or_else(|| self.kind.invalid(name, handle))
    }
}
