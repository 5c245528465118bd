//! Attributes: values that users cache on communicators, datatypes and windows, and their keys.

mod callbacks;
mod fortran;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tutti_export::mpi;

use self::callbacks::*;
use crate::abi::{self, Handle, Language};
use crate::comm::Comm;
use crate::datatype::Type;
use crate::environment;
use crate::failure::{Result, fail};
use crate::kind::{Address, AddressOut, InOut, Out, value};
use crate::state::state;
use crate::window::Win;

/// The kind of object that a key is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Communicator,
    Datatype,
    Window,
}

/// What a key stands for.
pub struct Keyval {
    id: i32,
    holder: Holder,
    callbacks: Callbacks,
    freed: Cell<bool>,
    /// The attributes under this key. Their callbacks are given `id`, so it stays valid until the last is gone.
    uses: Cell<usize>,
}

impl Keyval {
    fn end_if_unused(&self) {
        if self.freed.get() && self.uses.get() == 0 {
            state().keyvals.remove(self.id as u32 as Handle);
        }
    }
}

/// A key as the caller gave it.
#[derive(Clone, Copy)]
struct Key {
    id: i32,
    name: &'static str,
}

value!(Key: i32 = |id, name| Ok(Key { id, name }));

impl Key {
    fn of(self, holder: Holder) -> Result<Rc<Keyval>> {
        let Self { id, name } = self;
        if environment::attribute(id).is_some() {
            fail!(
                ERR_KEYVAL,
                "{name} is {id:#x}, a predefined key, whose attribute can only be read from a communicator"
            );
        }
        let keyval = state().keyvals.get(id as u32 as Handle, name)?;
        if keyval.holder != holder {
            fail!(ERR_KEYVAL, "{name} is {id:#x}, a key for a {:?} and not for a {holder:?}", keyval.holder);
        }
        Ok(keyval)
    }
}

struct Attribute {
    keyval: Rc<Keyval>,
    value: Stored,
}

impl Attribute {
    fn new(keyval: &Rc<Keyval>, value: Stored) -> Self {
        keyval.uses.update(|uses| uses + 1);
        Self { keyval: keyval.clone(), value }
    }
}

impl Drop for Attribute {
    fn drop(&mut self) {
        self.keyval.uses.update(|uses| uses - 1);
        self.keyval.end_if_unused();
    }
}

/// Attributes that are found by their keys, and kept in the order in which they were set.
#[derive(Default)]
struct List {
    by_age: BTreeMap<u64, Attribute>,
    /// Where each key's attribute is in `by_age`.
    places: BTreeMap<i32, u64>,
}

impl List {
    fn get(&self, id: i32) -> Option<&Attribute> {
        self.by_age.get(self.places.get(&id)?)
    }

    fn remove(&mut self, id: i32) {
        if let Some(place) = self.places.remove(&id) {
            self.by_age.remove(&place);
        }
    }

    fn push(&mut self, attribute: Attribute) {
        self.remove(attribute.keyval.id);
        let place = self.by_age.last_key_value().map_or(0, |(newest, _)| newest + 1);
        self.places.insert(attribute.keyval.id, place);
        self.by_age.insert(place, attribute);
    }
}

/// The attributes of one object. A callback may change them, so no borrow is held across one.
pub struct Attributes {
    owner: Handle,
    list: RefCell<List>,
}

impl Attributes {
    pub fn new(owner: Handle) -> Self {
        Self { owner, list: RefCell::default() }
    }

    fn find(&self, keyval: &Keyval) -> Option<Stored> {
        self.list.borrow().get(keyval.id).map(|attribute| attribute.value.clone())
    }

    fn set(&self, keyval: &Rc<Keyval>, value: Stored) -> Result<()> {
        // Made first, so that a freed key survives the deletion of the old value.
        let attribute = Attribute::new(keyval, value);
        self.delete(keyval)?;
        self.list.borrow_mut().push(attribute);
        Ok(())
    }

    /// An attribute whose callback fails stays.
    fn delete(&self, keyval: &Keyval) -> Result<()> {
        let Some(value) = self.find(keyval) else { return Ok(()) };
        keyval.callbacks.delete(self.owner, keyval.id, &value)?;
        self.list.borrow_mut().remove(keyval.id);
        Ok(())
    }

    /// Deletes all, newest first, which is the order that `MPI_Finalize` owes to `MPI_COMM_SELF`.
    pub fn clear(&self) -> Result<()> {
        let newest = || self.list.borrow().by_age.values().next_back().map(|attribute| attribute.keyval.clone());
        while let Some(keyval) = newest() {
            self.delete(&keyval)?;
        }
        Ok(())
    }

    /// Offers each attribute to a duplicate of the object. After a failure the duplicate has none.
    pub fn copy_to(&self, duplicate: &Attributes) -> Result<()> {
        let keyvals: Vec<_> = self.list.borrow().by_age.values().map(|attribute| attribute.keyval.clone()).collect();
        let copied = keyvals.iter().try_for_each(|keyval| {
            let Some(value) = self.find(keyval) else { return Ok(()) };
            if let Some(copy) = keyval.callbacks.copy(self.owner, keyval.id, &value)? {
                duplicate.list.borrow_mut().push(Attribute::new(keyval, copy));
            }
            Ok(())
        });
        if copied.is_err() {
            // The failure to report is the first one.
            let _ = duplicate.clear();
        }
        copied
    }
}

fn create_keyval(holder: Holder, callbacks: Callbacks) -> Result<i32> {
    let keyval = |id| Rc::new(Keyval { id: id as i32, holder, callbacks, freed: false.into(), uses: 0.into() });
    Ok(state().keyvals.insert_with(keyval)? as i32)
}

fn free_keyval(holder: Holder, key: &InOut<Key>) -> Result<()> {
    let keyval = key.get()?.of(holder)?;
    keyval.freed.set(true);
    keyval.end_if_unused();
    key.give(abi::KEYVAL_INVALID)
}

fn give_value(value: Option<Stored>, attribute_val: &AddressOut, flag: &Out<bool>) -> Result<()> {
    if let Some(value) = &value {
        attribute_val.set(value.in_c());
    }
    flag.give(value.is_some())
}

#[mpi(Comm_create_keyval, Keyval_create)]
fn comm_create_keyval(
    comm_copy_attr_fn: CommCopyFn,
    comm_delete_attr_fn: CommDeleteFn,
    comm_keyval: Out<Key>,
    extra_state: Address,
) -> Result<()> {
    let callbacks =
        Callbacks { language: Language::C, copy: comm_copy_attr_fn, delete: comm_delete_attr_fn, extra_state };
    comm_keyval.give(create_keyval(Holder::Communicator, callbacks)?)
}

#[mpi(Comm_free_keyval, Keyval_free)]
fn comm_free_keyval(comm_keyval: InOut<Key>) -> Result<()> {
    free_keyval(Holder::Communicator, &comm_keyval)
}

#[mpi(Comm_set_attr, Attr_put)]
fn comm_set_attr(comm: Comm, comm_keyval: Key, attribute_val: Address) -> Result<()> {
    comm.attributes.set(&comm_keyval.of(Holder::Communicator)?, Stored::Address(attribute_val))
}

#[mpi(Comm_get_attr, Attr_get)]
fn comm_get_attr(comm: Comm, comm_keyval: Key, attribute_val: AddressOut, flag: Out<bool>) -> Result<()> {
    let value = match environment::attribute(comm_keyval.id) {
        Some(predefined) => {
            (predefined.get() != abi::UNDEFINED).then(|| Stored::Address(Address(predefined.as_ptr().cast())))
        }
        None => comm.attributes.find(&*comm_keyval.of(Holder::Communicator)?),
    };
    give_value(value, &attribute_val, &flag)
}

#[mpi(Comm_delete_attr, Attr_delete)]
fn comm_delete_attr(comm: Comm, comm_keyval: Key) -> Result<()> {
    comm.attributes.delete(&*comm_keyval.of(Holder::Communicator)?)
}

#[mpi(Type_create_keyval)]
fn type_create_keyval(
    type_copy_attr_fn: TypeCopyFn,
    type_delete_attr_fn: TypeDeleteFn,
    type_keyval: Out<Key>,
    extra_state: Address,
) -> Result<()> {
    let callbacks =
        Callbacks { language: Language::C, copy: type_copy_attr_fn, delete: type_delete_attr_fn, extra_state };
    type_keyval.give(create_keyval(Holder::Datatype, callbacks)?)
}

#[mpi(Type_free_keyval)]
fn type_free_keyval(type_keyval: InOut<Key>) -> Result<()> {
    free_keyval(Holder::Datatype, &type_keyval)
}

#[mpi(Type_set_attr)]
fn type_set_attr(datatype: Type, type_keyval: Key, attribute_val: Address) -> Result<()> {
    datatype.attributes.set(&type_keyval.of(Holder::Datatype)?, Stored::Address(attribute_val))
}

#[mpi(Type_get_attr)]
fn type_get_attr(datatype: Type, type_keyval: Key, attribute_val: AddressOut, flag: Out<bool>) -> Result<()> {
    give_value(datatype.attributes.find(&*type_keyval.of(Holder::Datatype)?), &attribute_val, &flag)
}

#[mpi(Type_delete_attr)]
fn type_delete_attr(datatype: Type, type_keyval: Key) -> Result<()> {
    datatype.attributes.delete(&*type_keyval.of(Holder::Datatype)?)
}

#[mpi(Win_create_keyval)]
fn win_create_keyval(
    win_copy_attr_fn: WinCopyFn,
    win_delete_attr_fn: WinDeleteFn,
    win_keyval: Out<Key>,
    extra_state: Address,
) -> Result<()> {
    let callbacks =
        Callbacks { language: Language::C, copy: win_copy_attr_fn, delete: win_delete_attr_fn, extra_state };
    win_keyval.give(create_keyval(Holder::Window, callbacks)?)
}

#[mpi(Win_free_keyval)]
fn win_free_keyval(win_keyval: InOut<Key>) -> Result<()> {
    free_keyval(Holder::Window, &win_keyval)
}

#[mpi(Win_set_attr)]
fn win_set_attr(win: Win, win_keyval: Key, attribute_val: Address) -> Result<()> {
    win.attributes.set(&win_keyval.of(Holder::Window)?, Stored::Address(attribute_val))
}

#[mpi(Win_get_attr)]
fn win_get_attr(win: Win, win_keyval: Key, attribute_val: AddressOut, flag: Out<bool>) -> Result<()> {
    let value = match win.predefined_attribute(win_keyval.id) {
        None => win.attributes.find(&*win_keyval.of(Holder::Window)?),
        predefined => predefined.map(Stored::Address),
    };
    give_value(value, &attribute_val, &flag)
}

#[mpi(Win_delete_attr)]
fn win_delete_attr(win: Win, win_keyval: Key) -> Result<()> {
    win.attributes.delete(&*win_keyval.of(Holder::Window)?)
}
