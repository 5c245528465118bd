//! Each example checks its own answer, and prints the same on any number of ranks.

use std::fs;

use tutti_tests::{command, compile, run};

#[test]
fn every_example_gives_one_right_answer_on_any_number_of_ranks() {
    let files = fs::read_dir(xtask::root().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files.filter(|path| path.extension() == Some("c".as_ref())).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let program = compile(&source);
        let alone = run(&mut command(&program)).succeeded().stdout;
        assert!(alone.ends_with(": ok\n"), "{} printed {alone}", source.display());
        for ranks in ["2", "3", "4", "6"] {
            let together = run(command("mpiexec").args(["-n", ranks]).arg(&program)).succeeded().stdout;
            assert_eq!(together, alone, "{} on {ranks} ranks", source.display());
        }
    }
}
