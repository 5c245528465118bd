//! Jobs over libfabric, their start on many hosts, and jobs whose network is wrongly named, slow or cut.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tutti_tests::{Outcome, command, compile, has_tool, run, skip};

static ENDLESS: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/endless.c")));
static ALL_PAIRS: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/all_pairs.c")));

/// A shell in a network of its own, if that can be had with these tools. Its script and its arguments are to follow.
fn isolated(tools: &[&str]) -> Option<Command> {
    let shell = || {
        let mut unshare = command("unshare");
        unshare.args(["--map-root-user", "--net", "sh", "-ec"]);
        unshare
    };
    if !["ip", "unshare"].iter().chain(tools).all(|tool| has_tool(tool)) || run(shell().arg("true")).status != 0 {
        skip("network namespaces");
        return None;
    }
    Some(shell())
}

/// Runs a script there over libfabric, where `block RULE` drops packets and `unblock` ends that.
fn on_fabric(script: &str, program: &std::path::Path) -> Option<Outcome> {
    const PRELUDE: &str = "ip link set lo up; unblock() { nft delete table inet t; }
        block() { nft \"add table inet t; add chain inet t c { type filter hook input priority 0; }; add rule inet t c $1 drop\"; }\n";
    let settings = [("TUTTI_TRANSPORT", "ofi"), ("FI_PROVIDER", "tcp"), ("TUTTI_NETWORK_TIMEOUT", "4")];
    let outcome = run(isolated(&["nft"])?.envs(settings).arg([PRELUDE, script].concat()).arg(program));
    if outcome.stderr.contains("libfabric.so.1: cannot open") {
        skip("libfabric");
        return None;
    }
    Some(outcome)
}

#[test]
fn jobs_run_on_libfabric_with_and_without_strict_registration() {
    let pairs = ["c/point_to_point", "c/large_traffic", "c/windows", "c/window_errors", "clients/lengths"];
    for (name, ranks) in pairs.map(|name| (name, "2")).into_iter().chain([("clients/all_pairs", "17")]) {
        let program = compile(&xtask::root().join(format!("tests/{name}.c")));
        for strict in ["off", "on"] {
            let mut mpiexec = command("mpiexec");
            mpiexec.envs([("TUTTI_TRANSPORT", "ofi"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
            let outcome = run(mpiexec.env("TUTTI_OFI_STRICT", strict).args(["-n", ranks]).arg(&program));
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
    let script = r#"ip link set lo up; mpiexec -n 2 "$@" &
        until test -e up; do sleep 0.1; done; sleep 1; ip link set lo down; wait $!"#;
    for (interface, arguments) in [("127.0.0.1", &[][..]), ("::1", &["idle"])] {
        let settings = [("TUTTI_TRANSPORT", "tcp"), ("TUTTI_IFACE", interface), ("TUTTI_NETWORK_TIMEOUT", "4")];
        // The idle job is also deadlocked, which would be noticed first.
        let Some(mut job) = isolated(&[]) else { return };
        let outcome =
            run(job.envs(settings).env("TUTTI_DEADLOCK", "off").args([script, "sh"]).arg(&*ENDLESS).args(arguments));
        let is_named = ["lost rank", interface].iter().all(|part| outcome.stderr.contains(part));
        assert!(outcome.status == 1 && is_named, "{outcome}");
    }
}

#[test]
fn a_slow_connection_and_a_busy_peer_are_no_failure_on_libfabric() {
    let script = r#"block 'tcp flags == syn'; (sleep 3; unblock) & TUTTI_NETWORK_TIMEOUT=20 mpiexec -n 2 "$0"
        mpiexec -n 2 "$0" 8"#;
    on_fabric(script, &ALL_PAIRS).map(Outcome::succeeded).inspect(|outcome| assert_eq!(outcome.stderr, ""));
}

#[test]
fn a_dead_link_is_named_on_libfabric() {
    let cut = r#"mpiexec -n 2 "$0" & until test -e up; do sleep 0.1; done; block 'meta l4proto tcp'; wait $!"#;
    let fabric_alone = r#"export FI_TCP_PORT_LOW_RANGE=20000 FI_TCP_PORT_HIGH_RANGE=20009
        block 'tcp dport 20000-20009'; mpiexec -n 2 "$0""#;
    for (script, words) in [(cut, "nor has its host over TCP"), (fabric_alone, "it is in MPI and answers over TCP")] {
        on_fabric(script, &ENDLESS)
            .inspect(|outcome| assert!(outcome.status == 1 && outcome.stderr.contains(words), "{outcome}"));
    }
}

#[test]
fn a_deadlock_is_found_on_libfabric() {
    let outcome = on_fabric(r#"mpiexec -n 2 "$0" idle"#, &ENDLESS);
    outcome.inspect(|outcome| assert!(outcome.stderr.contains("mpiexec: deadlock"), "{outcome}"));
}

#[test]
fn a_first_message_needs_no_further_call() {
    let program = compile(&xtask::root().join("tests/clients/unattended.c"));
    run(command("mpiexec").args(["-launcher", "fork", "-hosts", "a,b"]).arg(program).arg("send")).succeeded();
}

#[test]
fn tcp_raises_the_limit_on_descriptors() {
    let script = r#"mpiexec -n 24 -genv TUTTI_TRANSPORT tcp sh -c 'ulimit -Sn 16; exec "$0"' "$0""#;
    run(command("sh").args(["-c", script]).arg(&*ALL_PAIRS)).succeeded();
}

#[test]
fn the_roots_requests_grow_with_the_hosts() {
    // In place of ssh, a script keeps a copy of what the root's own agents report. Those of a stalled rank go by time.
    let script = r#"echo 'if grep -q internal-agent /proc/$PPID/cmdline; then sh -c "$2"; else sh -c "$2" | tee $1.log; fi' >ssh
        mpiexec -launcher-exec 'bash ssh' -iface lo -hosts $(seq -s, -f h%g:2 $1) "$0"
        cat *.log | grep -aoE 'cmd=[a-z_]+' | grep -cvE 'stall|moving'"#;
    let requests = |hosts: usize| {
        let outcome = run(command("sh").args(["-ec", script]).arg(&*ALL_PAIRS).arg(hosts.to_string())).succeeded();
        outcome.stdout.trim().parse::<usize>().unwrap()
    };
    let (few, many) = (requests(16), requests(64));
    assert!(few >= 2 * 16 && many <= 4 * few, "{few} and {many}");
}

#[test]
fn ranks_in_containers_of_their_own_share_memory() {
    if isolated(&[]).is_some() {
        for name in ["collectives", "windows", "communicators"] {
            // The variable leaves out what takes a direct copy, which cannot reach into another pid namespace.
            let container = "-n 4 -genv TUTTI_SINGLE_COPY auto unshare --map-root-user --pid --fork --net --ipc --mount --mount-proc".split(' ');
            run(command("mpiexec").args(container).arg(compile(&xtask::root().join(format!("tests/c/{name}.c")))))
                .succeeded();
        }
    }
}

#[test]
fn the_doctor_speaks_of_each_host() {
    let script = "ulimit -n 999; tutti doctor -launcher fork -hosts a:4,b:4";
    let said = run(command("sh").args(["-c", script])).succeeded().stdout;
    let of_each = [
        "machine: Cores",
        "transport: TCP on lo 127.0.0.1",
        "passed over: ",
        "descriptors (ulimit -Hn): 999, which is low",
        "single copy: ",
    ];
    let starts = of_each.iter().flat_map(|start| ["a", "b"].map(|host| format!("{host}: {start}")));
    for start in starts.chain(["b: a short message to a: ".into()]) {
        assert_eq!(said.lines().filter(|line| line.starts_with(&start)).count(), 1, "{start} in {said}");
    }
}
