//! `tutti info`, and the page of the manual that holds its tables.

use std::{env, fs};

use tutti_tests::{command, run};

const FIRST_TABLE: &str = "\n## Settings\n";

#[test]
fn the_manual_has_the_tables_of_tutti_info() {
    let path = xtask::root().join("docs/settings.md");
    let (page, info) = (fs::read_to_string(&path).unwrap(), run(command("tutti").arg("info")).succeeded().stdout);
    let expected = [&page[..page.find(FIRST_TABLE).unwrap()], &info[info.find(FIRST_TABLE).unwrap()..]].concat();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/settings.md is out of date: run this test with UPDATE_DOCS=1");
}

#[test]
fn tutti_info_reads_the_environment() {
    let changed = run(command("tutti").arg("info").env("TUTTI_EAGER_LIMIT", "77")).succeeded();
    assert!(changed.stdout.contains("sets TUTTI_EAGER_LIMIT to 77."), "{changed}");
    let refused = run(command("tutti").arg("info").env("TUTTI_EAGER_LIMIT", "lots"));
    assert!(refused.status == 1 && refused.stderr.contains("must be a whole number"), "{refused}");
    assert_eq!(run(command("tutti").arg("dance")).status, 1);
}

#[test]
fn tutti_info_shows_the_machine() {
    let real = run(command("tutti").arg("info")).succeeded();
    let threads = run(&mut std::process::Command::new("nproc")).succeeded().stdout;
    assert!(real.stdout.contains(&format!("- Hardware threads: {threads}")), "{real}");
    let pretend = run(command("tutti").arg("info").env("TUTTI_MACHINE", "2x32x2")).succeeded();
    for line in ["- Sockets: 2, with CPUs 0-63; 64-127\n", "- Cores: 64\n", "- Hardware threads: 128\n"] {
        assert!(pretend.stdout.contains(line), "{pretend}");
    }
    let refused = run(command("tutti").arg("info").env("TUTTI_MACHINE", "2x32"));
    assert!(refused.status == 1 && refused.stderr.contains("such as 2x32x2"), "{refused}");
}
