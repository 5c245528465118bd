//! Error classes, codes and their texts.

use std::collections::BTreeMap;

use tutti_export::mpi;

use crate::error_message::{Messages, class_in};
use crate::failure::{Result, fail};
use crate::kind::{Out, Text, TextOut};
use crate::state::state;
use crate::{abi, environment, error_class};

/// The error codes that one rank has added, and the messages of its errors.
#[derive(Default)]
pub struct Codes {
    added: BTreeMap<i32, Added>,
    messages: Messages,
}

/// A user's code. It is a class if `class` is its own number.
struct Added {
    class: i32,
    text: Option<Vec<u8>>,
}

impl Codes {
    fn add(&mut self, class: Option<i32>) -> Result<i32> {
        let last = self.added.last_key_value().map_or(abi::ERR_LASTCODE, |(&code, _)| code);
        let Some(code) = last.checked_add(1) else { fail!(ERR_OTHER, "all error codes are in use") };
        self.added.insert(code, Added { class: class.unwrap_or(code), text: None });
        Ok(code)
    }

    fn added(&mut self, name: &str, code: i32) -> Result<&mut Added> {
        let Some(added) = self.added.get_mut(&code) else { fail!(ERR_ARG, "{name} is {code}, which was not added") };
        Ok(added)
    }

    fn remove(&mut self, name: &str, code: i32, is_class: bool) -> Result<()> {
        let added = self.added(name, code)?;
        if (added.class == code) != is_class {
            fail!(ERR_ARG, "{name} is {code}, which was added as a {}", if is_class { "code" } else { "class" });
        }
        if added.text.is_some() {
            fail!(ERR_ARG, "{name} is {code}, whose string must be removed first");
        }
        if let Some((member, _)) = self.added.iter().find(|&(&other, added)| added.class == code && other != code) {
            fail!(ERR_ARG, "{name} is {code}, whose code {member} must be removed first");
        }
        self.added.remove(&code);
        Ok(())
    }

    /// The value of `MPI_LASTUSEDCODE`.
    pub fn last_class(&self) -> i32 {
        self.added.values().map(|added| added.class).fold(abi::ERR_LASTCODE, i32::max)
    }
}

fn predefined_name(class: i32) -> Option<&'static str> {
    abi::ERROR_CLASSES.iter().find(|row| row.1 == class).map(|row| row.0)
}

pub fn class_of(code: i32) -> Option<i32> {
    let added = || Some(state().codes.borrow().added.get(&code)?.class);
    added().or_else(|| Some(class_in(code)).filter(|&class| predefined_name(class).is_some()))
}

pub fn class_name(code: i32) -> &'static str {
    class_of(code).and_then(predefined_name).unwrap_or("an error class of the program's own")
}

/// The code to give the program for a failure, by which `MPI_Error_string` finds `message`.
pub fn issue(code: i32, message: &str) -> i32 {
    if predefined_name(code).is_some() { state().codes.borrow_mut().messages.issue(code, message) } else { code }
}

pub fn text_of(code: i32) -> Option<Vec<u8>> {
    let codes = state().codes.borrow();
    if let Some(added) = codes.added.get(&code) {
        return Some(added.text.clone().unwrap_or_default());
    }
    let class = class_in(code);
    let (name, meaning) = (predefined_name(class)?, error_class::meaning(class));
    Some(match codes.messages.of(code) {
        // The program may be asking about the class as such.
        Some(message) if abi::CODES_ARE_CLASSES => format!("{name}: {meaning}, last seen in {message}").into(),
        Some(message) if code == class => format!("{name}: {meaning}, first seen in {message}").into(),
        Some(message) => format!("{name}: {meaning}, in {message}").into(),
        None => format!("{name}: {meaning}").into(),
    })
}

fn unknown<T>(errorcode: i32) -> Result<T> {
    fail!(ERR_ARG, "errorcode is {errorcode}, which is no error code")
}

#[mpi(Error_class, anytime)]
fn class(errorcode: i32, errorclass: Out<i32>) -> Result<()> {
    class_of(errorcode).map_or_else(|| unknown(errorcode), |class| errorclass.give(class))
}

#[mpi(Error_string, anytime)]
fn string(errorcode: i32, string: TextOut, resultlen: Out<i32>) -> Result<()> {
    let Some(text) = text_of(errorcode) else { return unknown(errorcode) };
    resultlen.give(string.write(text, abi::MAX_ERROR_STRING)?)
}

#[mpi(Add_error_class, anytime)]
fn add_class(errorclass: Out<i32>) -> Result<()> {
    let class = state().codes.borrow_mut().add(None)?;
    environment::set_attribute(abi::LASTUSEDCODE, class);
    errorclass.give(class)
}

#[mpi(Add_error_code, anytime)]
fn add_code(errorclass: i32, errorcode: Out<i32>) -> Result<()> {
    if class_of(errorclass) != Some(errorclass) || errorclass == abi::SUCCESS {
        fail!(ERR_ARG, "errorclass is {errorclass}, which is no error class");
    }
    errorcode.give(state().codes.borrow_mut().add(Some(errorclass))?)
}

#[mpi(Add_error_string, anytime)]
fn add_string(errorcode: i32, string: Text) -> Result<()> {
    if string.0.len() > abi::MAX_ERROR_STRING as usize {
        fail!(ERR_ARG, "string has {} characters, more than MPI_MAX_ERROR_STRING", string.0.len());
    }
    state().codes.borrow_mut().added("errorcode", errorcode)?.text = Some(string.0);
    Ok(())
}

#[mpi(Remove_error_class, anytime)]
fn remove_class(errorclass: i32) -> Result<()> {
    let mut codes = state().codes.borrow_mut();
    codes.remove("errorclass", errorclass, true)?;
    environment::set_attribute(abi::LASTUSEDCODE, codes.last_class());
    Ok(())
}

#[mpi(Remove_error_code, anytime)]
fn remove_code(errorcode: i32) -> Result<()> {
    state().codes.borrow_mut().remove("errorcode", errorcode, false)
}

#[mpi(Remove_error_string, anytime)]
fn remove_string(errorcode: i32) -> Result<()> {
    if state().codes.borrow_mut().added("errorcode", errorcode)?.text.take().is_none() {
        fail!(ERR_ARG, "errorcode is {errorcode}, which has no string");
    }
    Ok(())
}
