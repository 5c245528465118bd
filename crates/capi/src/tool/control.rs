//! Control variables, which are the settings.
//!
//! A number is an `unsigned long`, a word is an item of an enumeration, and other text is a string.

use std::ffi::{OsStr, c_ulong};

use tutti_core::settings::{Setting, TABLE};
use tutti_export::mpi;

use super::{Enum, Id, enum_of_setting, give_text, index_of, row, settings, tools};
use crate::abi;
use crate::datatype::Type;
use crate::failure::{Result, fail};
use crate::kind::{Address, Data, DataIn, InOut, Optional, Out, Text, TextOut};
use crate::state::state;

/// One more than the position of the setting.
type CvarHandle = Id;

/// The bytes that a tool is to have for a string, with its closing zero.
const TEXT_ROOM: usize = abi::MAX_INFO_VAL as usize;

fn datatype_of(setting: &Setting) -> abi::Handle {
    match (setting.is_text, (setting.words)().is_empty()) {
        (true, _) => abi::CHAR,
        (false, true) => abi::UNSIGNED_LONG,
        (false, false) => abi::INT,
    }
}

fn check_length(setting: &Setting, text: &OsStr) -> Result<()> {
    if text.len() >= TEXT_ROOM {
        fail!(T_ERR_INVALID, "{} has {} characters, which is not below its count", setting.name, text.len());
    }
    Ok(())
}

fn setting_of(Id(handle): CvarHandle) -> Result<&'static Setting> {
    match TABLE.get(handle.wrapping_sub(1)) {
        Some(setting) => Ok(setting),
        None => fail!(T_ERR_INVALID_HANDLE, "handle is {handle:#x}, which is no handle of a control variable"),
    }
}

#[mpi(T_cvar_get_num)]
fn count(num_cvar: Out<i32>) -> Result<()> {
    num_cvar.give(TABLE.len() as i32)
}

#[mpi(T_cvar_get_index)]
fn index(name: Text, cvar_index: Out<i32>) -> Result<()> {
    cvar_index.give(index_of(TABLE, &name, |setting, name| setting.name == name)?)
}

/// Tools go by the scope to tell whether a write can work, so it becomes read-only when the rank starts.
#[mpi(T_cvar_get_info)]
fn info(
    cvar_index: i32,
    name: TextOut,
    name_len: Optional<i32>,
    verbosity: Optional<i32>,
    datatype: Optional<Type>,
    enumtype: Optional<Enum>,
    desc: TextOut,
    desc_len: Optional<i32>,
    bind: Optional<i32>,
    scope: Optional<i32>,
) -> Result<()> {
    let setting = row(TABLE, cvar_index)?;
    verbosity.set(abi::T_VERBOSITY_USER_BASIC);
    datatype.set(datatype_of(setting));
    enumtype.set(enum_of_setting(cvar_index as usize));
    bind.set(abi::T_BIND_NO_OBJECT);
    scope.set(if state().rank.get().is_some() { abi::T_SCOPE_READONLY } else { abi::T_SCOPE_ALL_EQ });
    give_text(setting.name, &name, &name_len)?;
    give_text(setting.about, &desc, &desc_len)
}

#[mpi(T_cvar_handle_alloc)]
fn allocate(cvar_index: i32, _obj_handle: Address, handle: Out<CvarHandle>, count: Out<i32>) -> Result<()> {
    count.set(if row(TABLE, cvar_index)?.is_text { TEXT_ROOM as i32 } else { 1 });
    handle.give(cvar_index as usize + 1)
}

#[mpi(T_cvar_handle_free)]
fn free(handle: InOut<CvarHandle>) -> Result<()> {
    setting_of(handle.get()?)?;
    handle.give(0_usize)
}

#[mpi(T_cvar_read)]
fn read(handle: CvarHandle, buf: Data) -> Result<()> {
    let setting = setting_of(handle)?;
    let text = (setting.get)(&state().rank.get().map_or_else(settings, |rank| Ok(rank.settings().clone()))?);
    check_length(setting, &text)?;
    match (setting.words)().iter().position(|&word| word == text) {
        Some(item) => buf.write(&(item as i32).to_ne_bytes()),
        None if setting.is_text => buf.write(&[text.as_encoded_bytes(), &[0]].concat()),
        None => {
            buf.write(&text.to_string_lossy().parse::<c_ulong>().expect("any other setting is a number").to_ne_bytes())
        }
    }
    Ok(())
}

#[mpi(T_cvar_write)]
fn write(handle: CvarHandle, buf: DataIn) -> Result<()> {
    let setting = setting_of(handle)?;
    if state().rank.get().is_some() {
        fail!(T_ERR_CVAR_SET_NEVER, "{} can be set only before MPI_Init and the first session", setting.name);
    }
    let (words, mut chosen) = ((setting.words)(), settings()?);
    let text = if setting.is_text {
        buf.read_text()
    } else if words.is_empty() {
        c_ulong::from_ne_bytes(buf.read()).to_string().into()
    } else {
        let item = i32::from_ne_bytes(buf.read());
        row(&words, item).map_or_else(|_| format!("item {item}"), |&word| word.to_owned()).into()
    };
    check_length(setting, &text)?;
    setting.set(&mut chosen, &text)?;
    tools().settings.replace(Some(chosen));
    Ok(())
}
