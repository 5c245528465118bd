//! Runs every `tests/c/*.c` once for each `// run: -n N [NAME=VALUE ...]` line at its top, on each library.
//! The runs on the other ABIs' have names that start with `standard-abi/`, `open-mpi-5/` or, for the first line, `open-mpi-4/`.
//! The first run with several ranks is repeated over TCP, and the largest on uneven pretend hosts.
//! The largest is also repeated with fine-grain ranks, unless a `// coarse: REASON` line says why it cannot be.
//! The tests in [`CROWDS`] also run with more than 16 ranks on a host.
//! A test with a `// memory: N GiB` line is skipped where that much is not free.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Trial};
use tutti_tests::{Abi, command, compile_for, compile_with, open_mpi, run};

/// The start of the tests' names, the ABI, and the version of Open MPI whose header is used.
type Build = (&'static str, Abi, Option<usize>);
const BUILDS: [Build; 4] = [
    ("", Abi::Mpich, None),
    ("standard-abi/", Abi::Standard, None),
    ("open-mpi-5/", Abi::OpenMpi, Some(5)),
    ("open-mpi-4/", Abi::OpenMpi, Some(4)),
];

/// The tests of collectives, windows and files that suit any number of ranks.
const CROWDS: [&str; 9] = [
    "collectives",
    "collective_backlog",
    "collective_errors",
    "collective_lengths",
    "collective_reductions",
    "neighbors",
    "windows",
    "files",
    "file_errors",
];
const CROWDED_RUNS: [&str; 3] = ["-n 17", "-n 33", "-n 19 -launcher fork -hosts a:17,b:2"];

fn main() -> ExitCode {
    let files = fs::read_dir(xtask::root().join("tests/c")).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> = files.filter(|path| path.extension() == Some("c".as_ref())).collect();
    sources.sort();
    let on = |build| sources.iter().flat_map(move |source| trials(build, source));
    libtest_mimic::run(&Arguments::from_args(), BUILDS.into_iter().flat_map(on).collect()).exit_code()
}

/// The memory that is available, within the limit of the container if there is one.
fn free_bytes() -> u64 {
    let number = |path, label| {
        let text = fs::read_to_string(path).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let available = number("/proc/meminfo", "MemAvailable:").unwrap() << 10;
    number("/sys/fs/cgroup/memory.max", "").map_or(available, |limit| limit.min(available))
}

fn trials((folder, abi, version): Build, source: &Path) -> Vec<Trial> {
    let name = format!("{folder}{}", source.file_stem().unwrap().display());
    let text = fs::read_to_string(source).unwrap();
    let runs = text.lines().filter_map(|line| line.strip_prefix("// run:"));
    let runs = Vec::from_iter(runs.take(if version == Some(4) { 1 } else { usize::MAX }));
    if runs.is_empty() {
        return vec![Trial::test(name, || Err("the file has no '// run: -n N' line".into()))];
    }
    let memory = text.lines().find_map(|line| line.strip_prefix("// memory: ")?.strip_suffix(" GiB"));
    let memory = memory.filter(|gib| gib.parse::<u64>().unwrap() << 30 > free_bytes());
    let header = version.filter(|&version| open_mpi::installation(version).is_none()).map(|_| open_mpi::NEEDED.into());
    if let Some(needed) = header.or(memory.map(|gib| format!("{gib} GiB of free memory"))) {
        return vec![Trial::test(name.clone(), move || Ok(xtask::skips::record(&name, &needed)?))];
    }
    let program = Arc::new(OnceLock::new());
    let trial = |line: &str| {
        let (source, program, line) = (source.to_owned(), program.clone(), line.trim().to_owned());
        Trial::test(format!("{name} {line}"), move || {
            let compile = || match version.and_then(|version| open_mpi::mpicc(version, &open_mpi::libraries())) {
                Some(mpicc) => compile_with(mpicc, folder, &source),
                None => compile_for(abi, &source),
            };
            let (mut mpiexec, program) = (command("mpiexec"), program.get_or_init(compile));
            // These tests expect the answers of a machine with no GPU.
            mpiexec.envs(tutti_cuda::is_installed().then_some(("TUTTI_CUDA", "off")));
            for word in line.split_whitespace() {
                match word.split_once('=') {
                    Some((name, value)) if !name.starts_with('-') => mpiexec.env(name, value),
                    _ if word == ":" => mpiexec.arg(program).arg(word),
                    _ => mpiexec.arg(word),
                };
            }
            run(mpiexec.arg(program)).succeeded();
            Ok(())
        })
    };
    let may_be_fine = !text.lines().any(|line| line.starts_with("// coarse: "));
    let repeats = if abi == Abi::Mpich { repeats(&runs, may_be_fine) } else { Vec::new() };
    let crowded = CROWDED_RUNS.into_iter().filter(|_| CROWDS.contains(&&*name));
    runs.iter().copied().chain(repeats.iter().map(String::as_str)).chain(crowded).map(trial).collect()
}

/// Runs that choose their own transport or hosts are left alone.
fn repeats(runs: &[&str], may_be_fine: bool) -> Vec<String> {
    let ranks = |line: &str| line.split_whitespace().nth(1).and_then(|count| count.parse().ok()).unwrap_or(0);
    let free = || runs.iter().filter(|line| !line.contains("TUTTI_TRANSPORT") && !line.contains("-hosts"));
    let mut repeats =
        Vec::from_iter(free().find(|line| ranks(line) > 1).map(|line| format!("{line} TUTTI_TRANSPORT=tcp")));
    let Some(largest) = free().max_by_key(|line| ranks(line)) else { return repeats };
    let (count, rest) = (ranks(largest), Vec::from_iter(largest.split_whitespace().skip(2)).join(" "));
    repeats.extend((count > 3).then(|| format!("{largest} -launcher fork -hosts a:3,b:1,c:2")));
    repeats.extend(may_be_fine.then(|| format!("{rest} -n 1 -nfg {count}")));
    if may_be_fine && count > 2 {
        // Two processes on one host and a third on another give a collective three levels.
        let processes = [count / 2, 1, count - count / 2 - 1].map(|count| format!("-n 1 -env TUTTI_NFG {count}"));
        repeats.push(format!("{rest} -launcher fork -hosts a:2,b:1 {}", processes.join(" : ")));
    }
    repeats
}
