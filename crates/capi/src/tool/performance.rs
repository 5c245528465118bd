//! Performance variables. Each handle has a value of its own, which follows the variable while it is started.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tutti_core::tool::{Measure, TICKS_PER_SECOND, VARIABLES};
use tutti_export::mpi;

use super::{Enum, Id, give_text, index_of, new_id, row, tools};
use crate::abi;
use crate::datatype::Type;
use crate::failure::{Result, fail};
use crate::kind::{Address, Data, DataIn, InOut, Optional, Out, Text, TextOut};
use crate::state::state;

type PvarSession = Id;
type PvarHandle = Id;

const ALL_HANDLES: PvarHandle = Id(abi::T_PVAR_ALL_HANDLES as usize);

pub(super) type Watches = RefCell<BTreeMap<PvarSession, BTreeMap<PvarHandle, Watch>>>;

pub(super) struct Watch {
    /// The position of the variable.
    index: usize,
    is_started: bool,
    value: u64,
    /// The variable's latest reading.
    reading: u64,
}

impl Watch {
    fn measure(&self) -> Measure {
        VARIABLES[self.index].measure
    }

    fn follow(&mut self, reading: u64) {
        match self.measure() {
            Measure::Level => self.value = reading,
            _ if !self.is_started => {}
            Measure::HighWatermark => self.value = self.value.max(reading),
            _ => self.value = self.value.wrapping_add(reading - self.reading),
        }
        self.reading = reading;
    }

    fn reset(&mut self) {
        self.value = if self.measure() == Measure::HighWatermark { self.reading } else { 0 };
    }

    fn give(&self, buf: &Data) {
        match self.measure() {
            Measure::Timer => buf.write(&(self.value as f64 / TICKS_PER_SECOND as f64).to_ne_bytes()),
            _ => buf.write(&self.value.to_ne_bytes()),
        }
    }
}

/// Brings every handle of a variable up to date, since reading a peak starts it afresh. The second reading leaves them
/// with the present level, which is where a peak starts.
fn refresh(index: usize) {
    let read = || state().rank.get().map_or(0, VARIABLES[index].read);
    let readings = [read(), read()];
    let mut sessions = tools().watches.borrow_mut();
    for watch in sessions.values_mut().flat_map(BTreeMap::values_mut).filter(|watch| watch.index == index) {
        readings.into_iter().for_each(|reading| watch.follow(reading));
    }
}

fn in_session<R>(session: PvarSession, work: impl FnOnce(&mut BTreeMap<Id, Watch>) -> Result<R>) -> Result<R> {
    match tools().watches.borrow_mut().get_mut(&session) {
        Some(watches) => work(watches),
        None => fail!(T_ERR_INVALID_SESSION, "session is {:#x}, which is no session of variables", session.0),
    }
}

fn find<R>(session: PvarSession, handle: PvarHandle, work: impl FnOnce(&mut Watch) -> R) -> Result<R> {
    in_session(session, |watches| match watches.get_mut(&handle) {
        Some(watch) => Ok(work(watch)),
        None => fail!(T_ERR_INVALID_HANDLE, "handle is {:#x}, which is no handle of this session", handle.0),
    })
}

fn with_fresh(session: PvarSession, handle: PvarHandle, work: impl FnOnce(&mut Watch)) -> Result<()> {
    refresh(find(session, handle, |watch| watch.index)?);
    find(session, handle, work)
}

/// Does what a level does not allow, and fails with the code `refusal` if it is one.
fn change(session: PvarSession, handle: PvarHandle, refusal: i32, work: impl FnOnce(&mut Watch)) -> Result<()> {
    if find(session, handle, |watch| watch.measure())? == Measure::Level {
        return Err(crate::failure::Failure::new(refusal, "the variable is a level, which can only be read".into()));
    }
    with_fresh(session, handle, work)
}

fn class_of(measure: Measure) -> i32 {
    match measure {
        Measure::Level => abi::T_PVAR_CLASS_LEVEL,
        Measure::HighWatermark => abi::T_PVAR_CLASS_HIGHWATERMARK,
        Measure::Counter => abi::T_PVAR_CLASS_COUNTER,
        Measure::Aggregate => abi::T_PVAR_CLASS_AGGREGATE,
        Measure::Timer => abi::T_PVAR_CLASS_TIMER,
    }
}

#[mpi(T_pvar_get_num)]
fn count(num_pvar: Out<i32>) -> Result<()> {
    num_pvar.give(VARIABLES.len() as i32)
}

#[mpi(T_pvar_get_index)]
fn index(name: Text, var_class: i32, pvar_index: Out<i32>) -> Result<()> {
    pvar_index.give(index_of(VARIABLES, &name, |row, name| row.name == name && class_of(row.measure) == var_class)?)
}

#[mpi(T_pvar_get_info)]
fn info(
    pvar_index: i32,
    name: TextOut,
    name_len: Optional<i32>,
    verbosity: Optional<i32>,
    var_class: Optional<i32>,
    datatype: Optional<Type>,
    enumtype: Optional<Enum>,
    desc: TextOut,
    desc_len: Optional<i32>,
    bind: Optional<i32>,
    readonly: Optional<bool>,
    continuous: Optional<bool>,
    atomic: Optional<bool>,
) -> Result<()> {
    let variable = row(VARIABLES, pvar_index)?;
    let is_level = variable.measure == Measure::Level;
    verbosity.set(abi::T_VERBOSITY_USER_BASIC);
    var_class.set(class_of(variable.measure));
    datatype.set(if variable.measure == Measure::Timer { abi::DOUBLE } else { abi::UNSIGNED_LONG_LONG });
    enumtype.set(0_usize);
    bind.set(abi::T_BIND_NO_OBJECT);
    readonly.set(is_level);
    continuous.set(is_level);
    atomic.set(!is_level);
    give_text(variable.name, &name, &name_len)?;
    give_text(variable.about, &desc, &desc_len)
}

#[mpi(T_pvar_session_create)]
fn create_session(session: Out<PvarSession>) -> Result<()> {
    let id = new_id();
    tools().watches.borrow_mut().insert(id, BTreeMap::new());
    session.give(id.0)
}

#[mpi(T_pvar_session_free)]
fn free_session(session: InOut<PvarSession>) -> Result<()> {
    in_session(session.get()?, |_| Ok(()))?;
    tools().watches.borrow_mut().remove(&session.get()?);
    session.give(0_usize)
}

#[mpi(T_pvar_handle_alloc)]
fn allocate(
    session: PvarSession,
    pvar_index: i32,
    _obj_handle: Address,
    handle: Out<PvarHandle>,
    count: Out<i32>,
) -> Result<()> {
    row(VARIABLES, pvar_index)?;
    let (id, watch) = (new_id(), Watch { index: pvar_index as usize, is_started: false, value: 0, reading: 0 });
    in_session(session, |watches| Ok(watches.insert(id, watch)))?;
    with_fresh(session, id, Watch::reset)?;
    count.set(1);
    handle.give(id.0)
}

#[mpi(T_pvar_handle_free)]
fn free(session: PvarSession, handle: InOut<PvarHandle>) -> Result<()> {
    let id = handle.get()?;
    find(session, id, |_| ())?;
    in_session(session, |watches| Ok(watches.remove(&id)))?;
    handle.give(0_usize)
}

#[mpi(
    T_pvar_start(abi::T_ERR_PVAR_NO_STARTSTOP, |watch| watch.is_started = true),
    T_pvar_stop(abi::T_ERR_PVAR_NO_STARTSTOP, |watch| watch.is_started = false),
    T_pvar_reset(abi::T_ERR_PVAR_NO_WRITE, Watch::reset)
)]
fn control(refusal: i32, work: fn(&mut Watch), session: PvarSession, handle: PvarHandle) -> Result<()> {
    if handle != ALL_HANDLES {
        return change(session, handle, refusal, work);
    }
    let handles: Vec<_> = in_session(session, |watches| {
        Ok(watches.iter().filter(|(_, watch)| watch.measure() != Measure::Level).map(|(&id, _)| id).collect())
    })?;
    handles.into_iter().try_for_each(|handle| with_fresh(session, handle, work))
}

#[mpi(T_pvar_read)]
fn read(session: PvarSession, handle: PvarHandle, buf: Data) -> Result<()> {
    with_fresh(session, handle, |watch| watch.give(&buf))
}

#[mpi(T_pvar_readreset)]
fn read_and_reset(session: PvarSession, handle: PvarHandle, buf: Data) -> Result<()> {
    change(session, handle, abi::T_ERR_PVAR_NO_WRITE, |watch| {
        watch.give(&buf);
        watch.reset();
    })
}

#[mpi(T_pvar_write)]
fn write(session: PvarSession, handle: PvarHandle, buf: DataIn) -> Result<()> {
    change(session, handle, abi::T_ERR_PVAR_NO_WRITE, |watch| {
        watch.value = match watch.measure() {
            Measure::Timer => (f64::from_ne_bytes(buf.read()) * TICKS_PER_SECOND as f64) as u64,
            _ => u64::from_ne_bytes(buf.read()),
        }
    })
}
