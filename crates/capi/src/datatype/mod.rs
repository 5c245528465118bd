//! Datatypes: their handles, life and queries.

mod construct;
mod decode;
mod pack;

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use tutti_datatype::{Basic, Datatype, TypeClass};
use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::attribute::Attributes;
use crate::failure::{Failure, Result, fail};
use crate::kind::{Aint, CountOut, Extent, InOut, Lazy, Out, Raw, SendBuf, Text, TextOut, value};
use crate::state::{GATE, require_running, state};
use crate::table::{self, Kind, Table};

pub struct TypeObject {
    pub core: Datatype,
    pub handle: Handle,
    pub attributes: Attributes,
    committed: Cell<bool>,
    /// `None` until the user sets one.
    name: RefCell<Option<Vec<u8>>>,
}

/// Any datatype.
pub type Type = Rc<TypeObject>;

/// A datatype that may describe a buffer.
pub struct Committed(pub Type);

value!(handle Type: Handle = |raw, name| state().types.get(raw, name));
value!(handle Committed: Handle = |raw, name| match state().types.get(raw, name)? {
    datatype if datatype.committed.get() => Ok(Committed(datatype)),
    _ => Err(uncommitted(name, raw)),
});

#[cold]
fn uncommitted(name: &str, handle: Handle) -> Failure {
    Failure::new(abi::ERR_TYPE, format!("{name} is {handle:#x}, which has not been through MPI_Type_commit"))
}

/// MPICH lets a count of 0 go with `MPI_DATATYPE_NULL`, and programs send empty messages that way.
#[cold]
pub fn allow_null_if_empty(failure: Failure, datatype: Handle, count: usize) -> Result<Committed> {
    if datatype == abi::DATATYPE_NULL && count == 0 {
        state().types.get(abi::BYTE, "").map(Committed)
    } else {
        Err(failure)
    }
}

impl Deref for Committed {
    type Target = Datatype;

    #[inline]
    fn deref(&self) -> &Datatype {
        &self.0.core
    }
}

fn object(handle: Handle, core: Datatype, committed: bool) -> Type {
    let (attributes, committed) = (Attributes::new(handle), Cell::new(committed));
    Rc::new(TypeObject { core, handle, attributes, committed, name: RefCell::default() })
}

/// The handle of a predefined type, if this ABI has one.
fn basic_handle(basic: Basic) -> Option<Handle> {
    abi::DATATYPES.iter().find(|(name, _)| *name == basic.name()).map(|&(_, handle)| handle)
}

/// A table of the predefined types.
pub fn table() -> Table<Type> {
    Table::with_maker(Kind::Type, |handle| {
        let mut names = abi::DATATYPES.iter().filter(|row| row.1 == handle).map(|row| row.0);
        let basic = names.find_map(|name| Basic::ALL.iter().find(|basic| basic.name() == name))?;
        Some(object(handle, (*basic).into(), true))
    })
}

/// A new handle for a derived type.
fn insert(core: Datatype, committed: bool) -> Result<Handle> {
    state().types.insert_with(|handle| object(handle, core, committed))
}

/// The one handle of a predefined type, or a new one for a derived type.
pub fn handle_of(core: &Datatype) -> Result<Handle> {
    if let Some(basic) = core.as_basic() {
        return Ok(basic_handle(basic).unwrap_or(abi::DATATYPE_NULL));
    }
    if !is_fortran_kind(core) {
        return insert(core.clone(), true);
    }
    let mut kinds = state().fortran_kinds.borrow_mut();
    if let Some(known) = kinds.iter().find(|known| known.core.constructor() == core.constructor()) {
        return Ok(known.handle);
    }
    let handle = insert(core.clone(), true)?;
    kinds.push(state().types.get(handle, "newtype")?);
    Ok(handle)
}

/// Shows `look` a handle of `core` that lasts for the call.
pub fn lend<T>(core: &Datatype, look: impl FnOnce(Handle) -> T) -> Result<T> {
    let handle = handle_of(core)?;
    let seen = look(handle);
    if !is_fortran_kind(core) {
        state().types.remove(handle);
    }
    Ok(seen)
}

/// Whether `MPI_Type_create_f90_real` or its kin made this type, which then counts as predefined.
fn is_fortran_kind(core: &Datatype) -> bool {
    use tutti_datatype::Constructor::{F90Complex, F90Integer, F90Real};
    matches!(core.constructor(), Some(F90Real { .. } | F90Complex { .. } | F90Integer { .. }))
}

#[mpi(Type_commit)]
fn commit(datatype: InOut<Type>) -> Result<()> {
    datatype.get()?.committed.set(true);
    Ok(())
}

#[mpi(Type_dup)]
fn dup(oldtype: Type, newtype: Out<Type>) -> Result<()> {
    let handle = insert(Datatype::dup(&oldtype.core)?, oldtype.committed.get())?;
    if let Err(failure) = oldtype.attributes.copy_to(&state().types.get(handle, "newtype")?.attributes) {
        state().types.remove(handle);
        newtype.set(abi::DATATYPE_NULL);
        return Err(failure);
    }
    newtype.give(handle)
}

#[mpi(Type_free)]
fn free(datatype: InOut<Type>) -> Result<()> {
    let object = datatype.get()?;
    if table::is_predefined(object.handle) || is_fortran_kind(&object.core) {
        fail!(ERR_TYPE, "datatype is {:?}, which is predefined", object.core);
    }
    object.attributes.clear()?;
    state().types.remove(object.handle);
    datatype.give(abi::DATATYPE_NULL)
}

#[mpi(fast_path(Type_size), Type_size_x, pure)]
fn size(datatype: Lazy<Type>, size: CountOut) -> Result<()> {
    let _held = GATE.enter();
    require_running()?;
    size.give_or_undefined(Some(datatype.get()?.core.size() as u64))
}

#[mpi(Type_get_extent, Type_get_extent_x)]
fn get_extent(datatype: Type, lb: Out<Extent>, extent: Out<Extent>) -> Result<()> {
    lb.set(datatype.core.lb() as i64);
    extent.give(datatype.core.extent() as i64)
}

#[mpi(Type_get_true_extent, Type_get_true_extent_x)]
fn get_true_extent(datatype: Type, true_lb: Out<Extent>, true_extent: Out<Extent>) -> Result<()> {
    true_lb.set(datatype.core.true_lb() as i64);
    true_extent.give(datatype.core.true_extent() as i64)
}

#[mpi(
    removed(Type_extent(Datatype::extent)),
    removed(Type_lb(Datatype::lb)),
    removed(Type_ub(|of| of.lb() + of.extent()))
)]
fn get_bound(bound: fn(&Datatype) -> isize, datatype: Type, displacement: Out<Aint>) -> Result<()> {
    displacement.give(bound(&datatype.core) as i64)
}

#[mpi(Type_set_name)]
fn set_name(datatype: Type, type_name: Text) -> Result<()> {
    datatype.name.replace(Some(type_name.into_object_name()));
    Ok(())
}

#[mpi(Type_get_name)]
fn get_name(datatype: Lazy<Type>, type_name: TextOut, resultlen: Out<i32>) -> Result<()> {
    if datatype.raw == abi::DATATYPE_NULL {
        return resultlen.give(type_name.write("MPI_DATATYPE_NULL", abi::MAX_OBJECT_NAME)?);
    }
    let datatype = datatype.get()?;
    let (given, default) = (datatype.name.borrow(), datatype.core.as_basic().map_or("", Basic::name));
    resultlen.give(type_name.write(given.as_deref().unwrap_or(default.as_bytes()), abi::MAX_OBJECT_NAME)?)
}

#[mpi(Type_match_size)]
fn match_size(typeclass: i32, size: i32, datatype: Out<Type>) -> Result<()> {
    let class = match typeclass {
        abi::TYPECLASS_INTEGER => TypeClass::Integer,
        abi::TYPECLASS_REAL => TypeClass::Real,
        abi::TYPECLASS_COMPLEX => TypeClass::Complex,
        _ => fail!(ERR_ARG, "typeclass is {typeclass}, which is no MPI_TYPECLASS constant"),
    };
    datatype.give(handle_of(&Datatype::match_size(class, size.into())?)?)
}

#[mpi(Type_get_value_index)]
fn get_value_index(value_type: Type, index_type: Type, pair_type: Out<Type>) -> Result<()> {
    let pair = Datatype::value_index(&value_type.core, &index_type.core);
    pair_type.give(pair.as_ref().map_or(Ok(abi::DATATYPE_NULL), handle_of)?)
}

#[mpi(Get_address, removed(Address), pure)]
fn get_address(location: SendBuf, address: Out<Aint>) -> Result<()> {
    address.give(location.address as i64)
}

#[mpi(Aint_add, pure)]
fn aint_add(base: Raw<Aint>, disp: Raw<Aint>) -> Raw<Aint> {
    base.wrapping_add(disp)
}

#[mpi(Aint_diff, pure)]
fn aint_diff(addr1: Raw<Aint>, addr2: Raw<Aint>) -> Raw<Aint> {
    addr1.wrapping_sub(addr2)
}
