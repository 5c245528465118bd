//! Traces and their reports. The JSON is read as the Trace Event format describes it, without Tutti's reader.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;
use tutti_tests::{Outcome, command, compile, run, skip};

fn shell(script: &str) -> Outcome {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(&xtask::root().join("tests/clients/traced.c")));
    run(command("bash").env("traced", &*PROGRAM).args(["-ec", script]))
}

struct Trace {
    spans: Vec<Value>,
    /// The spans at the two ends of each, and its head.
    arrows: Vec<[Value; 3]>,
}

fn bounds(event: &Value) -> (i64, i64) {
    let nanoseconds = |key| (event[key].as_f64().unwrap_or(0.0) * 1e3).round() as i64;
    (nanoseconds("ts"), nanoseconds("ts") + nanoseconds("dur"))
}

fn track(event: &Value) -> (u64, u64) {
    (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap())
}

impl Trace {
    /// Runs a script that writes `t.json`. Its spans must nest, and its arrows be paired, go forward and end in spans.
    fn of(script: &str) -> Self {
        let json: Value = serde_json::from_str(&shell(&format!("{script}; cat t.json")).succeeded().stdout).unwrap();
        let events = json["traceEvents"].as_array().unwrap();
        assert!(events.iter().all(|event| event["name"].is_string() && event["ts"].as_f64().unwrap() >= 0.0));
        let of_type = |ph: &'static str| events.iter().filter(move |event| event["ph"] == ph);
        let mut spans: Vec<_> = of_type("X").cloned().collect();
        spans.sort_by_cached_key(|span| (track(span), bounds(span).0));
        for spans in spans.chunk_by(|a, b| track(a) == track(b)) {
            let mut open = Vec::new();
            for (start, end) in spans.iter().map(bounds) {
                open.retain(|&outer| outer > start);
                assert!(start < end && open.iter().all(|&outer| end <= outer), "the span at {start} does not nest");
                open.push(end);
            }
        }
        let around = |end: &Value| {
            let encloses = |span: &&Value| (bounds(span).0..bounds(span).1).contains(&bounds(end).0);
            spans.iter().filter(|span| track(span) == track(end)).rfind(encloses).expect("a span").clone()
        };
        let mut tails: BTreeMap<_, _> = of_type("s").map(|tail| (tail["id"].as_u64(), tail)).collect();
        assert_eq!(of_type("s").count(), of_type("f").count());
        let pair = |head: &Value| {
            let tail = tails.remove(&head["id"].as_u64()).expect("a tail");
            assert!(bounds(tail) < bounds(head) && head["bp"] == "e" && tail["cat"] == head["cat"]);
            [around(tail), around(head), head.clone()]
        };
        Self { arrows: of_type("f").map(pair).collect(), spans }
    }

    fn named(&self, name: &str) -> Vec<&Value> {
        self.spans.iter().filter(|span| span["name"] == name).collect()
    }

    fn check_traffic(&self, ranks: u64) {
        let describe = |[from, to, head]: &[Value; 3]| {
            assert_eq!((track(from).0 + 1) % ranks, track(to).0);
            format!("{} {} {} {}", head["args"]["tag"], head["args"]["bytes"], from["name"], to["name"])
                .replace('"', "")
        };
        let mut arrows: Vec<_> = self.arrows.iter().map(describe).collect();
        arrows.sort();
        let each = [
            "1 1048576 MPI_Isend MPI_Mrecv",
            "2 2 MPI_Issend MPI_Recv",
            "3 3000 MPI_Send MPI_Wait",
            "3 3000 MPI_Send MPI_Wait",
            "7 1 MPI_Sendrecv MPI_Sendrecv",
            "8 1 MPI_Sendrecv MPI_Sendrecv",
            "9 1 MPI_Sendrecv MPI_Sendrecv",
        ];
        assert_eq!(arrows, each.map(|arrow| vec![arrow; ranks as usize]).concat());
        let nested = self.named("MPI_Comm_size").into_iter().filter(|span| span["args"]["depth"] == 1).count();
        let threads = self.spans.chunk_by(|a, b| track(a) == track(b)).count() / 2;
        let lives = ["MPI_Init_thread", "MPI_Finalize"].map(|call| self.named(call).len());
        assert_eq!([nested, threads, lives[0], lives[1]], [ranks as usize; 4]);
        assert!(self.spans.iter().all(|span| span["args"]["unfinished"].is_null()));
    }
}

#[test]
fn every_message_is_an_arrow_on_one_host_or_several() {
    Trace::of("mpiexec -n 3 --trace t.json -wdir / $traced traffic").check_traffic(3);
    Trace::of("TUTTI_TRACE=t.json mpiexec -launcher fork -hosts a:2,b,c $traced traffic").check_traffic(4);
}

#[test]
fn a_job_of_one_replaces_the_last_trace_and_tutti_can_merge_again() {
    Trace::of("mpiexec -n 2 --trace t.json $traced traffic; TUTTI_TRACE=t.json $traced traffic").check_traffic(1);
    Trace::of("mpiexec -n 2 --trace t.json $traced traffic; rm t.json; tutti merge t.json").check_traffic(2);
}

#[test]
fn a_rank_that_is_not_traced_holds_nobody_up() {
    let job = "mpiexec -launcher fork -hosts a,b --trace t.json -n 1 $traced traffic : -n 1 -env TUTTI_TRACE= $traced traffic";
    let outcome = shell(job).succeeded();
    assert!(outcome.stderr.contains("only 1 of 2 ranks have a log"), "{outcome}");
}

#[test]
fn clocks_that_are_a_day_apart_are_aligned() {
    let shifted = "unshare --user --map-current-user --time --monotonic 86400";
    if shell(&format!("{shifted} true")).status != 0 {
        return skip("time namespaces");
    }
    let job = "mpiexec -launcher fork -hosts a,b --trace t.json -n 1 $traced traffic : -n 1";
    let trace = Trace::of(&format!("{job} {shifted} $traced traffic"));
    trace.check_traffic(2);
    assert!(trace.spans.iter().all(|span| bounds(span).1 < 120_000_000_000));
}

#[test]
fn a_job_that_fails_leaves_its_trace() {
    for (how, status) in [("kill", 137), ("abort", 3), ("deadlock", 1)] {
        let trace = Trace::of(&format!("mpiexec -n 2 --trace t.json $traced {how} || s=$?; test $s = {status}"));
        assert_eq!(trace.named("MPI_Comm_size").len(), 2 * 50_001);
        assert!(trace.arrows.iter().any(|[_, to, _]| to["pid"] == 1));
        if let Some(call) = [("abort", "MPI_Abort"), ("deadlock", "MPI_Recv")].iter().find(|(kind, _)| *kind == how) {
            assert_eq!(trace.named(call.1)[0]["args"]["unfinished"], true);
        }
    }
}

#[test]
fn pcontrol_pauses_each_rank_by_itself() {
    let trace = Trace::of("mpiexec -n 2 --trace t.json $traced pause");
    assert_eq!(Vec::from_iter(trace.named("MPI_Sendrecv").iter().map(|span| track(span).0)), [0, 0, 1]);
    assert_eq!(Vec::from_iter(trace.arrows.iter().map(|[.., head]| &head["args"]["tag"])), [3, 3]);
}

#[test]
fn collective_io_shows_its_phases() {
    let trace = Trace::of("mpiexec -n 2 --trace t.json $traced file");
    assert_eq!(["plan", "exchange", "read", "agree"].map(|phase| trace.named(phase).len()), [4, 2, 2, 4]);
    let (write, calls) = (trace.named("write")[0], trace.named("MPI_File_write_at_all"));
    let call = calls[track(write).0 as usize];
    assert!(bounds(call).0 < bounds(write).0 && bounds(write).1 < bounds(call).1);
    assert!(call["args"]["bytes"] == 1000 && write["args"]["on"] == "file <i>.dat");
}

#[test]
fn the_report_finds_the_late_rank() {
    let script = "mpiexec -n 3 --trace t.json $traced late; tutti report t.json | tee text; tutti report t.json.logs | cmp - text";
    let report = shell(script).succeeded().stdout;
    let rows = Vec::from_iter(report.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    let ending = |words: &[&str]| rows.iter().find(|row| row.ends_with(words)).expect(&report);
    assert!(report.contains("Messages: 2, with 110 B.") && report.contains("(rank 1 spends "), "{report}");
    assert_eq!([&ending(&["MPI_Recv"])[..2], &ending(&["MPI_Allreduce"])[..2]], [["2", "110"], ["3", "15"]]);
    assert!(report.contains("  MPI_Ssend at late (") && report.contains("traced.c:71)\n"), "{report}");
    let waits =
        [(&["1", "send"][..], "0", 1.0), (&["1", "receive"], "2", 2.0), (&["1", "join", "a", "collective"], "0", 2.0)];
    for (words, rank, seconds) in waits {
        assert!(ending(words)[0] == rank && is_about(&ending(words)[1..], seconds), "{report}");
    }
}

/// Whether `words` start with a time that a loaded machine could make of so many `seconds`.
fn is_about(words: &[&str], seconds: f64) -> bool {
    let scale = [("s", 1.0), ("ms", 1e-3)].into_iter().find(|(unit, _)| *unit == words[1]).map_or(0.0, |it| it.1);
    (seconds / 2.0..seconds + 10.0).contains(&(scale * words[0].parse::<f64>().unwrap()))
}

#[test]
fn the_profile_finds_the_late_rank_and_the_lines_that_wait_for_it() {
    let page = shell("mpiexec -launcher fork -hosts a,b:2 --profile $traced late").succeeded().stderr;
    let rows = Vec::from_iter(page.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    assert!(
        page.starts_with("mpiexec: Profile of 3 ranks over ") && page.contains("Rank 1 spends most time outside"),
        "{page}"
    );
    let costliest = BTreeSet::from_iter(rows[1..4].iter().map(|row| row[1]));
    assert_eq!(costliest, ["MPI_Allreduce", "MPI_Ssend", "MPI_Recv"].into(), "{page}");
    let waits = &rows[rows.iter().position(|row| row.first() == Some(&"who")).unwrap() + 1..];
    for (who, seconds, call, line) in
        [("0", 1.0, "MPI_Recv", 70), ("2", 2.0, "MPI_Ssend", 71), ("others", 1.0, "MPI_Allreduce", 72)]
    {
        let row = waits.iter().find(|row| row[1] == who && row[5] == call).expect(&page);
        assert!(
            is_about(&row[2..], seconds) && row[4] == "1" && row[8].ends_with(&format!("traced.c:{line})")),
            "{page}"
        );
    }
    assert!(page.contains("≤512 B 100%  MPI_Send at late"), "{page}");
}

#[test]
fn a_profile_comes_from_a_lone_rank_and_from_fine_grain_ones() {
    let page = shell("TUTTI_PROFILE=1 $traced traffic").succeeded().stderr;
    assert!(page.starts_with("Profile of 1 rank over ") && page.contains("MPI_Isend at traced+0x"), "{page}");
    let page = shell("mpiexec -n 2 -nfg 9 --profile $traced pause").succeeded().stderr;
    assert!(page.contains("Profile of 18 ranks") && page.contains("MPI_Sendrecv at shift ("), "{page}");
}

#[test]
fn empty_polls_share_a_span_and_an_unnamed_communicator_appears() {
    let trace = Trace::of("mpiexec -n 2 --trace t.json $traced poll");
    let polls: u64 = trace.named("empty polls").iter().map(|span| span["args"]["calls"][0].as_u64().unwrap_or(1)).sum();
    assert!(polls > 1000 && trace.spans.len() < 5000, "{polls} polls in {} spans", trace.spans.len());
    assert!(
        trace
            .arrows
            .iter()
            .all(|[_, to, head]| to["name"] == "MPI_Test" && head["args"]["on"] == "the communicator of ranks 0-1")
    );
    assert_eq!(trace.arrows.len(), 2);
}

#[test]
fn a_trace_and_logs_of_version_1_still_open() {
    let copy = format!("cp -r {:?}/version-1.json.logs t.json.logs", xtask::root().join("tests/traces"));
    Trace::of(&format!("{copy}; tutti merge t.json")).check_traffic(2);
    let old = xtask::root().join("tests/traces/version-1.json");
    let report =
        shell(&format!("{copy}; tutti report {old:?} | tee text; tutti report t.json.logs | cmp - text")).succeeded();
    assert!(report.stdout.contains("Messages: 14, with 2.0 MiB.") && report.stderr.is_empty(), "{report}");
}

#[test]
fn names_stay_text() {
    let job = "cp $traced '<!--<u>'; mpiexec -n 2 --trace t.json './<!--<u>' traffic";
    let trace = Trace::of(job);
    assert!(trace.arrows.iter().any(|[.., head]| head["args"]["on"] == "</script><b>\"\x1b[2J\n"));
    let text = shell(&format!("{job}; tutti report t.json")).succeeded().stdout;
    assert!(text.contains(r#"</script><b>"\u{1b}[2J\n"#) && text.contains("rank 1: <!--<u> on "), "{text}");
    let page = shell(&format!("{job}; tutti report t.json --html page >text; cat page")).succeeded().stdout;
    assert_eq!(["</script>", "<b>", "<!--", "<u>"].map(|markup| page.matches(markup).count()), [2, 0, 0, 0]);
    assert!(page.contains(r"\u003c/script>\u003cb>"));
}

#[test]
fn bad_files_are_refused_or_read_as_far_as_they_are_whole() {
    let cases = [
        ("truncate -s -50 t.json; tutti report t.json", 0, "the trace is cut short"),
        ("truncate -s -1 t.json.logs/*-1.*; tutti merge t.json", 0, "the log is cut short"),
        ("truncate -s 20 t.json.logs/*-1.*; tutti merge t.json", 0, "ends in its header"),
        (r#"echo '{"traceEvents": []}' >t.json; tutti report t.json"#, 1, "not a trace of Tutti's"),
        ("tutti report $traced", 1, "not a trace that Tutti can read"),
        ("echo words >t.json.logs/a.tuttilog; tutti merge t.json", 1, "not a log of Tutti's"),
        (r"printf 'TuttiLog\7\0\0\0' >t.json.logs/a.tuttilog; tutti merge t.json", 1, "has version 7"),
        ("mpiexec --trace absent/t.json true", 1, "cannot write the trace"),
    ];
    for (script, status, complaint) in cases {
        let outcome = shell(&format!("mpiexec -n 2 --trace t.json $traced traffic; {script}"));
        assert!(outcome.status == status && outcome.stderr.contains(complaint), "{script}: {outcome}");
    }
}

#[test]
fn only_an_earlier_trace_or_page_is_replaced() {
    for command in [
        "mpiexec --trace other $traced traffic",
        "TUTTI_TRACE=other $traced traffic",
        "mpiexec -n 2 env TUTTI_TRACE=other $traced traffic",
        "cp -r t.json.logs other.logs; tutti merge other",
        "tutti report t.json --html other",
        "mkdir u.logs; ln other u.logs/a.tuttilog; mpiexec --trace u $traced traffic",
    ] {
        let before = "mpiexec --trace t.json $traced traffic; echo '{\"steps\": 1}' >other";
        let outcome = shell(&format!("{before}; {command} || cat other")).succeeded();
        assert!(
            outcome.stdout == "{\"steps\": 1}\n" && outcome.stderr.contains("left as it is"),
            "{command}: {outcome}"
        );
    }
    let twice = "for _ in 1 2; do mpiexec --trace $t $traced traffic; tutti report $t --html page; done";
    shell(&format!("t=$'\\xe9'; mkdir $t.logs; echo >$t.logs/notes; {twice}; test $(ls $t.logs | wc -l) = 2"))
        .succeeded();
}

#[test]
fn a_trace_survives_a_job_that_fails_to_start() {
    let failing = [
        "mpiexec --trace t.json ./absent",
        "mpiexec --trace t.json true",
        "TUTTI_TRANSPORT=shm mpiexec -launcher fork -hosts a,b --trace t.json $traced traffic",
    ];
    let failing = failing.map(|job| format!("if {job}; then exit 9; fi;")).concat();
    let first = "mpiexec -n 2 --trace t.json $traced traffic; cp t.json kept";
    Trace::of(&format!("{first}; {{ {failing} }} 2>errors; cmp t.json kept; tutti merge t.json")).check_traffic(2);
}

#[test]
fn a_limit_on_files_stops_the_trace_and_not_the_job() {
    let outcome = shell("ulimit -f 16; mpiexec -n 2 --trace t.json $traced abort");
    let complaints = outcome.stderr.matches("files are limited to 16384 bytes (ulimit -f)").count();
    assert_eq!((outcome.status, complaints), (3, 3), "{outcome}");
}
