//! Under `TUTTI_CHECK`: what the program has left at `MPI_Finalize`.

use std::io::{self, Write};

use crate::errhandler;
use crate::failure::{Result, fail};
use crate::request::Operation;
use crate::state::{rank, state};

fn list(counts: &[(&str, usize)]) -> String {
    let counted = counts.iter().filter(|(_, count)| *count > 0);
    Vec::from_iter(counted.map(|&(noun, count)| format!("{count} {noun}{}", if count > 1 { "s" } else { "" })))
        .join(", ")
}

fn warn(how: &str, what: &str) {
    let line = format!("tutti: rank {}: warning: {how} at MPI_Finalize: {what}\n", rank().world().rank());
    // One write keeps the line whole.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// The standard lets a program keep handles, so those get a warning. It does not let it leave traffic unfinished.
#[cold]
pub fn review() -> Result<()> {
    let state = state();
    let is_idle = |operation: &Operation| matches!(operation, Operation::Core(request, _) if !request.is_active());
    let idle = state.requests.count(is_idle);
    // Info objects are left out, since they may be used and freed after `MPI_Finalize`.
    let kept = list(&[
        ("communicator", state.comms.count(|comm| comm.handle != state.parent.get())),
        ("datatype", state.types.count(|_| true) - state.fortran_kinds.borrow().len()),
        ("group", state.groups.count(|_| true)),
        ("operation", state.ops.count(|_| true)),
        ("window", state.windows.count(|_| true)),
        ("file", state.files.open.count(|_| true)),
        ("persistent request", idle),
    ]);
    if !kept.is_empty() {
        warn("not freed", &kept);
    }
    let unfinished = list(&[
        ("active request", state.requests.count(|_| true) - idle),
        ("unreceived message", rank().unreceived() + state.messages.count(|_| true)),
    ]);
    if unfinished.is_empty() {
        return Ok(());
    } else if errhandler::is_fatal_without_object() {
        fail!(ERR_PENDING, "this rank still has {unfinished}");
    }
    // Hardly any program looks at what `MPI_Finalize` returns, and it has no way to mend this.
    warn("unfinished", &unfinished);
    Ok(())
}
