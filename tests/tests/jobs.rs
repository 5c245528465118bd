//! Jobs that meet or start each other, with and without a launcher.

use tempfile::TempDir;
use tutti_tests::{command, compile, run};

/// Runs `tests/clients/meeting.c` as a job of `ranks`, or with no launcher if that is 0, and gives its output.
fn meet(names: &TempDir, ranks: u32, role: &str) -> String {
    static PROGRAM: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
    let program = PROGRAM.get_or_init(|| compile(&xtask::root().join("tests/clients/meeting.c")));
    let mut job = command(if ranks == 0 { program.as_os_str() } else { "mpiexec".as_ref() });
    if ranks > 0 {
        job.args(["-n", &ranks.to_string()]).arg(program);
    }
    run(job.arg(role).env("TUTTI_NAME_DIR", names.path())).succeeded().stdout
}

#[test]
fn separately_launched_jobs_connect() {
    for (servers, callers) in [(2, 3), (0, 0)] {
        let names = TempDir::new().unwrap();
        std::thread::scope(|scope| {
            let server = scope.spawn(|| meet(&names, servers, "serve"));
            assert_eq!(meet(&names, callers, "call"), format!("met {}\n", servers.max(1)));
            assert_eq!(server.join().unwrap(), format!("met {}\n", callers.max(1)));
        });
        assert_eq!(names.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn the_port_of_a_job_that_has_ended_is_an_error() {
    let names = TempDir::new().unwrap();
    meet(&names, 0, "leave");
    meet(&names, 0, "miss");
}

#[test]
fn a_job_of_one_spawns_a_thousand_times() {
    run(command(compile(&xtask::root().join("tests/c/spawn.c"))).arg("1000")).succeeded();
}
