//! `tutti doctor`: a job with one rank on each host, which says what a real job would meet there.

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tutti_core::{Buffer, Gate, Joining, Mode, Peer, Rank, Settings};
use tutti_sys::limits;

const WARM_UPS: u32 = 10;
const ROUND_TRIPS: u32 = 100;
/// Below these, a fabric soon has to do without registration, and TCP without a connection to each peer.
const LOCKED_BYTES: u64 = 1 << 30;
const DESCRIPTORS: u64 = 16 << 10;

/// Becomes `mpiexec`.
pub fn start(flags: &[OsString]) -> Result<Infallible> {
    let own = env::current_exe().context("cannot find tutti's own file")?;
    let mut mpiexec = Command::new(own.with_file_name("mpiexec"));
    let is_pretence = flags
        .windows(2)
        .any(|pair| ["-launcher", "--launcher", "-bootstrap"].iter().any(|flag| pair[0] == *flag) && pair[1] == "fork");
    mpiexec.args(["-ppn", "1", "-bind-to", "none"]).args(flags).arg(own).arg("examine");
    Err(mpiexec.args(is_pretence.then_some("--one-machine")).exec()).context("cannot run mpiexec")
}

/// One rank of that job. It speaks before it joins the others, since that may be what fails.
pub fn examine(is_one_machine: bool) -> Result<String> {
    let (settings, host) = (Settings::from_env()?, env::var("PMI_HOSTNAME").unwrap_or_else(|_| tutti_sys::host_name()));
    let mut lines = Vec::from_iter(
        crate::machine::lines(&settings.machine.whole()).into_iter().map(|line| format!("machine: {line}")),
    );
    lines.extend(tutti_core::examine::networks(&settings, is_one_machine));
    lines.extend(gpus(&settings));
    lines.extend(limits());
    let labelled = |lines: &[String]| String::from_iter(lines.iter().map(|line| format!("{host}: {line}\n")));
    io::stdout().write_all(labelled(&lines).as_bytes())?;

    let gate = Box::leak(Box::new(Gate::new()));
    let _inside = gate.enter();
    let rank = Rank::start(gate, settings, Joining::Together)?;
    let time = time_messages(&rank, &host)?;
    rank.finish().and_then(|()| rank.leave())?;
    Ok(labelled(time.as_slice()))
}

fn gpus(settings: &Settings) -> Vec<String> {
    let describe = |(number, device): (usize, tutti_cuda::Device)| {
        let near = settings.machine.whole().near_device(&device.pci_address);
        let near = near.first().map(|first| format!(", near CPU {first} and {} more", near.len() - 1));
        format!("GPU {number}: {} at {}{}", device.name, device.pci_address, near.unwrap_or_default())
    };
    match tutti_cuda::devices() {
        Ok(devices) => devices.into_iter().enumerate().map(describe).collect(),
        Err(cause) => vec![format!("GPUs: none, since {cause}")],
    }
}

fn limits() -> [String; 3] {
    let judged = |limit: Option<u64>, shift: u32, enough: u64, harm: &str| match limit {
        Some(limit) if limit < enough => format!("{}, which is low: {harm}", limit >> shift),
        limit => limit.map_or("unlimited".into(), |limit| (limit >> shift).to_string()),
    };
    let locked =
        judged(limits::locked_memory(), 10, LOCKED_BYTES, "an RDMA card can pin no more, and must copy the rest");
    let descriptors =
        judged(limits::descriptors(), 0, DESCRIPTORS, "TCP takes one for each rank that another talks to");
    let copy = tutti_sys::cross::hindrance()
        .map_or("yes".into(), |why| format!("no, so long messages are copied twice: {why}"));
    [
        format!("KiB of locked memory (ulimit -l): {locked}"),
        format!("descriptors (ulimit -Hn): {descriptors}"),
        format!("single copy: {copy}"),
    ]
}

/// Rank 0 plays ping-pong with each other rank in turn, and that rank tells of it. The message is rank 0's host.
fn time_messages(rank: &Rank, host: &str) -> Result<Option<String>> {
    let (world, mut name) = (rank.world(), [b' '; 64]);
    name.iter_mut().zip(host.bytes()).for_each(|(place, byte)| *place = byte);
    // SAFETY: the array outlasts the calls that use it, all of which block, and is read only after them.
    let buffer = unsafe { Buffer::bytes(name.as_mut_ptr(), name.len()) };
    let send = |peer| world.send(&buffer, Peer::Rank(peer), 0, Mode::Standard);
    let receive = |peer| world.recv(&buffer, Peer::Rank(peer), Some(0)).map(drop);
    if world.rank() == 0 {
        (1..world.size()).try_for_each(|peer| {
            (0..=WARM_UPS + ROUND_TRIPS).try_for_each(|_| send(peer).and_then(|()| receive(peer)))
        })?;
        return Ok(None);
    }
    let play = |rounds| (0..rounds).try_for_each(|_| receive(0).and_then(|()| send(0)));
    play(WARM_UPS + 1)?;
    let start = Instant::now();
    play(ROUND_TRIPS)?;
    let microseconds = start.elapsed().as_secs_f64() * 1e6 / f64::from(2 * ROUND_TRIPS);
    Ok(Some(format!("a short message to {}: {microseconds:.1} µs", String::from_utf8_lossy(&name).trim_end())))
}
