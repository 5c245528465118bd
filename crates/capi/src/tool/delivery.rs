//! Registrations for events, and the calling of their callbacks.
//!
//! Events are handed over during progress, one at a time and with the gate open, so a callback may call MPI.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;

use tutti_core::tool::{EVENT_TYPES, Event, now};
use tutti_export::mpi;

use super::event::SOURCE;
use super::{Id, new_id, row, tools};
use crate::abi;
use crate::failure::{Result, fail};
use crate::info::{self, Hints, Info};
use crate::kind::{Address, Callback, Out};
use crate::state::{GATE, state};

pub(super) type EventInstance = Id;
type EventRegistration = Id;
type Safety = i32;
type EventFn = Callback<OnEvent>;
type EventDroppedFn = Callback<OnDropped>;
type EventFreeFn = Callback<OnFree>;

type OnEvent = unsafe extern "C-unwind" fn(usize, usize, Safety, *mut c_void);
type OnDropped = unsafe extern "C-unwind" fn(i64, usize, i32, Safety, *mut c_void);
type OnFree = unsafe extern "C-unwind" fn(usize, Safety, *mut c_void);

const SAFETY_LEVELS: [Safety; 4] = [
    abi::T_CB_REQUIRE_NONE,
    abi::T_CB_REQUIRE_MPI_RESTRICTED,
    abi::T_CB_REQUIRE_THREAD_SAFE,
    abi::T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
];

#[derive(Default)]
pub(super) struct Listeners {
    pub registrations: RefCell<BTreeMap<EventRegistration, Registration>>,
    /// The event that is being handed over.
    current: Cell<Option<(EventInstance, Event)>>,
    /// Registrations that were freed meanwhile, whose tools are told when no callback runs any more.
    farewells: RefCell<Vec<(EventRegistration, OnFree, Address)>>,
}

pub(super) struct Registration {
    /// The position of the event type.
    index: usize,
    /// Events from before this time are not for it.
    since: u64,
    callbacks: BTreeMap<Safety, (OnEvent, Address)>,
    on_dropped: Option<OnDropped>,
    dropped: u64,
}

/// What a callback must put up with here.
fn required_safety() -> Safety {
    if GATE.is_shared() { abi::T_CB_REQUIRE_THREAD_SAFE } else { abi::T_CB_REQUIRE_NONE }
}

fn with<R>(id: EventRegistration, work: impl FnOnce(&mut Registration) -> R) -> Result<R> {
    match tools().listeners.registrations.borrow_mut().get_mut(&id) {
        Some(registration) => Ok(work(registration)),
        None => fail!(T_ERR_INVALID_HANDLE, "event_registration is {:#x}, which is no registration", id.0),
    }
}

fn check_safety(cb_safety: Safety) -> Result<()> {
    if !SAFETY_LEVELS.contains(&cb_safety) {
        fail!(T_ERR_INVALID, "cb_safety is {cb_safety}, which is no MPI_T_CB_REQUIRE constant");
    }
    Ok(())
}

pub(super) fn instance(id: EventInstance) -> Result<Event> {
    match tools().listeners.current.get() {
        Some((current, event)) if current == id => Ok(event),
        _ => fail!(T_ERR_INVALID_HANDLE, "event_instance is {:#x}, which is not that of a running callback", id.0),
    }
}

/// Tells the rank, if it has started, which events to record.
pub fn listen() {
    let is_wanted = |index| {
        let registrations = tools().listeners.registrations.borrow();
        registrations.values().any(|registration| registration.index == index && !registration.callbacks.is_empty())
    };
    state().rank.get().inspect(|rank| rank.record_events(is_wanted, deliver));
}

/// Hands over the events that have been recorded, unless that is under way.
pub fn deliver() {
    let listeners = &tools().listeners;
    if listeners.current.get().is_some() {
        return;
    }
    while let Some((event, dropped)) = state().rank.get().and_then(|rank| rank.next_event()) {
        let instance = new_id();
        listeners.current.set(Some((instance, event)));
        let is_for = |registration: &Registration| {
            registration.index == event.kind as usize && registration.since <= event.ticks
        };
        let ids: Vec<_> =
            listeners.registrations.borrow().iter().filter(|(_, each)| is_for(each)).map(|(&id, _)| id).collect();
        ids.into_iter().for_each(|id| notify(id, instance, dropped));
        listeners.current.set(None);
    }
    for (id, on_free, user_data) in listeners.farewells.take() {
        // SAFETY: the user gave this function for the end of this registration.
        GATE.outside(|| unsafe { on_free(id.0, required_safety(), user_data.0) });
    }
}

/// Calls the least demanding callback that is safe enough. If there is none, the event counts as dropped.
fn notify(id: EventRegistration, instance: EventInstance, dropped: u64) {
    let safety = required_safety();
    let Ok((chosen, report)) = with(id, |registration| {
        let chosen = registration.callbacks.range(safety..).next().map(|(_, &callback)| callback);
        registration.dropped += dropped + u64::from(chosen.is_none());
        (chosen, registration.take_report())
    }) else {
        return;
    };
    // SAFETY: the user gave these functions for this registration.
    GATE.outside(|| unsafe {
        if let Some((on_dropped, count, user_data)) = report {
            on_dropped(count as i64, id.0, SOURCE, safety, user_data.0);
        }
        if let Some((on_event, user_data)) = chosen {
            on_event(instance.0, id.0, safety, user_data.0);
        }
    });
}

impl Registration {
    /// The arguments of the handler for dropped events, if it has something to hear.
    fn take_report(&mut self) -> Option<(OnDropped, u64, Address)> {
        let (on_dropped, &(_, user_data)) = self.on_dropped.zip(self.callbacks.values().next_back())?;
        (self.dropped > 0).then(|| (on_dropped, std::mem::take(&mut self.dropped), user_data))
    }
}

#[mpi(T_event_handle_alloc)]
fn allocate(
    event_index: i32,
    _obj_handle: Address,
    _info: Hints,
    event_registration: Out<EventRegistration>,
) -> Result<()> {
    row(EVENT_TYPES, event_index)?;
    let (id, index, callbacks) = (new_id(), event_index as usize, BTreeMap::new());
    let registration = Registration { index, since: now(), callbacks, on_dropped: None, dropped: 0 };
    tools().listeners.registrations.borrow_mut().insert(id, registration);
    event_registration.give(id.0)
}

#[mpi(T_event_register_callback)]
fn register(
    event_registration: EventRegistration,
    cb_safety: Safety,
    _info: Hints,
    user_data: Address,
    event_cb_function: EventFn,
) -> Result<()> {
    check_safety(cb_safety)?;
    deliver();
    with(event_registration, |registration| match event_cb_function.optional() {
        Some(callback) => registration.callbacks.insert(cb_safety, (callback, user_data)),
        None => registration.callbacks.remove(&cb_safety),
    })?;
    listen();
    Ok(())
}

#[mpi(T_event_set_dropped_handler)]
fn set_dropped_handler(event_registration: EventRegistration, dropped_cb_function: EventDroppedFn) -> Result<()> {
    with(event_registration, |registration| registration.on_dropped = dropped_cb_function.optional())
}

#[mpi(T_event_handle_free)]
fn free(event_registration: EventRegistration, user_data: Address, free_cb_function: EventFreeFn) -> Result<()> {
    let listeners = &tools().listeners;
    deliver();
    with(event_registration, |_| ())?;
    listeners.registrations.borrow_mut().remove(&event_registration);
    let farewell = free_cb_function.optional().map(|on_free| (event_registration, on_free, user_data));
    listeners.farewells.borrow_mut().extend(farewell);
    listen();
    deliver();
    Ok(())
}

/// No hint changes a registration or a callback.
#[mpi(T_event_handle_set_info)]
fn set_hints(event_registration: EventRegistration, _info: Hints) -> Result<()> {
    with(event_registration, |_| ())
}

#[mpi(T_event_handle_get_info)]
fn hints(event_registration: EventRegistration, info_used: Out<Info>) -> Result<()> {
    with(event_registration, |_| ())?;
    info_used.give(info::insert(tutti_core::Info::new())?)
}

#[mpi(T_event_callback_set_info)]
fn set_callback_hints(event_registration: EventRegistration, cb_safety: Safety, info: Hints) -> Result<()> {
    check_safety(cb_safety)?;
    set_hints(event_registration, info)
}

#[mpi(T_event_callback_get_info)]
fn callback_hints(event_registration: EventRegistration, cb_safety: Safety, info_used: Out<Info>) -> Result<()> {
    check_safety(cb_safety)?;
    hints(event_registration, info_used)
}
