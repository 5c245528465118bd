//! The communicators that a rank has, for the rare events that concern them all.

use std::cell::RefCell;
use std::rc::Weak;

use slab::Slab;

use super::{Comm, Inner};

#[derive(Default)]
pub(crate) struct Registry(RefCell<Slab<Weak<Inner>>>);

impl Registry {
    pub(super) fn add(&self, comm: &Weak<Inner>) -> usize {
        self.0.borrow_mut().insert(comm.clone())
    }

    pub(super) fn remove(&self, place: usize) {
        self.0.borrow_mut().remove(place);
    }

    pub fn all(&self) -> Vec<Comm> {
        self.0.borrow().iter().filter_map(|(_, comm)| comm.upgrade().map(Comm)).collect()
    }
}
