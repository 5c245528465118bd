//! The nonblocking forms of the collectives.

use tutti_core::coll::Barrier;

use crate::op::Op;
use crate::{Buffer, BufferMut, Request, Result, Start};

/// A method for each row: its name, and the method of `Plan` that takes its buffers and further arguments.
macro_rules! starters {
    (in place: $($name:ident => $plan:ident($($argument:ident: $type:ty),* $(; $fixed:expr)?);)*) => {$(
        #[doc = concat!("Starts [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
        pub fn $name<B: BufferMut + 'env>(self, data: B, $($argument: $type),*) -> Result<Request<B>> {
            self.collective(stringify!($name), data, |plan, data| plan.$plan(data.as_mut(), $($argument,)* $($fixed)?))
        }
    )*};
    (into: $($name:ident => $plan:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("Starts [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
        pub fn $name<D, B>(self, data: D, buffer: B, $($argument: $type),*) -> Result<Request<(D, B)>>
        where
            D: Buffer + 'env,
            B: BufferMut<Item = D::Item> + 'env,
        {
            self.collective(stringify!($name), (data, buffer), |plan, (data, buffer)| {
                plan.$plan(D::as_ref(data), buffer.as_mut(), $($argument),*)
            })
        }
    )*};
}

/// # Collectives
impl<'env> Start<'_, 'env> {
    /// Starts [`Comm::barrier`](crate::Comm::barrier).
    pub fn barrier(self) -> Result<Request<()>> {
        self.collective("barrier", (), |_, ()| Ok(Barrier))
    }

    starters! { in place:
        broadcast_in_place => broadcast(root: usize);
        reduce_in_place => reduce(op: impl Op<B::Item>, root: usize);
        all_reduce_in_place => all_reduce(op: impl Op<B::Item>);
        scan_in_place => scan(op: impl Op<B::Item>; true);
        exclusive_scan_in_place => scan(op: impl Op<B::Item>; false);
    }

    starters! { into:
        reduce_scatter_into => reduce_scatter(op: impl Op<D::Item>);
        gather_into => gather(root: usize);
        scatter_into => scatter(root: usize);
        all_gather_into => all_gather();
        all_to_all_into => all_to_all();
        neighbor_all_gather_into => neighbor_all_gather();
        neighbor_all_to_all_into => neighbor_all_to_all();
    }
}
