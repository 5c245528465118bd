//! The tool interface, `MPI_T`. Its calls return their errors and raise none.

mod category;
mod control;
mod delivery;
mod event;
mod performance;

use std::cell::{Cell, RefCell};

use tutti_core::Settings;
use tutti_core::settings::TABLE;
use tutti_core::tool::EVENT_TYPES;
use tutti_export::mpi;

use crate::abi;
use crate::failure::{Failure, Result, fail};
use crate::kind::{Optional, Out, Text, TextOut};
use crate::lifetime::granted_level;
use crate::state::state;
pub use delivery::{deliver, listen};

/// The handles of this interface are pointers in C, and hold numbers. An enumeration's is one more than the position of
/// its setting, or of its event type after all the settings.
type Enum = Id;

/// The value of a handle, which is 0 if it is null.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Id(usize);

crate::kind::value!(Id: usize = |raw, _| Ok(Id(raw)));

#[derive(Default)]
pub struct Tools {
    /// Calls of `MPI_T_init_thread` that have not been undone.
    users: Cell<usize>,
    /// What the rank will start with, once a tool has looked.
    settings: RefCell<Option<Settings>>,
    ids_made: Cell<usize>,
    watches: performance::Watches,
    listeners: delivery::Listeners,
}

fn tools() -> &'static Tools {
    &state().tools
}

/// A value that no handle has had. The first is kept for `MPI_T_PVAR_ALL_HANDLES`.
fn new_id() -> Id {
    tools().ids_made.update(|made| made + 1);
    Id(tools().ids_made.get() + 1)
}

/// The settings that the environment and tools have chosen.
#[inline(never)]
pub fn settings() -> Result<Settings> {
    let fixed = crate::fine::carrier().map(|carrier| carrier.settings().clone());
    Ok(fixed.or_else(|| tools().settings.borrow().clone()).map_or_else(Settings::from_env, Ok)?)
}

pub fn require_initialized() -> Result<()> {
    if tools().users.get() == 0 {
        fail!(T_ERR_NOT_INITIALIZED, "called before MPI_T_init_thread");
    }
    Ok(())
}

/// What a call of this interface returns for a failure.
pub fn code_of(call: &str, failure: Failure) -> i32 {
    let is_general = [abi::ERR_ARG, abi::ERR_INFO].contains(&failure.0.code);
    let code = if is_general { abi::T_ERR_INVALID } else { failure.0.code };
    crate::error_code::issue(code, &format!("{call}: {}", failure.0.message))
}

fn row<T>(table: &[T], index: i32) -> Result<&T> {
    match usize::try_from(index).ok().and_then(|index| table.get(index)) {
        Some(row) => Ok(row),
        None => fail!(T_ERR_INVALID_INDEX, "the index is {index}, but there are {}", table.len()),
    }
}

/// The position of the row that is called `name`.
fn index_of<T>(table: &[T], name: &Text, is_called: impl Fn(&T, &str) -> bool) -> Result<i32> {
    let name = String::from_utf8_lossy(&name.0);
    match table.iter().position(|row| is_called(row, &name)) {
        Some(index) => Ok(index as i32),
        None => fail!(T_ERR_INVALID_NAME, "name is {name:?}, which is unknown"),
    }
}

/// Returns a string in the way of this interface: with no room, only its length; with no length, nothing.
fn give_text(text: &str, place: &TextOut, length: &Optional<i32>) -> Result<()> {
    let Some(length) = &length.0 else { return Ok(()) };
    let has_room = !place.is_null() && length.raw() > 0;
    length.give(if has_room { place.write(text, length.raw())? } else { text.len() as i32 } + 1)
}

#[mpi(T_init_thread, anytime)]
fn init(required: i32, provided: Out<i32>) -> Result<()> {
    if state().rank.get().is_none() {
        let chosen = settings().map_err(|failure| Failure::new(abi::T_ERR_CANNOT_INIT, failure.0.message))?;
        tools().settings.replace(Some(chosen));
    }
    tools().users.update(|users| users + 1);
    provided.give(granted_level(required))
}

#[mpi(T_finalize)]
fn finalize() -> Result<()> {
    deliver();
    tools().users.update(|users| users.saturating_sub(1));
    if tools().users.get() == 0 {
        tools().watches.take();
        tools().listeners.registrations.take();
        listen();
    }
    Ok(())
}

fn enum_of_setting(index: usize) -> usize {
    if (TABLE[index].words)().is_empty() { 0 } else { index + 1 }
}

fn enum_of_event(index: usize) -> usize {
    TABLE.len() + index + 1
}

/// The name and the items of an enumeration. An item's value is its position.
fn enumeration(Id(handle): Enum) -> Result<(&'static str, Vec<&'static str>)> {
    let settings = TABLE.iter().map(|setting| (setting.name, (setting.words)()));
    let mut all = settings.chain(EVENT_TYPES.iter().map(|event| (event.name, event.elements.to_vec())));
    match all.nth(handle.wrapping_sub(1)) {
        Some(found) if !found.1.is_empty() => Ok(found),
        _ => fail!(T_ERR_INVALID_HANDLE, "enumtype is {handle:#x}, which is no enumeration"),
    }
}

#[mpi(T_enum_get_info)]
fn enum_info(enumtype: Enum, num: Optional<i32>, name: TextOut, name_len: Optional<i32>) -> Result<()> {
    let (title, items) = enumeration(enumtype)?;
    num.set(items.len() as i32);
    give_text(title, &name, &name_len)
}

#[mpi(T_enum_get_item)]
fn enum_item(enumtype: Enum, indx: i32, value: Optional<i32>, name: TextOut, name_len: Optional<i32>) -> Result<()> {
    give_text(row(&enumeration(enumtype)?.1, indx)?, &name, &name_len)?;
    value.set(indx);
    Ok(())
}
