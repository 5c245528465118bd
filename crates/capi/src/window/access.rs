//! The operations on windows.

use tutti_core::rma::{Action, Place};
use tutti_core::{Buffer, Peer};
use tutti_datatype::Datatype;
use tutti_datatype::Op::NoOp;
use tutti_export::mpi;

use super::Win;
use crate::abi;
use crate::datatype::Committed;
use crate::failure::{Result, fail};
use crate::kind::{Aint, Count, Dest, Lazy, Out, RecvBuf, SendBuf, Stride, non_negative};
use crate::op::Op;
use crate::request::Request;

#[inline(always)]
fn issue(
    win: &Win,
    action: Action,
    (rank, displacement, count, datatype): (Peer, Aint, Count, &Datatype),
) -> Result<()> {
    Ok(win.core.issue(action, &Place { rank, displacement, count, datatype })?)
}

#[inline(always)]
fn predefined(op: Op) -> Result<tutti_datatype::Op> {
    match op {
        Op::Predefined(op) => Ok(op),
        Op::ExactSum => fail!(ERR_OP, "op is MPIX_SUM_EXACT, but a window rounds after each accumulation"),
        Op::User { .. } => fail!(ERR_OP, "op is the user's own, but a window takes only predefined ones"),
    }
}

#[mpi(fast_path(Put))]
fn put(
    origin_addr: SendBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    win: Win,
) -> Result<()> {
    let action = Action::put(origin_addr.of(origin_count, &origin_datatype)?);
    issue(&win, action, (target_rank, target_disp, target_count, &target_datatype))
}

#[mpi(Rput)]
fn rput(
    origin_addr: SendBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    win: Win,
    request: Out<Request>,
) -> Result<()> {
    put(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        win.clone(),
    )?;
    request.track(win.core.request(target_rank), None)
}

#[mpi(fast_path(Get))]
fn get(
    origin_addr: RecvBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    win: Win,
) -> Result<()> {
    let action = Action::get(origin_addr.of(origin_count, &origin_datatype)?);
    issue(&win, action, (target_rank, target_disp, target_count, &target_datatype))
}

#[mpi(Rget)]
fn rget(
    origin_addr: RecvBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    win: Win,
    request: Out<Request>,
) -> Result<()> {
    get(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        win.clone(),
    )?;
    request.track(win.core.request(target_rank), None)
}

#[mpi(fast_path(Accumulate))]
fn accumulate(
    origin_addr: SendBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    op: Op,
    win: Win,
) -> Result<()> {
    let op = predefined(op)?;
    if op == NoOp {
        fail!(ERR_OP, "op is MPI_NO_OP, which is only for the calls that fetch");
    }
    let origin = (origin_addr.of(origin_count, &origin_datatype)?, &*origin_datatype);
    let action = Action::accumulate(origin, None, &target_datatype, op)?;
    issue(&win, action, (target_rank, target_disp, target_count, &target_datatype))
}

#[mpi(Raccumulate)]
fn raccumulate(
    origin_addr: SendBuf,
    origin_count: Count,
    origin_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    op: Op,
    win: Win,
    request: Out<Request>,
) -> Result<()> {
    accumulate(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win.clone(),
    )?;
    request.track(win.core.request(target_rank), None)
}

#[mpi(Get_accumulate)]
fn get_accumulate(
    origin_addr: SendBuf,
    origin_count: Stride,
    origin_datatype: Lazy<Committed>,
    result_addr: RecvBuf,
    result_count: Count,
    result_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    op: Op,
    win: Win,
) -> Result<()> {
    let (op, result) = (predefined(op)?, Some(result_addr.of(result_count, &result_datatype)?));
    // The origin's arguments mean nothing with `MPI_NO_OP`.
    let action = if op == NoOp {
        Action::accumulate((Buffer::EMPTY, &target_datatype), result, &target_datatype, op)?
    } else {
        let (count, datatype) = (non_negative(abi::ERR_COUNT, "origin_count", origin_count)?, origin_datatype.get()?);
        Action::accumulate((origin_addr.of(count, &datatype)?, &datatype), result, &target_datatype, op)?
    };
    issue(&win, action, (target_rank, target_disp, target_count, &target_datatype))
}

#[mpi(Rget_accumulate)]
fn rget_accumulate(
    origin_addr: SendBuf,
    origin_count: Stride,
    origin_datatype: Lazy<Committed>,
    result_addr: RecvBuf,
    result_count: Count,
    result_datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Committed,
    op: Op,
    win: Win,
    request: Out<Request>,
) -> Result<()> {
    get_accumulate(
        origin_addr,
        origin_count,
        origin_datatype,
        result_addr,
        result_count,
        result_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win.clone(),
    )?;
    request.track(win.core.request(target_rank), None)
}

#[mpi(fast_path(Fetch_and_op))]
fn fetch_and_op(
    origin_addr: SendBuf,
    result_addr: RecvBuf,
    datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    op: Op,
    win: Win,
) -> Result<()> {
    let op = predefined(op)?;
    let origin = if op == NoOp { Buffer::EMPTY } else { origin_addr.of(1, &datatype)? };
    let action = Action::accumulate((origin, &datatype), Some(result_addr.of(1, &datatype)?), &datatype, op)?;
    issue(&win, action, (target_rank, target_disp, 1, &datatype))
}

#[mpi(Compare_and_swap)]
fn compare_and_swap(
    origin_addr: SendBuf,
    compare_addr: SendBuf,
    result_addr: RecvBuf,
    datatype: Committed,
    target_rank: Dest,
    target_disp: Aint,
    win: Win,
) -> Result<()> {
    let [origin, compare, result] = [origin_addr, compare_addr, result_addr].map(|address| address.of(1, &datatype));
    let action = Action::compare_and_swap(origin?, &compare?, result?, &datatype)?;
    issue(&win, action, (target_rank, target_disp, 1, &datatype))
}
