//! Windows: their handles, life and queries.

mod access;
mod sync;

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

use tutti_core::rma::{Exposed, Flavor, Window};
use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::attribute::Attributes;
use crate::collective::withdraw;
use crate::comm::Comm;
use crate::errhandler::Errhandler;
use crate::failure::{Result, fail};
use crate::group::{self, Group};
use crate::info::{self, Hints, Info};
use crate::kind::{Address, AddressOut, Aint, CountOut, Dest, InOut, Lazy, Out, SendBuf, Stride, Text, TextOut};
use crate::kind::{non_negative, value};
use crate::state::{rank, state};

/// The bytes in one unit of displacement, which is an `MPI_Aint` in the `_c` twin.
type Unit = Stride;
type UnitOut = CountOut;

pub struct WinObject {
    pub core: Rc<Window>,
    pub handle: Handle,
    /// `None` is the initial handler, which is fatal.
    pub errhandler: RefCell<Option<Errhandler>>,
    pub attributes: Attributes,
    name: RefCell<Vec<u8>>,
    /// The predefined attributes, whose addresses users are given.
    size: isize,
    numbers: [(i32, i32); 3],
}

pub type Win = Rc<WinObject>;

value!(handle Win: Handle = |raw, name| state().windows.get(raw, name));

impl WinObject {
    pub fn predefined_attribute(&self, key: i32) -> Option<Address> {
        Some(Address(match key {
            abi::WIN_BASE => self.core.base().cast(),
            abi::WIN_SIZE => ptr::from_ref(&self.size).cast_mut().cast(),
            _ => ptr::from_ref(&self.numbers.iter().find(|number| number.0 == key)?.1).cast_mut().cast(),
        }))
    }

    /// The same as Fortran has it.
    pub fn predefined_number(&self, key: i32) -> Option<isize> {
        Some(match key {
            abi::WIN_BASE => self.core.base() as isize,
            abi::WIN_SIZE => self.size,
            _ => self.numbers.iter().find(|number| number.0 == key)?.1 as isize,
        })
    }
}

fn exposed(flavor: Flavor, base: Address, size: Aint, unit: Unit) -> Result<Exposed> {
    let size = non_negative(abi::ERR_SIZE, "size", size as i64)?;
    if unit <= 0 {
        fail!(ERR_DISP, "disp_unit is {unit}, but must be positive");
    }
    if flavor == Flavor::Create && base.0.is_null() && size > 0 {
        fail!(ERR_BASE, "base is a null pointer, with a size of {size}");
    }
    if flavor == Flavor::Create && size > 0 && crate::gpu::kind_of(base.0.addr())? == tutti_cuda::Kind::Device {
        fail!(ERR_BASE, "base is in a GPU's memory, which a window cannot expose: use pinned or managed memory");
    }
    Ok(Exposed { flavor, base: base.0.cast(), size, unit: unit as usize })
}

/// Makes a window, and returns the start of this rank's memory.
fn make(exposed: Result<Exposed>, info: &Lazy<Hints>, comm: &Comm, win: &Out<Win>) -> Result<*mut u8> {
    let arguments = exposed.and_then(|exposed| Ok((exposed, info.get()?)));
    let (exposed, info) = arguments.map_err(|failure| withdraw(comm, failure))?;
    // SAFETY: the caller vouches for its memory for as long as the standard demands.
    let core = rank().block_on(unsafe { Window::new(&comm.core, exposed, &info.0) })?;
    let flavor = match exposed.flavor {
        Flavor::Create => abi::WIN_FLAVOR_CREATE,
        Flavor::Allocate => abi::WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => abi::WIN_FLAVOR_SHARED,
        Flavor::Dynamic => abi::WIN_FLAVOR_DYNAMIC,
    };
    let unit = exposed.unit.try_into().unwrap_or(abi::UNDEFINED);
    let numbers = [(abi::WIN_DISP_UNIT, unit), (abi::WIN_CREATE_FLAVOR, flavor), (abi::WIN_MODEL, abi::WIN_UNIFIED)];
    let (base, size, errhandler, name) = (core.base(), exposed.size as isize, RefCell::default(), RefCell::default());
    let object =
        |handle| WinObject { core, handle, errhandler, attributes: Attributes::new(handle), name, size, numbers };
    win.set(state().windows.insert_with(|handle| Rc::new(object(handle)))?);
    Ok(base)
}

const NO_BASE: Address = Address(ptr::null_mut());

#[mpi(Win_create, collective)]
fn create(base: Address, size: Aint, disp_unit: Unit, info: Lazy<Hints>, comm: Comm, win: Out<Win>) -> Result<()> {
    make(exposed(Flavor::Create, base, size, disp_unit), &info, &comm, &win).map(drop)
}

#[mpi(Win_allocate(Flavor::Allocate), Win_allocate_shared(Flavor::Shared), collective)]
fn allocate(
    flavor: Flavor,
    size: Aint,
    disp_unit: Unit,
    info: Lazy<Hints>,
    comm: Comm,
    baseptr: AddressOut,
    win: Out<Win>,
) -> Result<()> {
    baseptr.give(make(exposed(flavor, NO_BASE, size, disp_unit), &info, &comm, &win)?.cast())
}

#[mpi(Win_create_dynamic, collective)]
fn create_dynamic(info: Lazy<Hints>, comm: Comm, win: Out<Win>) -> Result<()> {
    make(exposed(Flavor::Dynamic, NO_BASE, 0, 1), &info, &comm, &win).map(drop)
}

#[mpi(Win_attach)]
fn attach(win: Win, base: Address, size: Aint) -> Result<()> {
    let Exposed { base, size, .. } = exposed(Flavor::Create, base, size, 1)?;
    Ok(rank().block_on(win.core.attach(base, size))?)
}

#[mpi(Win_detach)]
fn detach(win: Win, base: SendBuf) -> Result<()> {
    Ok(rank().block_on(win.core.detach(base.address))?)
}

#[mpi(Win_free)]
fn free(win: InOut<Win>) -> Result<()> {
    let object = win.get()?;
    object.core.check_idle()?;
    object.attributes.clear()?;
    rank().block_on(object.core.close())?;
    state().windows.remove(object.handle);
    win.give(abi::WIN_NULL)
}

#[mpi(Win_shared_query)]
fn shared_query(win: Win, rank: Dest, size: Out<Aint>, disp_unit: UnitOut, baseptr: AddressOut) -> Result<()> {
    let (base, len, unit) = win.core.shared_query(rank)?;
    size.set(len as i64);
    baseptr.set(base.cast());
    disp_unit.give(unit)
}

#[mpi(Win_get_group)]
fn get_group(win: Win, group: Out<Group>) -> Result<()> {
    group.give(group::insert(win.core.group().clone(), win.core.session())?)
}

#[mpi(Win_set_info)]
fn set_info(win: Win, info: Hints) -> Result<()> {
    win.core.set_hints(&info.0);
    Ok(())
}

#[mpi(Win_get_info)]
fn get_info(win: Win, info_used: Out<Info>) -> Result<()> {
    info_used.give(info::insert(win.core.hints())?)
}

#[mpi(Win_set_name)]
fn set_name(win: Win, win_name: Text) -> Result<()> {
    win.name.replace(win_name.into_object_name());
    Ok(())
}

#[mpi(Win_get_name)]
fn get_name(win: Lazy<Win>, win_name: TextOut, resultlen: Out<i32>) -> Result<()> {
    let name = if win.raw == abi::WIN_NULL { "MPI_WIN_NULL".into() } else { win.get()?.name.borrow().clone() };
    resultlen.give(win_name.write(name, abi::MAX_OBJECT_NAME)?)
}
