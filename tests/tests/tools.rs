//! The tasks of `tools/`, as far as they need no download. `.ci/packages` tries `dist`.

use std::fs;

use tutti_tests::{Outcome, command, has_tool, prefix, run};

fn python(arguments: &[&str]) -> Outcome {
    run(command("python3").env("PYTHONPATH", xtask::root()).args(["-B", "-m"]).args(arguments))
}

#[test]
fn their_own_tests_pass() {
    if has_tool("python3") {
        let outcome = python(&["unittest", "discover", "tools.tests"]).succeeded();
        assert!(!outcome.stderr.contains("Ran 0 tests"), "{outcome}");
    }
}

#[test]
fn the_benchmark_saves_its_figures_and_draws_them() {
    if !has_tool("python3") || !has_tool("gcc") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [saved, plot] = ["saved.json", "plot.svg"].map(|name| folder.path().join(name).display().to_string());
    for (group, case) in [("p2p", "stream-8B"), ("coll", "barrier")] {
        let prefix = prefix().to_str().unwrap();
        python(&["tools.bench", group, "--case", case, "--peers=", "--rounds=1", "--prefix", prefix, "--save", &saved])
            .succeeded();
    }
    let tables = python(&["tools.bench", "--load", &saved, "--plot", &plot]).succeeded().stdout;
    for text in [tables, fs::read_to_string(plot).unwrap()] {
        assert!(text.contains("stream-8B") && text.contains("barrier"), "{text}");
    }
}

#[test]
fn bad_arguments_are_named() {
    if !has_tool("python3") {
        return;
    }
    for (line, cause) in [
        ("tools.bench p3p", "'p3p' is not a group"),
        ("tools.bench --peers=lam", "'lam' is not a peer"),
        ("tools.bench --load=absent", "cannot read absent"),
        ("tools.bench --peers= --prefix=.", "has no bin/mpiexec"),
        ("tools.conformance lam", "invalid choice: 'lam'"),
        ("tools.conformance mpich --env=X", "'X' is not NAME=VALUE"),
    ] {
        let outcome = python(&Vec::from_iter(line.split(' ')));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{line}: {outcome}");
    }
}

#[test]
fn the_other_benchmarks_in_c_compile_without_warnings() {
    for name in ["floors.c", "pingpong.c"] {
        let mut mpicc = command("mpicc");
        run(mpicc.args(["-O2", "-Wall", "-Wextra", "-Werror"]).arg(xtask::root().join("bench").join(name))).succeeded();
    }
}
