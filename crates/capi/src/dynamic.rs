//! Dynamic processes: spawning, ports and names.

use std::ffi::{OsString, c_void};
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStringExt;

use tutti_core::dynamic::{Command, Port};
use tutti_export::mpi;

use crate::abi;
use crate::comm::{self, Comm};
use crate::environment;
use crate::failure::{Failure, Result, fail};
use crate::info::Hints;
use crate::kind::{Array, ArrayMut, Decode, InOut, Lazy, Out, Text, TextOut, non_negative, value};
use crate::state::{GATE, rank, state};

/// A string that matters only at the root.
#[derive(Clone, Copy)]
pub struct RootText(*mut c_void, &'static str);

/// A list of strings that ends with a null pointer, or is one.
#[derive(Clone, Copy)]
pub struct Words(*mut c_void, &'static str);

pub type Commands = Array<RootText>;
pub type WordLists = Array<Words>;

value!(RootText: *mut c_void = |raw, name| Ok(RootText(raw, name)));
value!(Words: *mut c_void = |raw, name| Ok(Words(raw, name)));

impl RootText {
    fn get(self) -> Result<Vec<u8>> {
        // SAFETY: the caller of the procedure promises a string on the rank that asks for it.
        unsafe { Text::decode(self.0, self.1) }.map(|text| text.0)
    }

    fn port(self) -> tutti_core::Result<Port> {
        Port::parse(&self.get().map_err(|failure| failure.to_core())?)
    }
}

impl Words {
    fn get(self) -> Result<Vec<OsString>> {
        let start = self.0.cast::<*mut c_void>();
        // SAFETY: the caller of the procedure promises such a list, and no entry after the null one is read.
        let words = (0..).map_while(|at| (!start.is_null()).then(|| unsafe { start.add(at).read() }));
        words
            .take_while(|word| !word.is_null())
            .map(|word| RootText(word, self.1).get().map(OsString::from_vec))
            .collect()
    }
}

/// Waits for an intercommunicator, which is null if that fails.
fn give(
    newcomm: &Out<Comm>,
    parent: &Comm,
    making: impl Future<Output = tutti_core::Result<tutti_core::Comm>>,
) -> Result<()> {
    newcomm.set(abi::COMM_NULL);
    newcomm.give(parent.child(Some(rank().block_on(making)?))?)
}

/// Joins the parents of a spawned job.
pub fn meet_parents() -> Result<()> {
    if let Some(parents) = rank().block_on(rank().meet_parents())? {
        let handle = comm::insert(Some(parents), None)?;
        state().comms.get(handle, "parent")?.name.replace("MPI_COMM_PARENT".into());
        state().parent.set(handle);
    }
    Ok(())
}

#[mpi(Comm_get_parent)]
fn get_parent(parent: Out<Comm>) -> Result<()> {
    parent.give(state().parent.get())
}

fn command_of(program: RootText, arguments: Option<Words>, count: i32, hints: &Hints) -> Result<Command> {
    let value = |key| hints.0.get_bytes(key).map(|value| OsString::from_vec(value.into()));
    Ok(Command {
        program: OsString::from_vec(program.get()?),
        arguments: arguments.map_or(Ok(Vec::new()), Words::get)?,
        count: non_negative(abi::ERR_ARG, "maxprocs", count)? as u32,
        folder: value("wdir").map(Into::into),
        search_path: value("path"),
        host: value("host").map(|host| host.to_string_lossy().into()),
        errhandler: value(environment::ERRHANDLER_KEY),
    })
}

/// Either all the processes start or none does. Only the root knows how many did not.
fn spawn_all(
    commands: impl FnOnce() -> Result<Vec<Command>>,
    root: i32,
    comm: &Comm,
    intercomm: &Out<Comm>,
    codes: &ArrayMut<i32>,
) -> Result<()> {
    let mut count = 0;
    let counted = |commands: &Vec<Command>| count = commands.iter().map(|command| command.count as usize).sum();
    let commands = || commands().inspect(counted).map_err(|failure| failure.to_core());
    let spawned = give(intercomm, comm, comm.core.spawn(root, commands));
    if spawned.is_ok() {
        count = intercomm.get()?.core.peers().size() as usize;
    }
    if codes.address() != abi::ERRCODES_IGNORE {
        codes
            .places(count)?
            .iter()
            .for_each(|code| code.set(if spawned.is_ok() { abi::SUCCESS } else { abi::ERR_SPAWN }));
    }
    spawned
}

#[mpi(Comm_spawn, collective)]
fn spawn(
    command: RootText,
    argv: Words,
    maxprocs: i32,
    info: Lazy<Hints>,
    root: i32,
    comm: Comm,
    intercomm: Out<Comm>,
    array_of_errcodes: ArrayMut<i32>,
) -> Result<()> {
    let commands = || Ok(vec![command_of(command, Some(argv), maxprocs, &info.get()?)?]);
    spawn_all(commands, root, &comm, &intercomm, &array_of_errcodes)
}

#[mpi(Comm_spawn_multiple, collective)]
fn spawn_multiple(
    count: i32,
    array_of_commands: Commands,
    array_of_argv: WordLists,
    array_of_maxprocs: Array<i32>,
    array_of_info: Array<Hints>,
    root: i32,
    comm: Comm,
    intercomm: Out<Comm>,
    array_of_errcodes: ArrayMut<i32>,
) -> Result<()> {
    let commands = || {
        let count = non_negative(abi::ERR_ARG, "count", count)?;
        let lists = array_of_argv.read(if array_of_argv.address() == abi::ARGVS_NULL { 0 } else { count })?;
        let (counts, hints) = (array_of_maxprocs.read(count)?, array_of_info.read(count)?);
        let programs = array_of_commands.read(count)?.into_iter().enumerate();
        programs.map(|(at, program)| command_of(program, lists.get(at).copied(), counts[at], &hints[at])).collect()
    };
    spawn_all(commands, root, &comm, &intercomm, &array_of_errcodes)
}

#[mpi(Open_port)]
fn open_port(_info: Hints, port_name: TextOut) -> Result<()> {
    port_name.write(rank().open_port(false)?.to_string(), abi::MAX_PORT_NAME).map(drop)
}

#[mpi(Close_port)]
fn close_port(port_name: Text) -> Result<()> {
    Ok(rank().close_port(&Port::parse(&port_name.0)?)?)
}

#[mpi(Comm_accept, collective)]
fn accept(port_name: RootText, _info: Lazy<Hints>, root: i32, comm: Comm, newcomm: Out<Comm>) -> Result<()> {
    give(&newcomm, &comm, comm.core.accept(root, || port_name.port()))
}

#[mpi(Comm_connect, collective)]
fn connect(port_name: RootText, info: Lazy<Hints>, root: i32, comm: Comm, newcomm: Out<Comm>) -> Result<()> {
    let port = || Ok((port_name.port()?, info.get().map_err(|failure| failure.to_core())?.0));
    give(&newcomm, &comm, comm.core.connect(root, port))
}

#[mpi(Comm_disconnect)]
fn disconnect(comm: InOut<Comm>) -> Result<()> {
    let object = comm.get()?;
    object.check_not_predefined()?;
    rank().block_on(object.core.disconnect())?;
    comm::free(comm)
}

/// Sends a port's name and receives one, leaving nothing in the socket.
fn swap_names(mut socket: &TcpStream, ours: &str) -> io::Result<Vec<u8>> {
    socket.write_all(&[&[ours.len() as u8], ours.as_bytes()].concat())?;
    let mut length = [0];
    socket.read_exact(&mut length)?;
    let mut theirs = vec![0; length[0].into()];
    socket.read_exact(&mut theirs).map(|()| theirs)
}

/// Each end opens a port, and the one with the lesser name accepts.
#[mpi(Comm_join)]
fn join(fd: i32, intercomm: Out<Comm>) -> Result<()> {
    non_negative(abi::ERR_ARG, "fd", fd)?;
    // SAFETY: the caller promises a socket, which stays open since this is never dropped.
    let socket = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(fd) });
    let port = rank().open_port(socket.peer_addr().is_ok_and(|peer| !peer.ip().to_canonical().is_loopback()))?;
    let (ours, alone) = (port.to_string(), rank().alone());
    let joined = match GATE.outside(|| swap_names(&socket, &ours)) {
        Ok(theirs) if ours.as_bytes() < &theirs => rank().block_on(alone.accept(0, || Port::parse(ours.as_bytes()))),
        Ok(theirs) => rank().block_on(alone.connect(0, || Ok((Port::parse(&theirs)?, tutti_core::Info::new())))),
        Err(error) => Err(Failure::new(abi::ERR_OTHER, format!("fd is {fd}, which failed: {error}")).to_core()),
    };
    rank().close_port(&port)?;
    intercomm.give(comm::insert(Some(joined?), None)?)
}

#[mpi(Publish_name)]
fn publish(service_name: Text, _info: Hints, port_name: Text) -> Result<()> {
    if port_name.0.len() >= abi::MAX_PORT_NAME as usize {
        fail!(ERR_PORT, "port_name has {} characters, which do not fit in MPI_MAX_PORT_NAME", port_name.0.len());
    }
    Ok(rank().publish(&service_name.0, &port_name.0)?)
}

#[mpi(Unpublish_name)]
fn unpublish(service_name: Text, _info: Hints, _port_name: Text) -> Result<()> {
    Ok(rank().unpublish(&service_name.0)?)
}

#[mpi(Lookup_name)]
fn look_up(service_name: Text, _info: Hints, port_name: TextOut) -> Result<()> {
    port_name.write(rank().look_up(&service_name.0)?, abi::MAX_PORT_NAME).map(drop)
}
