//! Converts between C's status and Fortran's two, which all have one layout.

use tutti_export::mpi;

use crate::failure::Result;
use crate::kind::{StatusIn, StatusMut};

type FintStatusIn = StatusIn;
type FintStatusMut = StatusMut;
type F08StatusIn = StatusIn;
type F08StatusMut = StatusMut;

fn copy(from: &StatusIn, to: &StatusMut) -> Result<()> {
    let status = from.read();
    to.change(|copy| *copy = status);
    Ok(())
}

#[mpi(native(Status_c2f), pure)]
fn c2f(c_status: StatusIn, f_status: FintStatusMut) -> Result<()> {
    copy(&c_status, &f_status)
}

#[mpi(native(Status_f2c), pure)]
fn f2c(f_status: FintStatusIn, c_status: StatusMut) -> Result<()> {
    copy(&f_status, &c_status)
}

#[mpi(native(Status_c2f08), pure)]
fn c2f08(c_status: StatusIn, f08_status: F08StatusMut) -> Result<()> {
    copy(&c_status, &f08_status)
}

#[mpi(native(Status_f082c), pure)]
fn f082c(f08_status: F08StatusIn, c_status: StatusMut) -> Result<()> {
    copy(&f08_status, &c_status)
}

#[mpi(native(Status_f2f08), pure)]
fn f2f08(f_status: FintStatusIn, f08_status: F08StatusMut) -> Result<()> {
    copy(&f_status, &f08_status)
}

#[mpi(native(Status_f082f), pure)]
fn f082f(f08_status: F08StatusIn, f_status: FintStatusMut) -> Result<()> {
    copy(&f08_status, &f_status)
}
