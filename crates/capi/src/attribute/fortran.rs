//! Attributes as Fortran has them: numbers, and not addresses.

use tutti_export::mpi;

use super::callbacks::*;
use super::{Holder, Key, create_keyval};
use crate::abi::{self, Language};
use crate::comm::Comm;
use crate::datatype::Type;
use crate::environment;
use crate::failure::Result;
use crate::kind::{Address, Aint, Out};
use crate::window::Win;

impl Key {
    /// Fortran's predefined keys may differ from C's, which a program that mixes the languages may pass too.
    fn predefined<T>(self, look_up: impl Fn(i32) -> Option<T>) -> Option<T> {
        look_up(self.id.wrapping_sub(abi::FORTRAN_KEY_OFFSET)).or_else(|| look_up(self.id))
    }
}

fn create(holder: Holder, language: Language, copy: CommCopyFn, delete: CommDeleteFn, extra: Aint) -> Result<i32> {
    create_keyval(holder, Callbacks { language, copy, delete, extra_state: Address(extra as _) })
}

fn give(value: Option<isize>, attribute_val: &Out<Aint>, flag: &Out<bool>) -> Result<()> {
    value.inspect(|&value| attribute_val.set(value as i64));
    flag.give(value.is_some())
}

fn of_comm(comm: &Comm, key: Key) -> Result<Option<isize>> {
    Ok(match key.predefined(environment::attribute) {
        Some(predefined) => (predefined.get() != abi::UNDEFINED).then(|| predefined.get() as isize),
        None => comm.attributes.find(&*key.of(Holder::Communicator)?).map(|value| value.in_fortran()),
    })
}

#[mpi(fortran(Keyval_create))]
fn keyval_create(copy_fn: CommCopyFn, delete_fn: CommDeleteFn, keyval: Out<Key>, extra_state: i32) -> Result<()> {
    keyval.give(create(Holder::Communicator, Language::OldFortran, copy_fn, delete_fn, extra_state as Aint)?)
}

#[mpi(fortran(Attr_put))]
fn attr_put(comm: Comm, keyval: Key, attribute_val: i32) -> Result<()> {
    comm_set_attr(comm, keyval, attribute_val as Aint)
}

#[mpi(fortran(Attr_get))]
fn attr_get(comm: Comm, keyval: Key, attribute_val: Out<i32>, flag: Out<bool>) -> Result<()> {
    flag.give(of_comm(&comm, keyval)?.inspect(|&value| attribute_val.set(value as i32)).is_some())
}

#[mpi(fortran(Comm_create_keyval))]
fn comm_create_keyval(
    comm_copy_attr_fn: CommCopyFn,
    comm_delete_attr_fn: CommDeleteFn,
    comm_keyval: Out<Key>,
    extra_state: Aint,
) -> Result<()> {
    comm_keyval.give(create(
        Holder::Communicator,
        Language::Fortran,
        comm_copy_attr_fn,
        comm_delete_attr_fn,
        extra_state,
    )?)
}

#[mpi(fortran(Comm_set_attr))]
fn comm_set_attr(comm: Comm, comm_keyval: Key, attribute_val: Aint) -> Result<()> {
    comm.attributes.set(&comm_keyval.of(Holder::Communicator)?, Stored::number(attribute_val))
}

#[mpi(fortran(Comm_get_attr))]
fn comm_get_attr(comm: Comm, comm_keyval: Key, attribute_val: Out<Aint>, flag: Out<bool>) -> Result<()> {
    give(of_comm(&comm, comm_keyval)?, &attribute_val, &flag)
}

#[mpi(fortran(Type_create_keyval))]
fn type_create_keyval(
    type_copy_attr_fn: TypeCopyFn,
    type_delete_attr_fn: TypeDeleteFn,
    type_keyval: Out<Key>,
    extra_state: Aint,
) -> Result<()> {
    type_keyval.give(create(Holder::Datatype, Language::Fortran, type_copy_attr_fn, type_delete_attr_fn, extra_state)?)
}

#[mpi(fortran(Type_set_attr))]
fn type_set_attr(datatype: Type, type_keyval: Key, attribute_val: Aint) -> Result<()> {
    datatype.attributes.set(&type_keyval.of(Holder::Datatype)?, Stored::number(attribute_val))
}

#[mpi(fortran(Type_get_attr))]
fn type_get_attr(datatype: Type, type_keyval: Key, attribute_val: Out<Aint>, flag: Out<bool>) -> Result<()> {
    let value = datatype.attributes.find(&*type_keyval.of(Holder::Datatype)?);
    give(value.map(|value| value.in_fortran()), &attribute_val, &flag)
}

#[mpi(fortran(Win_create_keyval))]
fn win_create_keyval(
    win_copy_attr_fn: WinCopyFn,
    win_delete_attr_fn: WinDeleteFn,
    win_keyval: Out<Key>,
    extra_state: Aint,
) -> Result<()> {
    win_keyval.give(create(Holder::Window, Language::Fortran, win_copy_attr_fn, win_delete_attr_fn, extra_state)?)
}

#[mpi(fortran(Win_set_attr))]
fn win_set_attr(win: Win, win_keyval: Key, attribute_val: Aint) -> Result<()> {
    win.attributes.set(&win_keyval.of(Holder::Window)?, Stored::number(attribute_val))
}

#[mpi(fortran(Win_get_attr))]
fn win_get_attr(win: Win, win_keyval: Key, attribute_val: Out<Aint>, flag: Out<bool>) -> Result<()> {
    let value = match win_keyval.predefined(|key| win.predefined_number(key)) {
        None => win.attributes.find(&*win_keyval.of(Holder::Window)?).map(|value| value.in_fortran()),
        predefined => predefined,
    };
    give(value, &attribute_val, &flag)
}
