//! Standard input, output and error.

scripts! {
    only_rank_0_gets_input: "echo text | mpiexec -l -n 3 cat" => 0, "[0] text\n";
    large_input_for_a_slow_reader: "for size in 105000 10000000; do
            head -c $size /dev/urandom >sent; cat sent | mpiexec -n 2 sh -c 'sleep 0.2; cat' | cmp - sent || exit
        done" => 0, "";
    errors_stay_apart: "mpiexec -l sh -c 'echo out; echo err >&2' 2>errors; echo and; cat errors"
        => 0, "[0] out\nand\n[0] err\n";
    lines_come_out_whole_and_in_order: r#"lines='seq -f "$PMI_RANK %060.0f" 20000'
        mpiexec -n 2 sh -c "$lines" : -n 2 sh -c "$lines >&2" 2>&1 | { sleep 0.5; cat; } >all
        for PMI_RANK in 0 1 2 3; do grep "^$PMI_RANK " all | cmp - <(eval "$lines"); done; wc -l <all"#
        => 0, "80000\n";
    long_lines_come_out_whole: r#"head -c 300000 /dev/zero | tr '\0' x >line; echo >>line
        mpiexec -n 4 cat line | uniq | cmp - line"# => 0, "";
    prompt_shows_before_its_answer: r#"touch shown; { await test -s shown; echo 42; } |
        mpiexec sh -c 'printf "number? "; read number; echo got $number' >shown; cat shown"# => 0, "number? got 42\n";
    reader_leaves: "mpiexec -n 2 yes | head -1" => 141, "y\n";
    output_cannot_be_written: "mpiexec echo text >/dev/full"
        => 1, "mpiexec: cannot write the job's output: No space left on device (os error 28)\n";
    stalled_reader_does_not_stop_the_timeout: "mkfifo stalled; exec 3<>stalled; mpiexec --timeout 0.3 yes >stalled"
        => 124, "mpiexec: the job timed out after 0.3 s\n";
    slow_reader_loses_nothing_to_a_failure: "mpiexec sh -c 'seq 30000; exit 3' | { sleep 2; wc -l; }"
        => 3, "30000\nmpiexec: rank 0 exited with status 3\n";
    terminal_input ["script"]: r#"printf 'typed\n\4' | script -qec 'mpiexec -l -n 2 cat >got' /dev/null >echoed; cat got"#
        => 0, "[0] typed\n";
    terminal_waits_for_the_foreground ["script"]: r#"cat >session <<'END'
        set -m
        mpiexec sh -c 'touch ready; head -1' >got &
        await test -e ready; sleep 0.5; jobs -r | wc -l >running; fg
END
        { echo typed; await test -s got; } | script -qec 'bash session' /dev/null >echoed; cat running got"#
        => 0, "1\ntyped\n";
}
