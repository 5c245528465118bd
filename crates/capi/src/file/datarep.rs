//! Data representations that the user registers.

use std::ffi::c_void;
use std::rc::Rc;

use tutti_core::fail as refuse;
use tutti_datatype::{Basic, Datatype};
use tutti_export::mpi;
use tutti_io::{Converter, Data, Direction, Representation};

use crate::abi::{self, Handle};
use crate::datatype;
use crate::failure::{Result, fail};
use crate::kind::{Address, Callback, Text, Width};
use crate::state::{GATE, state};

type Extent = unsafe extern "C-unwind" fn(Handle, *mut isize, *mut c_void) -> i32;
/// The count is an `int` but in the `_c` twin. Both our targets pass it in a register of 64 bits.
type Conversion = unsafe extern "C-unwind" fn(*mut u8, Handle, i64, *mut u8, i64, *mut c_void) -> i32;
type ExtentFn = Callback<Extent>;
type ConversionFn = Callback<Conversion>;

struct Registered {
    name: Vec<u8>,
    read: Option<Conversion>,
    write: Option<Conversion>,
    extent: Extent,
    extra_state: Address,
    width: Width,
}

impl Registered {
    fn conversion(&self, direction: Direction) -> Option<Conversion> {
        if direction == Direction::Read { self.read } else { self.write }
    }

    /// Runs the user's function `what` with a handle of `datatype`.
    fn call(&self, what: &str, datatype: &Datatype, function: impl FnOnce(Handle) -> i32) -> tutti_core::Result<()> {
        match datatype::lend(datatype, |handle| GATE.outside(|| function(abi::export(handle))))
            .map_err(|it| it.to_core())?
        {
            abi::SUCCESS => Ok(()),
            code => refuse!(Conversion, "the {what} function of \"{}\" returned {code}", self.name.escape_ascii()),
        }
    }
}

impl Converter for Registered {
    fn name(&self) -> &[u8] {
        &self.name
    }

    fn size_of(&self, basic: Basic) -> tutti_core::Result<usize> {
        let mut extent = 0;
        // SAFETY: the user gave this function for this purpose.
        self.call("extent", &basic.into(), |handle| unsafe { (self.extent)(handle, &mut extent, self.extra_state.0) })?;
        match extent {
            1.. => Ok(extent as usize),
            _ if extent == abi::UNDEFINED as isize => {
                refuse!(ValueTooLarge, "{} is too large in the file", basic.name())
            }
            _ => refuse!(Conversion, "the extent function gave {extent} for {}", basic.name()),
        }
    }

    fn converts(&self, direction: Direction) -> bool {
        self.conversion(direction).is_some()
    }

    fn convert(&self, data: &Data, len: usize, stored: &mut [u8]) -> tutti_core::Result<()> {
        let Some(function) = self.conversion(data.direction) else { return Ok(()) };
        // The function counts predefined items, of which a pair type is one.
        let items = match data.datatype.element() {
            Some(basic) => len / basic.size(),
            None => data.datatype.elements_in(len as u64).unwrap_or(0) as usize,
        };
        if self.width == Width::Narrow && items > i32::MAX as usize {
            refuse!(Conversion, "converting {items} items at once needs MPI_Register_datarep_c");
        }
        // SAFETY: the user gave this function for this purpose, and both buffers hold `items`.
        self.call("conversion", &data.datatype, |handle| unsafe {
            function(data.base, handle, items as i64, stored.as_mut_ptr(), 0, self.extra_state.0)
        })
    }
}

fn find(name: &Text) -> Option<Representation> {
    let registered = state().files.registered.borrow();
    Representation::PREDEFINED.iter().chain(registered.iter()).find(|known| known.name() == name.0).cloned()
}

pub fn named(name: &Text) -> Result<Representation> {
    let Some(found) = find(name) else {
        fail!(ERR_UNSUPPORTED_DATAREP, "datarep is \"{}\", which is unknown", name.0.escape_ascii());
    };
    Ok(found)
}

#[mpi(Register_datarep)]
fn register(
    width: Width,
    datarep: Text,
    read_conversion_fn: ConversionFn,
    write_conversion_fn: ConversionFn,
    dtype_file_extent_fn: ExtentFn,
    extra_state: Address,
) -> Result<()> {
    if !(1..abi::MAX_DATAREP_STRING as usize).contains(&datarep.0.len()) {
        fail!(ERR_ARG, "datarep is empty, or does not fit MPI_MAX_DATAREP_STRING");
    } else if find(&datarep).is_some() {
        fail!(ERR_DUP_DATAREP, "datarep is \"{}\", which is taken", datarep.0.escape_ascii());
    }
    let (read, write) = (read_conversion_fn.optional(), write_conversion_fn.optional());
    let converter =
        Registered { name: datarep.0, read, write, extent: dtype_file_extent_fn.required()?, extra_state, width };
    state().files.registered.borrow_mut().push(Representation::Registered(Rc::new(converter)));
    Ok(())
}
