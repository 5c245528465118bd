//! `cargo xtask bench languages`: an 8-byte ping-pong from each language, and from C while it is traced.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use xtask::{Profile, cargo, install, root, run, target};

const ROUNDS: usize = 21;

/// What follows `mpiexec -n 2`.
type Job = Vec<OsString>;

/// Builds the ping-pong in each language that the installation has. C's comes first.
fn jobs(bin: &Path, programs: &Path) -> Result<Vec<(&'static str, Job)>> {
    let mut jobs: Vec<(_, Job)> = Vec::new();
    for (language, wrapper, source) in [("C", "mpicc", "pingpong.c"), ("Fortran", "mpifort", "pingpong.f90")] {
        let program = programs.join(format!("pingpong-{wrapper}"));
        if bin.join(wrapper).exists() {
            run(Command::new(bin.join(wrapper))
                .args(["-O2", "-o"])
                .arg(&program)
                .arg(root().join("bench").join(source)))?;
            jobs.push((language, vec![program.into()]));
        }
    }
    run(cargo("build").args(["--release", "--package=tutti-mpi", "--example=pingpong"]))?;
    jobs.push(("Rust", vec![target().join("release/examples/pingpong").into()]));
    if bin.join("mpijavac").exists() {
        run(Command::new(bin.join("mpijavac")).arg("-d").arg(programs).arg(root().join("bench/PingPong.java")))?;
        jobs.push(("Java", vec!["java".into(), "-cp".into(), programs.into(), "PingPong".into()]));
    }
    let traced = ["--trace".into(), programs.join("pingpong.json").into(), jobs[0].1[0].clone()];
    jobs.push(("C, traced", traced.into()));
    Ok(jobs)
}

fn median(mut figures: Vec<f64>) -> f64 {
    *figures.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
}

pub fn bench() -> Result<()> {
    let (prefix, programs) = (target().join("release/tutti"), target().join("release/programs"));
    install(&prefix, Profile::Release, xtask::Scope::Whole)?;
    std::fs::create_dir_all(&programs)?;
    let jobs = jobs(&prefix.join("bin"), &programs)?;
    let time = |job: &Job| -> Result<f64> {
        let mut mpiexec = Command::new(prefix.join("bin/mpiexec"));
        let output = mpiexec.args(["--timeout", "60", "-n", "2"]).args(job).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{mpiexec:?} failed");
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    println!("| From | µs one way | C's beside it | Difference |\n|---|--:|--:|--:|");
    for (name, job) in &jobs[1..] {
        // A machine's speed drifts, so each run is held against one of C's just before it.
        let pairs: Vec<_> = (0..ROUNDS).map(|_| Ok([time(&jobs[0].1)?, time(job)?])).collect::<Result<_>>()?;
        let of = |figure: fn([f64; 2]) -> f64| median(pairs.iter().copied().map(figure).collect());
        let [own, c, difference] = [of(|[_, own]| own), of(|[c, _]| c), of(|[c, own]| own - c)];
        println!("| {name} | {own:.3} | {c:.3} | {difference:+.3} |");
    }
    Ok(())
}
