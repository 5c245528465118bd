//! Categories, none of which holds another.

use tutti_core::settings::TABLE;
use tutti_core::tool::{Category, EVENT_TYPES, VARIABLES};
use tutti_export::mpi;

use super::{give_text, index_of, row};
use crate::abi;
use crate::failure::Result;
use crate::kind::{ArrayMut, Optional, Out, Text, TextOut, non_negative};

#[derive(Clone, Copy)]
enum Members {
    Controls,
    Variables,
    Events,
    Categories,
}

impl Members {
    /// The positions of those that are in a category.
    fn of(self, cat_index: i32) -> Result<Vec<i32>> {
        let wanted = *row(Category::ALL, cat_index)?;
        let categories = match self {
            Self::Controls => vec![Category::Settings; TABLE.len()],
            Self::Variables => VARIABLES.iter().map(|variable| variable.category).collect(),
            Self::Events => EVENT_TYPES.iter().map(|event| event.category).collect(),
            Self::Categories => Vec::new(),
        };
        Ok((0..).zip(categories).filter(|&(_, category)| category == wanted).map(|(index, _)| index).collect())
    }
}

#[mpi(T_category_get_num)]
fn count(num_cat: Out<i32>) -> Result<()> {
    num_cat.give(Category::ALL.len() as i32)
}

#[mpi(T_category_get_index)]
fn index(name: Text, cat_index: Out<i32>) -> Result<()> {
    cat_index.give(index_of(Category::ALL, &name, |category, name| category.to_string() == name)?)
}

#[mpi(T_category_get_info)]
fn info(
    cat_index: i32,
    name: TextOut,
    name_len: Optional<i32>,
    desc: TextOut,
    desc_len: Optional<i32>,
    num_cvars: Optional<i32>,
    num_pvars: Optional<i32>,
    num_categories: Optional<i32>,
) -> Result<()> {
    let category = row(Category::ALL, cat_index)?;
    num_cvars.set(Members::Controls.of(cat_index)?.len() as i32);
    num_pvars.set(Members::Variables.of(cat_index)?.len() as i32);
    num_categories.set(0);
    give_text(&category.to_string(), &name, &name_len)?;
    give_text(category.about(), &desc, &desc_len)
}

#[mpi(T_category_get_num_events)]
fn count_events(cat_index: i32, num_events: Out<i32>) -> Result<()> {
    num_events.give(Members::Events.of(cat_index)?.len() as i32)
}

#[mpi(
    T_category_get_cvars(Members::Controls),
    T_category_get_pvars(Members::Variables),
    T_category_get_events(Members::Events),
    T_category_get_categories(Members::Categories)
)]
fn list(members: Members, cat_index: i32, len: i32, indices: ArrayMut<i32>) -> Result<()> {
    let mut found = members.of(cat_index)?;
    found.truncate(non_negative(abi::ERR_ARG, "len", len)?);
    indices.write(&found)
}

/// The tables are fixed when the library is built.
#[mpi(T_category_changed)]
fn changed(update_number: Out<i32>) -> Result<()> {
    update_number.give(0)
}
