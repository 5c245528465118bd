//! Reading, changing and converting statuses.

use tutti_export::mpi;

use crate::abi::Status;
use crate::datatype::Type;
use crate::failure::{Result, fail};
use crate::kind::{Count, CountOut, Envelope, Out, StatusIn, StatusMut};

#[mpi(Get_count)]
#[inline]
fn get_count(status: StatusIn, datatype: Type, count: CountOut) -> Result<()> {
    let (bytes, size) = (status.read().envelope().bytes, datatype.core.size() as u64);
    count.give_or_undefined(bytes.is_multiple_of(size).then(|| bytes.checked_div(size).unwrap_or(0)))
}

#[mpi(Get_elements, Get_elements_x)]
fn get_elements(status: StatusIn, datatype: Type, count: CountOut) -> Result<()> {
    count.give_or_undefined(datatype.core.elements_in(status.read().envelope().bytes))
}

#[mpi(Status_set_elements, Status_set_elements_x)]
fn set_elements(status: StatusMut, datatype: Type, count: Count) -> Result<()> {
    let Some(bytes) = datatype.core.bytes_in_elements(count as u64).filter(|&bytes| i64::try_from(bytes).is_ok())
    else {
        fail!(ERR_COUNT, "count is {count}, more elements of {:?} than a status can hold", datatype.core);
    };
    status.change(|status| status.set_envelope(Envelope { bytes, ..status.envelope() }));
    Ok(())
}

#[mpi(Test_cancelled)]
fn test_cancelled(status: StatusIn, flag: Out<bool>) -> Result<()> {
    flag.give(status.read().envelope().cancelled)
}

#[mpi(Status_set_cancelled)]
fn set_cancelled(status: StatusMut, flag: bool) -> Result<()> {
    status.change(|status| status.set_envelope(Envelope { cancelled: flag, ..status.envelope() }));
    Ok(())
}

type Field = fn(&mut Status) -> &mut i32;

const SOURCE: Field = |status| &mut status.source;
const TAG: Field = |status| &mut status.tag;
const ERROR: Field = |status| &mut status.error;

#[mpi(Status_get_source(SOURCE), Status_get_tag(TAG), Status_get_error(ERROR))]
fn get_field(field: Field, status: StatusIn, value: Out<i32>) -> Result<()> {
    value.give(*field(&mut status.read()))
}

#[mpi(Status_set_source(SOURCE), Status_set_tag(TAG), Status_set_error(ERROR))]
fn set_field(field: Field, status: StatusMut, value: i32) -> Result<()> {
    status.change(|status| *field(status) = value);
    Ok(())
}
