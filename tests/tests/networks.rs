//! Jobs over libfabric, and jobs whose network is wrongly named or is cut.

use std::path::PathBuf;
use std::sync::LazyLock;

use tutti_tests::{command, compile, has_tool, run, skip};

static ENDLESS: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/endless.c")));

#[test]
fn jobs_run_on_libfabric_with_and_without_strict_registration() {
    for name in ["point_to_point", "large_traffic", "window_errors"] {
        let program = compile(&xtask::root().join(format!("tests/c/{name}.c")));
        for strict in ["off", "on"] {
            let mut mpiexec = command("mpiexec");
            mpiexec.envs([("TUTTI_TRANSPORT", "ofi"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
            let outcome = run(mpiexec.env("TUTTI_OFI_STRICT", strict).args(["-n", "2"]).arg(&program));
            if outcome.stderr.contains("libfabric.so.1: cannot open") {
                return skip("libfabric");
            }
            outcome.succeeded();
        }
    }
}

#[test]
fn a_network_that_cannot_start_is_named() {
    for (settings, cause) in [
        (
            [("TUTTI_TRANSPORT", "tcp"), ("TUTTI_IFACE", "absent0")],
            "TUTTI_IFACE names \"absent0\", but this host has lo",
        ),
        ([("TUTTI_TRANSPORT", "ofi"), ("FI_PROVIDER", "absent")], "libfabric"),
        ([("TUTTI_TRANSPORT", "shm"), ("TUTTI_IFACE", "")], "spans 2 hosts"),
    ] {
        let hosts = ["-launcher", "fork", "-hosts", "a,b", "-n", "2"];
        let outcome = run(command("mpiexec").envs(settings).args(hosts).arg(&*ENDLESS));
        assert!(outcome.status != 0 && outcome.stderr.contains(cause), "{outcome}");
    }
}

#[test]
fn a_cut_network_ends_a_busy_job_and_an_idle_one() {
    let isolated = || {
        let mut unshare = command("unshare");
        unshare.args(["--map-root-user", "--net", "sh", "-ec"]);
        unshare
    };
    if !has_tool("ip") || !has_tool("unshare") || run(isolated().arg("true")).status != 0 {
        return skip("network namespaces");
    }
    let script = r#"ip link set lo up; mpiexec -n 2 "$@" &
        until test -e up; do sleep 0.1; done; sleep 1; ip link set lo down; wait $!"#;
    for (interface, arguments) in [("127.0.0.1", &[][..]), ("::1", &["idle"])] {
        let settings = [("TUTTI_TRANSPORT", "tcp"), ("TUTTI_IFACE", interface), ("TUTTI_NETWORK_TIMEOUT", "4")];
        // The idle job is also deadlocked, which would be noticed first.
        let mut job = isolated();
        let outcome =
            run(job.envs(settings).env("TUTTI_DEADLOCK", "off").args([script, "sh"]).arg(&*ENDLESS).args(arguments));
        let is_named = ["lost rank", interface].iter().all(|part| outcome.stderr.contains(part));
        assert!(outcome.status == 1 && is_named, "{outcome}");
    }
}
