//! `MPIX_Comm_agree`. A failed rank ends the job, so those that are left to agree are always all of them.

use tutti_datatype::{Basic, Op};

use super::{Allreduce, Call, Collective, Reduction};
use crate::{Buffer, Comm, Request, Status};

impl Comm {
    /// Replaces the `int` in `flag` by the bitwise and of all the peers' flags. Agreements have an order of their own,
    /// so ranks may start one on different sides of another collective.
    pub fn agree(&self, flag: Buffer) -> Request {
        let work = Call::for_agreement(self).perform(async move |call| {
            let (reduction, recv) = (Reduction::predefined(Op::Band, &Basic::Int.into())?, call.scratch(flag.len())?);
            Allreduce { send: flag.clone(), recv: recv.clone(), reduction }.run(call).await?;
            flag.copy_from(&recv);
            Ok(())
        });
        Request::task(self.process(), async { Status::from(work.await) })
    }
}
