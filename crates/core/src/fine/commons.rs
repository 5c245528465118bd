//! What the ranks of one process keep a single copy of.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use slab::Slab;

use crate::coll::Spares;
use crate::group::Registry;
use crate::{Address, Group};

pub struct Commons {
    pub everyone: Group,
    pub groups: Registry,
    pub spares: Rc<Spares>,
    /// Values that a rank has left for others, and for how many.
    shelf: RefCell<Slab<(Rc<dyn Any>, u32)>>,
}

impl Commons {
    pub fn new(size: u32) -> Self {
        let groups = Registry::default();
        let everyone = groups.share(Group::consecutive(Address(0), size));
        Self { everyone, groups, spares: Rc::default(), shelf: RefCell::default() }
    }

    /// Returns a ticket with which `takers` ranks each get the value.
    pub fn leave(&self, value: impl Any, takers: u32) -> usize {
        self.shelf.borrow_mut().insert((Rc::new(value), takers))
    }

    pub fn take<T: Any>(&self, ticket: usize) -> Rc<T> {
        let shelf = &mut *self.shelf.borrow_mut();
        shelf[ticket].1 -= 1;
        let value = if shelf[ticket].1 == 0 { shelf.remove(ticket).0 } else { shelf[ticket].0.clone() };
        value.downcast().expect("a ticket is for what was left")
    }
}
