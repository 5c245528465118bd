//! The nonblocking and persistent forms of the collectives.

use tutti_core::coll::Barrier;

use crate::op::Op;
use crate::{Buffer, BufferMut, Data, Persistent, Prepare, Request, Result, Root, Start};

/// Two methods for each row: their name, and the method of `Plan` that takes their buffers and further arguments.
macro_rules! forms {
    (in place: $($name:ident => $plan:ident($($op:ident)?; $($root:ident)?; $($fixed:expr)?);)*) => {
        /// # Collectives in place
        impl<'env> Start<'_, 'env> {$(
            #[doc = concat!("Starts [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
            pub fn $name<B: BufferMut + 'env>(self, data: B, $($op: impl Op<B::Item>,)? $($root: impl Into<Root>)?) -> Result<Request<B>> {
                $(let $root = $root.into();)?
                self.collective(stringify!($name), data, |plan, data| plan.$plan(data.as_mut(), $($op,)? $($root,)? $($fixed)?))
            }
        )*}

        /// # Collectives in place
        impl Prepare<'_> {$(
            #[doc = concat!("Prepares [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
            pub fn $name<T: Data>(self, data: Vec<T>, $($op: impl Op<T>,)? $($root: impl Into<Root>)?) -> Result<Persistent<T>> {
                $(let $root = $root.into();)?
                let vectors = [data, Vec::new()];
                self.collective(stringify!($name), vectors, |plan, [data, _]| plan.$plan(data, $($op,)? $($root,)? $($fixed)?))
            }
        )*}
    };
    (into: $($name:ident => $plan:ident($($op:ident)?; $($lens:ident),*; $($root:ident)?);)*) => {
        /// # Collectives into a buffer
        impl<'env> Start<'_, 'env> {$(
            #[doc = concat!("Starts [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
            pub fn $name<D, B>(
                self, data: D, buffer: B, $($op: impl Op<D::Item>,)? $($lens: &[usize],)* $($root: impl Into<Root>)?
            ) -> Result<Request<(D, B)>>
            where
                D: Buffer + 'env,
                B: BufferMut<Item = D::Item> + 'env,
            {
                $(let $root = $root.into();)?
                self.collective(stringify!($name), (data, buffer), |plan, (data, buffer)| {
                    plan.$plan(D::as_ref(data), buffer.as_mut(), $($op,)? $($lens,)* $($root)?)
                })
            }
        )*}

        /// # Collectives into a buffer
        impl Prepare<'_> {$(
            #[doc = concat!("Prepares [`Comm::", stringify!($name), "`](crate::Comm::", stringify!($name), ").")]
            pub fn $name<T: Data>(
                self, data: Vec<T>, buffer: Vec<T>, $($op: impl Op<T>,)? $($lens: &[usize],)* $($root: impl Into<Root>)?
            ) -> Result<Persistent<T>> {
                $(let $root = $root.into();)?
                self.collective(stringify!($name), [data, buffer], |plan, [data, buffer]| {
                    plan.$plan(data, buffer, $($op,)? $($lens,)* $($root)?)
                })
            }
        )*}
    };
}

impl Start<'_, '_> {
    /// Starts [`Comm::barrier`](crate::Comm::barrier).
    pub fn barrier(self) -> Result<Request<()>> {
        self.collective("barrier", (), |_, ()| Ok(Barrier))
    }
}

impl Prepare<'_> {
    /// Prepares [`Comm::barrier`](crate::Comm::barrier). It has no items.
    pub fn barrier(self) -> Result<Persistent<u8>> {
        self.collective("barrier", Default::default(), |_, _| Ok(Barrier))
    }
}

forms! { in place:
    broadcast_in_place => broadcast(; root;);
    reduce_in_place => reduce(op; root;);
    all_reduce_in_place => all_reduce(op;;);
    scan_in_place => scan(op;; true);
    exclusive_scan_in_place => scan(op;; false);
}

forms! { into:
    reduce_scatter_into => reduce_scatter(op;;);
    gather_into => gather(;; root);
    scatter_into => scatter(;; root);
    all_gather_into => all_gather(;;);
    all_to_all_into => all_to_all(;;);
    gather_varying_into => gather_varying(; lens; root);
    scatter_varying_into => scatter_varying(; lens; root);
    all_gather_varying_into => all_gather_varying(; lens;);
    all_to_all_varying_into => all_to_all_varying(; data_lens, buffer_lens;);
    neighbor_all_gather_into => neighbor_all_gather(;;);
    neighbor_all_to_all_into => neighbor_all_to_all(;;);
}
