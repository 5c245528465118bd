//! Command lines on a pretend machine of two sockets, with four cores of two threads each.

use super::cpus::Demand;
use super::topology::ranges;
use crate::options::{self, Request};
use crate::placement::topology::Topology;
use crate::ranks::program::Recipe;

/// The CPUs of each rank, or `free`.
fn places(flags: &str) -> String {
    let line = format!("-genvnone -genv TUTTI_MACHINE 2x4x2 {flags} true");
    let Ok(Request::Run(options)) = options::parse(line.split_whitespace().map(Into::into)) else { panic!("{flags}") };
    let recipe = |section| Recipe::new(section, &options.environment);
    let demands = Vec::from_iter(
        options
            .sections
            .iter()
            .flat_map(|section| vec![Demand::of(&recipe(section).variables); section.ranks as usize]),
    );
    match options.placement.places(&Topology::new(recipe(&options.sections[0]).machine().whole()), &demands) {
        Ok(Some(places)) => Vec::from_iter(places.iter().map(|cpus| ranges(cpus))).join(" "),
        Ok(None) => "free".into(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn ranks_get_what_other_launchers_give_them() {
    let rows = include_str!("peers.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once("| "));
    assert!(rows.clone().count() >= 40);
    for (flags, expected) in rows {
        let is_free = expected.split(' ').all(|cpus| cpus == "0-15");
        assert_eq!(places(flags), if is_free { "free" } else { expected }, "{flags}");
    }
}

#[test]
fn only_a_job_that_fills_the_host_is_bound_unasked() {
    for (flags, expected) in [
        ("-n 2", "free"),
        ("-n 7", "free"),
        ("-n 9", "free"),
        ("-n 17", "free"),
        ("-n 16", "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15"),
        ("-n 2 -x OMP_NUM_THREADS=4", "0-7 8-15"),
        ("-n 4 -x OMP_NUM_THREADS=2", "0-3 4-7 8-11 12-15"),
        ("-n 4 -x OMP_NUM_THREADS=2,2", "0-3 4-7 8-11 12-15"),
        ("-n 2 -x OMP_NUM_THREADS=3", "free"),
        ("-n 8 -x OMP_NUM_THREADS=4", "free"),
        ("-n 1 -env OMP_NUM_THREADS 6 true : -n 2", "0-11 12-13 14-15"),
        ("-n 2 -x OMP_NUM_THREADS=3 -x OMP_PROC_BIND=close", "0-7 8-15"),
        ("-n 8 -x I_MPI_PIN=0", "free"),
    ] {
        assert_eq!(places(flags), expected, "{flags}");
    }
}

#[test]
fn other_spellings() {
    for (flags, expected) in [
        ("-n 2 --cpus-per-rank 3", "0-5 8-13"),
        ("-n 2 --cpu-set 2,5", "4-5,10-11 4-5,10-11"),
        ("-n 2 --cpu-set 2-5 --bind-to core", "4-5 6-7"),
        ("-n 4 --map-by core --bind-to hwthread", "0 2 4 6"),
        ("-n 2 -x I_MPI_PIN_DOMAIN=socket", "0-7 8-15"),
        ("-n 2 -x I_MPI_PIN_DOMAIN=auto", "0-7 8-15"),
        ("-n 2 -x I_MPI_PIN_DOMAIN=4:compact", "0-3 4-7"),
        ("-n 2 -x I_MPI_PIN_DOMAIN=omp -x OMP_NUM_THREADS=2", "0-3 4-7"),
        ("-n 2 -x I_MPI_PIN_DOMAIN=[0x5,f000]", "0,2 12-15"),
        ("-n 3 -x I_MPI_PIN_PROCESSOR_LIST=3,9", "3 9 3"),
        ("-n 2 --mca hwloc_base_binding_policy core", "0-1 2-3"),
        ("-bind-to user:16", "CPU 16 is not among 0-15"),
    ] {
        assert_eq!(places(flags), expected, "{flags}");
    }
}
