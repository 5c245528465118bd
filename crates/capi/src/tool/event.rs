//! What tools can ask about events and their one source. Every value of an event is an `MPI_Count`.

use tutti_core::tool::{EVENT_TYPES, TICKS_PER_SECOND, now};
use tutti_export::mpi;

use super::delivery::{EventInstance, instance};
use super::{Enum, enum_of_event, give_text, index_of, row};
use crate::abi;
use crate::datatype::Type;
use crate::failure::Result;
use crate::info::{self, Info};
use crate::kind::{Aint, ArrayMut, Data, Optional, Out, Text, TextOut};

type SourceOrder = i32;

/// The name and description of each source.
const SOURCES: [(&str, &str); 1] = [("process", "Events of this process, by a monotonic clock.")];
pub(super) const SOURCE: i32 = 0;

fn give_no_hints(place: &Optional<Info>) -> Result<()> {
    place.0.iter().try_for_each(|place| place.give(info::insert(tutti_core::Info::new())?))
}

#[mpi(T_source_get_num)]
fn count_sources(num_sources: Out<i32>) -> Result<()> {
    num_sources.give(SOURCES.len() as i32)
}

#[mpi(T_source_get_info)]
fn source_info(
    source_index: i32,
    name: TextOut,
    name_len: Optional<i32>,
    desc: TextOut,
    desc_len: Optional<i32>,
    ordering: Optional<SourceOrder>,
    ticks_per_second: Optional<i64>,
    max_ticks: Optional<i64>,
    info: Optional<Info>,
) -> Result<()> {
    let (title, about) = row(&SOURCES, source_index)?;
    ordering.set(abi::T_SOURCE_ORDERED);
    ticks_per_second.set(TICKS_PER_SECOND as i64);
    max_ticks.set(i64::MAX);
    give_text(title, &name, &name_len)?;
    give_text(about, &desc, &desc_len)?;
    give_no_hints(&info)
}

#[mpi(T_source_get_timestamp)]
fn source_time(source_index: i32, timestamp: Out<i64>) -> Result<()> {
    row(&SOURCES, source_index)?;
    timestamp.give(now() as i64)
}

#[mpi(T_event_get_num)]
fn count(num_events: Out<i32>) -> Result<()> {
    num_events.give(EVENT_TYPES.len() as i32)
}

#[mpi(T_event_get_index)]
fn index(name: Text, event_index: Out<i32>) -> Result<()> {
    event_index.give(index_of(EVENT_TYPES, &name, |event, name| event.name == name)?)
}

#[mpi(T_event_get_info)]
fn event_info(
    event_index: i32,
    name: TextOut,
    name_len: Optional<i32>,
    verbosity: Optional<i32>,
    array_of_datatypes: ArrayMut<Type>,
    array_of_displacements: ArrayMut<Aint>,
    num_elements: Optional<i32>,
    enumtype: Optional<Enum>,
    info: Optional<Info>,
    desc: TextOut,
    desc_len: Optional<i32>,
    bind: Optional<i32>,
) -> Result<()> {
    let event = row(EVENT_TYPES, event_index)?;
    let room = num_elements.0.as_ref().map_or(0, |room| room.raw().max(0) as usize).min(event.elements.len());
    if array_of_datatypes.address() != 0 {
        array_of_datatypes.write(&vec![abi::COUNT; room])?;
    }
    if array_of_displacements.address() != 0 {
        array_of_displacements.write(&(0..).step_by(size_of::<i64>()).take(room).collect::<Vec<_>>())?;
    }
    num_elements.set(event.elements.len() as i32);
    verbosity.set(abi::T_VERBOSITY_USER_BASIC);
    enumtype.set(enum_of_event(event_index as usize));
    bind.set(abi::T_BIND_NO_OBJECT);
    give_text(event.name, &name, &name_len)?;
    give_text(event.about, &desc, &desc_len)?;
    give_no_hints(&info)
}

#[mpi(T_event_read)]
fn read(event_instance: EventInstance, element_index: i32, buffer: Data) -> Result<()> {
    buffer.write(&row(&instance(event_instance)?.values, element_index)?.to_ne_bytes());
    Ok(())
}

#[mpi(T_event_copy)]
fn copy(event_instance: EventInstance, buffer: Data) -> Result<()> {
    buffer.write(instance(event_instance)?.values.map(i64::to_ne_bytes).as_flattened());
    Ok(())
}

#[mpi(T_event_get_timestamp)]
fn time(event_instance: EventInstance, event_timestamp: Out<i64>) -> Result<()> {
    event_timestamp.give(instance(event_instance)?.ticks as i64)
}

#[mpi(T_event_get_source)]
fn source(event_instance: EventInstance, source_index: Out<i32>) -> Result<()> {
    instance(event_instance)?;
    source_index.give(SOURCE)
}
