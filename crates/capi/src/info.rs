//! Info objects.

use std::cell::RefCell;
use std::rc::Rc;

use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::environment;
use crate::failure::{Result, fail};
use crate::kind::{Arguments, InOut, Out, Text, TextOut, non_negative, value};
use crate::state::state;
use crate::table::{Kind, Table};

pub type Info = Rc<RefCell<tutti_core::Info>>;

/// The contents of an info argument at the time of the call. `MPI_INFO_NULL` is empty.
pub struct Hints(pub tutti_core::Info);

value!(handle Info: Handle = |raw, name| state().infos.get(raw, name));
value!(handle Hints: Handle = |raw, name| match raw {
    abi::INFO_NULL => Ok(Hints(tutti_core::Info::new())),
    _ => Ok(Hints(Info::from_c(raw, name)?.borrow().clone())),
});

/// A table that holds `MPI_INFO_ENV`.
pub fn table() -> Table<Info> {
    let table = Table::new(Kind::Info);
    table.predefine(abi::INFO_ENV, Rc::new(environment::describe().into()));
    table
}

pub fn insert(mut contents: tutti_core::Info) -> Result<Handle> {
    // The program has no room for a key of ours that is longer than its ABI allows.
    let long = Vec::from_iter(
        contents.iter().map(|(key, _)| key).filter(|key| key.len() > abi::MAX_INFO_KEY as usize).map(Vec::from),
    );
    long.iter().for_each(|key| _ = contents.delete(key));
    state().infos.insert(Rc::new(contents.into()))
}

impl Text {
    fn as_key(&self) -> Result<&[u8]> {
        if !(1..=abi::MAX_INFO_KEY as usize).contains(&self.0.len()) {
            fail!(ERR_INFO_KEY, "key has {} characters, and not 1 to MPI_MAX_INFO_KEY", self.0.len());
        }
        Ok(&self.0)
    }

    fn as_value(&self) -> Result<&[u8]> {
        if self.0.len() > abi::MAX_INFO_VAL as usize {
            fail!(ERR_INFO_VALUE, "value has {} characters, more than MPI_MAX_INFO_VAL", self.0.len());
        }
        Ok(&self.0)
    }
}

/// Calls `found` with the value under `key`, if there is one, and sets `flag`.
fn look_up(info: &Info, key: &Text, flag: &Out<bool>, found: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    flag.give(info.borrow().get_bytes(key.as_key()?).map(found).transpose()?.is_some())
}

#[mpi(Info_create, anytime)]
fn create(info: Out<Info>) -> Result<()> {
    info.give(insert(tutti_core::Info::new())?)
}

#[mpi(Info_create_env, anytime)]
fn create_env(_argc: i32, _argv: Arguments, info: Out<Info>) -> Result<()> {
    info.give(insert(environment::describe())?)
}

#[mpi(Info_dup, anytime)]
fn dup(info: Info, newinfo: Out<Info>) -> Result<()> {
    newinfo.give(insert(info.borrow().clone())?)
}

#[mpi(Info_free, anytime)]
fn free(info: InOut<Info>) -> Result<()> {
    info.get()?;
    if state().infos.remove(info.raw()).is_none() {
        fail!(ERR_INFO, "info is MPI_INFO_ENV, which is predefined");
    }
    info.give(abi::INFO_NULL)
}

#[mpi(Info_set, anytime)]
fn set(info: Info, key: Text, value: Text) -> Result<()> {
    info.borrow_mut().set(key.as_key()?, value.as_value()?);
    Ok(())
}

#[mpi(Info_delete, anytime)]
fn delete(info: Info, key: Text) -> Result<()> {
    if !info.borrow_mut().delete(key.as_key()?) {
        fail!(ERR_INFO_NOKEY, "key is \"{}\", which info does not have", key.0.escape_ascii());
    }
    Ok(())
}

#[mpi(Info_get, anytime)]
fn get(info: Info, key: Text, valuelen: i32, value: TextOut, flag: Out<bool>) -> Result<()> {
    non_negative(abi::ERR_ARG, "valuelen", valuelen)?;
    look_up(&info, &key, &flag, |text| value.write(text, valuelen.saturating_add(1)).map(drop))
}

#[mpi(Info_get_string, anytime)]
fn get_string(info: Info, key: Text, buflen: InOut<i32>, value: TextOut, flag: Out<bool>) -> Result<()> {
    non_negative(abi::ERR_ARG, "buflen", buflen.raw())?;
    look_up(&info, &key, &flag, |text| {
        value.write(text, buflen.raw())?;
        buflen.give(text.len() as i32 + 1)
    })
}

#[mpi(Info_get_valuelen, anytime)]
fn get_valuelen(info: Info, key: Text, valuelen: Out<i32>, flag: Out<bool>) -> Result<()> {
    look_up(&info, &key, &flag, |text| valuelen.give(text.len() as i32))
}

#[mpi(Info_get_nkeys, anytime)]
fn get_nkeys(info: Info, nkeys: Out<i32>) -> Result<()> {
    nkeys.give(info.borrow().iter().len() as i32)
}

#[mpi(Info_get_nthkey, anytime)]
fn get_nthkey(info: Info, n: i32, key: TextOut) -> Result<()> {
    let info = info.borrow();
    let Some((nth, _)) = info.iter().nth(non_negative(abi::ERR_ARG, "n", n)?) else {
        fail!(ERR_ARG, "n is {n}, but info has {} keys", info.iter().len());
    };
    key.write(nth, abi::MAX_INFO_KEY + 1).map(drop)
}
