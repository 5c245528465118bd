//! `tutti run` and `tutti info PROGRAM`, on programs that were built against other libraries.

use tutti_tests::{Abi, command, mpich_5, prefix_with, skip};

scripts! {
    debians_programs_with_any_kind_of_path ["mpicc.mpich", "mpifort.mpich"]: r#"
        theirs=$(dirname "$(cc -print-file-name=libmpich.so.12)")
        for flags in -O0 -Wl,--{en,dis}able-new-dtags,-rpath,$theirs; do
            mpicc.mpich "$project/name.c" $flags -o c; mpifort.mpich "$project/name.f90" $flags -o fortran
            for program in c fortran; do tutti run -- mpiexec -n 2 ./$program; done
        done | uniq -c
        tutti info fortran | sed "s|$prefix|P|""# => 0, "      6 Tutti 2\n\
        fortran can run on Tutti. Under `tutti run` it loads:\n  P/lib/libmpichfort.so.12\n  P/lib/libmpi.so.12\n";
    from_a_moved_tree_that_is_not_on_the_path ["mpicc.mpich"]: r#"cp -a "$prefix" 'new home'; PATH=${PATH#*:}
        mpicc.mpich "$project/name.c"; 'new home/bin/tutti' run mpiexec -n 3 ./a.out"# => 0, "Tutti 3\n";
    a_library_that_is_opened_by_its_path ["python3"]: r#"tutti run -- python3 -c 'if True:
        import ctypes
        text = ctypes.create_string_buffer(8192)
        ctypes.CDLL("/elsewhere/libmpi.so.12.4.1").MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
        print(text.value[:5])'"# => 0, "b'Tutti'\n";
    a_linked_profiler_still_comes_first: r#"
        echo 'int puts(const char *), PMPI_Finalize(void); int MPI_Finalize(void) { puts("seen"); return PMPI_Finalize(); }' |
            mpicc -shared -fPIC -xc - -o libtool.so
        mpicc "$project/name.c" $PWD/libtool.so; tutti run ./a.out"# => 0, "Tutti 1\nseen\n";
    a_library_with_fixed_thread_local_storage: r#"
        echo '__thread char big[4000]; char *get(void) { return big; }' |
            cc -shared -fPIC -ftls-model=initial-exec -xc - -o libbig.so
        mpicc "$project/name.c" -Wl,--no-as-needed $PWD/libbig.so; tutti run ./a.out"# => 0, "Tutti 1\n";
    arguments_and_status_pass_through: r#"tutti run -- sh -c 'printf "<%s>" "$@"; exit 7' sh 'a b' '' --"#
        => 7, "<a b><><-->";
    a_missing_command: "tutti run -- absent"
        => 1, "tutti: cannot run 'absent': No such file or directory (os error 2)\n";

    missing_symbols_are_named_even_if_a_library_wants_them: r#"
        echo 'void MPIX_One(void) {} void MPIX_Two(void) {}' | cc -shared -xc - -Wl,-soname,libmpi.so.12 -o libmpi.so.12
        echo 'void MPIX_Two(void); void solve(void) { MPIX_Two(); }' | cc -shared -xc - -o libsolve.so
        echo 'void MPIX_One(void), solve(void); int main(void) { MPIX_One(); solve(); }' >a.c
        cc a.c -L. -lsolve -l:libmpi.so.12 -Wl,-rpath,$PWD; ./a.out && tutti info a.out"#
        => 1, "tutti: a.out cannot run on Tutti:\n  missing symbol MPIX_One\n  missing symbol MPIX_Two\n";
    another_abi_is_named_and_left_alone: r#"
        echo 'int MPI_Finalize(void) { return 40; }' | cc -shared -xc - -Wl,-soname,libmpi.so.20 -o libmpi.so.20
        echo 'int MPI_Finalize(void); int main(void) { return MPI_Finalize(); }' >a.c
        cc a.c libmpi.so.20 -Wl,-rpath,$PWD; tutti run ./a.out; echo $?; tutti info a.out 2>&1 | sed "s|$PWD/||""#
        => 1, "40\ntutti: a.out cannot run on Tutti:\n  \
        needs libmpi.so.20, which is not this installation's ABI: build it again with Tutti's wrappers\n";
    a_flag_that_needs_our_library_is_not_ignored ["mpicc.mpich"]: r#"mpicc.mpich "$project/name.c"
        for flags in '-nfg 2' --check; do mpiexec $flags ./a.out; tutti run -- mpiexec $flags ./a.out; done"# => 0, "Tutti 2\nTutti 1\n\
        mpiexec: -nfg needs Tutti's library, but rank 0 has loaded another: start the job with `tutti run -- mpiexec ...`\n\
        mpiexec: --check needs Tutti's library, but rank 0 has loaded another: start the job with `tutti run -- mpiexec ...`\n";
    open_mpi_is_told_to_stop: "for ranks in 1 2; do mpiexec -n $ranks printenv OMPI_MCA_bml 2>/dev/null | grep -c 'tutti run'; done"
        => 0, "0\n2\n";
    a_plugin_may_lack_what_its_host_has: r#"
        echo 'int host(void), MPI_Finalize(void); int f(void) { return host() + MPI_Finalize(); }' |
            mpicc -shared -xc - -o plugin.so
        tutti info plugin.so | grep -c 'can run'"# => 0, "1\n";
    what_is_no_mpi_program: "echo text >note; for name in env note absent; do tutti info $name; done" => 1, "\
        tutti: env loads no MPI library as it starts: it has one built in, opens one later, or uses none\n\
        tutti: cannot tell what note loads: not a dynamic executable\n\
        tutti: cannot find 'absent'\n";
}

/// conda links its programs in this way.
#[test]
fn programs_of_either_abi_whose_rpath_leads_to_mpich_5() {
    let Some(mpich) = mpich_5() else { return skip("MPICH 5") };
    prefix_with(Abi::Standard);
    let script = r#"for wrapper in mpicc mpicc_abi; do
        eval "$("$mpich/bin/$wrapper" -show "$project/name.c")" -Wl,--disable-new-dtags,-rpath,"$mpich/lib"
        LD_LIBRARY_PATH=$prefix/lib ldd a.out | grep -c "=> $mpich/lib/libmpi"
        tutti info a.out >/dev/null && tutti run -- mpiexec -n 2 ./a.out
    done"#;
    let mut bash = command("bash");
    bash.env("mpich", mpich.canonicalize().unwrap());
    crate::check_with(bash, script, 0, &"1\nTutti 2\n".repeat(2));
}
