//! Groups.

use std::ops::Deref;
use std::rc::Rc;

use tutti_core::{Group as Members, Likeness, Session};
use tutti_export::mpi;

use crate::abi::{self, Handle};
use crate::failure::Result;
use crate::kind::{Array, ArrayMut, InOut, Out, Ranges, non_negative, value};
use crate::state::{rank, state};
use crate::table::{Kind, Table};

#[derive(Clone, Default)]
pub struct Group {
    members: Members,
    /// `None` in the world model.
    pub session: Option<Rc<Session>>,
}

impl Deref for Group {
    type Target = Members;

    fn deref(&self) -> &Members {
        &self.members
    }
}

value!(handle Group: Handle = |raw, name| state().groups.get(raw, name));

/// A table that holds `MPI_GROUP_EMPTY`.
pub fn table() -> Table<Group> {
    let table = Table::new(Kind::Group);
    table.predefine(abi::GROUP_EMPTY, Group::default());
    table
}

pub fn insert(members: Members, session: Option<&Rc<Session>>) -> Result<Handle> {
    if members.size() == 0 {
        Ok(abi::GROUP_EMPTY)
    } else {
        let members = state().rank.get().map_or(members.clone(), |rank| rank.share(members));
        state().groups.insert(Group { members, session: session.cloned() })
    }
}

pub fn likeness_constant(likeness: Likeness) -> i32 {
    match likeness {
        Likeness::Identical => abi::IDENT,
        Likeness::Congruent => abi::CONGRUENT,
        Likeness::Similar => abi::SIMILAR,
        Likeness::Unequal => abi::UNEQUAL,
    }
}

fn rank_or_undefined(rank: Option<u32>) -> i32 {
    rank.map_or(abi::UNDEFINED, |rank| rank as i32)
}

#[mpi(Group_size)]
fn size(group: Group, size: Out<i32>) -> Result<()> {
    size.give(group.size() as i32)
}

#[mpi(Group_rank)]
fn own_rank(group: Group, rank: Out<i32>) -> Result<()> {
    rank.give(rank_or_undefined(group.rank_of(self::rank().address())))
}

#[mpi(Group_translate_ranks)]
fn translate_ranks(group1: Group, n: i32, ranks1: Array<i32>, group2: Group, ranks2: ArrayMut<i32>) -> Result<()> {
    let translate = |rank| match rank {
        abi::PROC_NULL => Ok(rank),
        _ => group1.translate(rank, &group2).map(rank_or_undefined),
    };
    let ranks = ranks1.read(non_negative(abi::ERR_ARG, "n", n)?)?;
    ranks2.write(&ranks.into_iter().map(translate).collect::<Result<Vec<_>, _>>()?)
}

#[mpi(Group_compare)]
fn compare(group1: Group, group2: Group, result: Out<i32>) -> Result<()> {
    result.give(likeness_constant(group1.compare(&group2)))
}

#[mpi(Group_union(Members::union), Group_intersection(Members::intersection), Group_difference(Members::difference))]
fn combine(
    operation: fn(&Members, &Members) -> Members,
    group1: Group,
    group2: Group,
    newgroup: Out<Group>,
) -> Result<()> {
    newgroup.give(insert(operation(&group1, &group2), group1.session.as_ref().or(group2.session.as_ref()))?)
}

type Selection<T> = fn(&Members, &[T]) -> tutti_core::Result<Members>;

#[mpi(Group_incl(Members::include), Group_excl(Members::exclude))]
fn select(selection: Selection<i32>, group: Group, n: i32, ranks: Array<i32>, newgroup: Out<Group>) -> Result<()> {
    let members = selection(&group, &ranks.read(non_negative(abi::ERR_ARG, "n", n)?)?)?;
    newgroup.give(insert(members, group.session.as_ref())?)
}

#[mpi(Group_range_incl(Members::include_ranges), Group_range_excl(Members::exclude_ranges))]
fn select_ranges(
    selection: Selection<[i32; 3]>,
    group: Group,
    n: i32,
    ranges: Ranges,
    newgroup: Out<Group>,
) -> Result<()> {
    let members = selection(&group, &ranges.read(non_negative(abi::ERR_ARG, "n", n)?)?)?;
    newgroup.give(insert(members, group.session.as_ref())?)
}

/// Constructors give `MPI_GROUP_EMPTY` for an empty result, so freeing that is no error.
#[mpi(Group_free)]
fn free(group: InOut<Group>) -> Result<()> {
    group.get()?;
    state().groups.remove(group.raw());
    group.give(abi::GROUP_NULL)
}
