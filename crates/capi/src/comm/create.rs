//! The constructors of communicators.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::pin::Pin;

use tutti_core::Info;
use tutti_core::session::ProcessSet;
use tutti_export::mpi;

use super::{Comm, insert};
use crate::abi;
use crate::collective::withdraw;
use crate::errhandler::Errhandler;
use crate::failure::{Result, fail, refuse};
use crate::group::Group;
use crate::info::Hints;
use crate::kind::{Lazy, Out, Text};
use crate::request::Request;
use crate::state::{rank, state};

const RESOURCE_TYPE: &str = "mpi_hw_resource_type";

type Made = tutti_core::Result<Option<tutti_core::Comm>>;

/// Waits for a new communicator, which is null if it fails.
fn give(newcomm: &Out<Comm>, parent: &Comm, making: impl Future<Output = Made>) -> Result<()> {
    newcomm.set(abi::COMM_NULL);
    newcomm.give(parent.child(rank().block_on(making)?)?)
}

/// Hands out `copy` with the attributes that their keys choose to copy.
fn give_duplicate(newcomm: &Out<Comm>, original: &Comm, copy: tutti_core::Comm) -> Result<()> {
    let handle = original.child(Some(copy))?;
    let copied = original.attributes.copy_to(&state().comms.get(handle, "newcomm")?.attributes);
    if copied.is_err() {
        super::remove(handle);
    }
    newcomm.set(if copied.is_ok() { handle } else { abi::COMM_NULL });
    copied
}

#[mpi(Comm_dup, collective)]
fn dup(comm: Comm, newcomm: Out<Comm>) -> Result<()> {
    dup_with_info(comm, Hints(Info::new()), newcomm)
}

#[mpi(Comm_dup_with_info, collective)]
fn dup_with_info(comm: Comm, info: Hints, newcomm: Out<Comm>) -> Result<()> {
    give_duplicate(&newcomm, &comm, rank().block_on(comm.core.dup(&info.0))?)
}

#[mpi(Comm_idup, collective)]
fn idup(comm: Comm, newcomm: Out<Comm>, request: Out<Request>) -> Result<()> {
    idup_with_info(comm, Hints(Info::new()), newcomm, request)
}

#[mpi(Comm_idup_with_info, collective)]
fn idup_with_info(comm: Comm, info: Hints, newcomm: Out<Comm>, request: Out<Request>) -> Result<()> {
    let (copy, pending) = comm.core.idup(&info.0);
    give_duplicate(&newcomm, &comm, copy)?;
    request.track(pending, Some(comm))
}

#[mpi(Comm_create, collective)]
fn create(comm: Comm, group: Group, newcomm: Out<Comm>) -> Result<()> {
    give(&newcomm, &comm, comm.core.create(&group))
}

#[mpi(Comm_create_group)]
fn create_group(comm: Comm, group: Group, tag: i32, newcomm: Out<Comm>) -> Result<()> {
    give(&newcomm, &comm, comm.core.create_group(&group, tag))
}

#[mpi(Comm_split, collective)]
fn split(comm: Comm, color: i32, key: i32, newcomm: Out<Comm>) -> Result<()> {
    give(&newcomm, &comm, comm.core.split((color != abi::UNDEFINED).then_some(color), key))
}

/// The ranks of a node share any folder. There is no communicator unless all the ranks name the same one.
async fn split_by_folder(comm: &tutti_core::Comm, key: i32, hints: &Info) -> Made {
    let hash = |folder| (BuildHasherDefault::<DefaultHasher>::new().hash_one(folder) >> 33) as i32;
    match comm.split(hints.get_bytes("nbhd_common_dirname").map(hash), 0).await? {
        Some(agreeing) if agreeing.size() == comm.size() => agreeing.split_by_node(true, key).await,
        _ => Ok(None),
    }
}

async fn split_by_process_set(comm: &tutti_core::Comm, key: i32, name: &str) -> Made {
    let color = name.trim().parse().ok().map(|set| match set {
        ProcessSet::World => 0,
        ProcessSet::Alone => comm.rank() as i32,
    });
    comm.split(color, key).await
}

/// The standard has this one write to its `info` argument.
async fn split_unguided(comm: &tutti_core::Comm, key: i32, info: Lazy<Hints>) -> Made {
    let Some((part, resource)) = comm.split_unguided(key).await? else { return Ok(None) };
    state().infos.find(info.raw).inspect(|info| info.borrow_mut().set(RESOURCE_TYPE, &resource));
    Ok(Some(part))
}

#[mpi(Comm_split_type, collective)]
fn split_type(comm: Comm, split_type: i32, key: i32, info: Lazy<Hints>, newcomm: Out<Comm>) -> Result<()> {
    let (whole, Hints(hints)) = (&comm.core, info.get().map_err(|failure| withdraw(&comm, failure))?);
    let making: Pin<Box<dyn Future<Output = Made>>> = match (split_type, hints.get("mpi_pset_name")) {
        (abi::UNDEFINED | abi::COMM_TYPE_SHARED, _) => Box::pin(whole.split_by_node(split_type != abi::UNDEFINED, key)),
        (abi::COMM_TYPE_RESOURCE_GUIDED, Some(name)) => Box::pin(split_by_process_set(whole, key, name)),
        (abi::COMM_TYPE_HW_GUIDED | abi::COMM_TYPE_RESOURCE_GUIDED, _) => {
            Box::pin(whole.split_by_resource(hints.get(RESOURCE_TYPE), key))
        }
        (abi::COMM_TYPE_HW_UNGUIDED, _) => Box::pin(split_unguided(whole, key, info)),
        _ if Some(split_type) == abi::COMM_TYPE_NEIGHBORHOOD => Box::pin(split_by_folder(whole, key, &hints)),
        _ if let Some((_, name)) = abi::HARDWARE_SPLITS.iter().find(|split| split.0 == split_type) => {
            Box::pin(whole.split_by_resource(Some(name), key))
        }
        _ => {
            let failure = refuse(abi::ERR_ARG, "split_type", split_type.into(), "which is no MPI_COMM_TYPE constant");
            return Err(withdraw(&comm, failure));
        }
    };
    give(&newcomm, &comm, async { Ok(making.await?.inspect(|part| part.set_hints(&hints))) })
}

#[mpi(Intercomm_create, collective)]
fn create_inter(
    local_comm: Comm,
    local_leader: i32,
    peer_comm: Lazy<Comm>,
    remote_leader: i32,
    tag: i32,
    newintercomm: Out<Comm>,
) -> Result<()> {
    let peer = peer_comm.get().map(|peer| (peer.core.clone(), remote_leader)).map_err(|failure| failure.to_core());
    give(&newintercomm, &local_comm, async { local_comm.core.create_inter(local_leader, peer, tag).await.map(Some) })
}

#[mpi(Intercomm_merge, collective)]
fn merge(intercomm: Comm, high: bool, newintracomm: Out<Comm>) -> Result<()> {
    give(&newintracomm, &intercomm, async { intercomm.core.merge(high).await.map(Some) })
}

impl Text {
    fn as_string_tag(&self) -> Result<String> {
        if self.0.len() > abi::MAX_STRINGTAG_LEN as usize {
            fail!(ERR_ARG, "stringtag has {} characters, more than MPI_MAX_STRINGTAG_LEN", self.0.len());
        }
        Ok(self.0.escape_ascii().to_string())
    }
}

/// Waits for a communicator that has no parent to take its session, hints and error handler from.
fn give_orphan(
    newcomm: &Out<Comm>,
    group: &Group,
    info: &Hints,
    errhandler: Errhandler,
    making: impl Future<Output = Made>,
) -> Result<()> {
    let made = rank().block_on(making)?.inspect(|made| {
        made.set_session(group.session.as_ref());
        made.set_hints(&info.0);
    });
    newcomm.give(insert(made, Some(errhandler))?)
}

#[mpi(Comm_create_from_group)]
fn create_from_group(
    group: Group,
    stringtag: Text,
    info: Hints,
    errhandler: Errhandler,
    newcomm: Out<Comm>,
) -> Result<()> {
    give_orphan(&newcomm, &group, &info, errhandler, rank().world().create_named(&group, &stringtag.as_string_tag()?))
}

#[mpi(Intercomm_create_from_groups)]
fn create_inter_from_groups(
    local_group: Group,
    local_leader: i32,
    remote_group: Group,
    remote_leader: i32,
    stringtag: Text,
    info: Hints,
    errhandler: Errhandler,
    newintercomm: Out<Comm>,
) -> Result<()> {
    let (local, remote, name) =
        ((&*local_group, local_leader), (&*remote_group, remote_leader), stringtag.as_string_tag()?);
    give_orphan(&newintercomm, &local_group, &info, errhandler, rank().world().create_inter_named(local, remote, &name))
}
