//! Holds the standard ABI's library against MPICH 5's: each runs the other's programs, and has the same procedures.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tutti_tests::{Abi, command, exports, mpich_5, prefix_with, run, skip};

/// Programs that check their own results, and ask nothing that is particular to Tutti.
const PROGRAMS: [&str; 2] = ["tests/c/collectives.c", "tests/clients/portable.c"];

/// Builds each program with the installation in `maker` and runs it on that in `host`. Returns what they print.
fn cross(maker: &Path, host: &Path, launch: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let (program, root) = (folder.path().join("program"), xtask::root());
    let output = |source| {
        // Unlike an RPATH, the RUNPATH that this flag makes yields to LD_LIBRARY_PATH.
        let mut mpicc = command(maker.join("bin/mpicc_abi"));
        mpicc.arg(root.join(source)).arg("-I").arg(root.join("tests/c")).arg("-Wl,--enable-new-dtags");
        run(mpicc.arg("-o").arg(&program)).succeeded();
        let mut mpiexec = command(host.join("bin/mpiexec"));
        mpiexec.env("LD_LIBRARY_PATH", host.join("lib")).envs([("FI_TCP_IFACE", "lo"), ("UCX_TLS", "self,sm")]);
        run(mpiexec.args(launch).args(["-n", "2"]).arg(&program)).succeeded().stdout
    };
    PROGRAMS.map(output).concat()
}

#[test]
fn programs_built_with_mpich_run_on_tutti() {
    let Some(mpich) = mpich_5() else { return skip("MPICH 5") };
    let output = cross(&mpich, prefix_with(Abi::Standard), &[]);
    assert!(output.starts_with("Tutti"), "{output}");
}

#[test]
fn programs_built_with_tutti_run_on_mpich() {
    let Some(mpich) = mpich_5() else { return skip("MPICH 5") };
    let output = cross(prefix_with(Abi::Standard), &mpich, &["-iface", "lo", "-hosts", "127.0.0.1"]);
    assert!(output.starts_with("MPICH"), "{output}");
}

#[test]
fn the_missing_procedures_are_those_on_the_list() {
    let Some(mpich) = mpich_5() else { return skip("MPICH 5") };
    let header = fs::read_to_string(mpich.join("include/mpi_abi.h")).unwrap();
    let names = header.lines().filter_map(|line| line.split_once('(')?.0.split_once(' ')).map(|(_, name)| name);
    let standard: BTreeSet<_> = names.filter(|name| name.starts_with("MPI_") && !name.contains(' ')).collect();
    assert!(standard.len() > 600);

    let exported = exports(Abi::Standard);
    let missing: BTreeSet<_> = standard.into_iter().filter(|&name| !exported.contains(name)).collect();
    let listed: BTreeSet<_> =
        include_str!("../missing-procedures.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let (unlisted, present) = (&missing - &listed, &listed - &missing);
    assert!(unlisted.is_empty(), "these are not exported: {unlisted:?}");
    assert!(present.is_empty(), "take these out of tests/missing-procedures.txt: {present:?}");
}
