//! The compiler wrappers and the installed tree.

scripts! {
    queries: r#"for query in -show '-show -c a.c' -compile-info -link_info -showme:compile --showme:link \
            -showme:incdirs -showme:libdirs -showme:libs; do mpicc $query; done | sed "s|$prefix|P|g""# => 0, "\
        cc -fstack-clash-protection -IP/include -LP/lib -Wl,-rpath,P/lib -lmpi\n\
        cc -fstack-clash-protection -IP/include -c a.c\n\
        cc -fstack-clash-protection -IP/include\n\
        cc -fstack-clash-protection -IP/include -LP/lib -Wl,-rpath,P/lib -lmpi\n\
        -IP/include\n\
        -LP/lib -Wl,-rpath,P/lib -lmpi\n\
        P/include\nP/lib\nmpi\n";
    choice_of_compiler: r#"{ mpic++ -show; MPICH_CC=a mpicc -show; MPICH_CXX=a TUTTI_CXX='b c' mpicxx -show
        TUTTI_CC=a mpicc -cc=d -show; } | sed 's/ -I.*//'"# => 0, "c++ -fstack-clash-protection\na\nb c\nd\n";
    every_name_for_cxx_is_ours: "for name in mpicxx mpic++ mpiCC; do $name -showme:version; done | grep -c Tutti" => 0, "3\n";
    fortran ["gfortran"]: r#"{ mpif90 -show; TUTTI_FC=f mpif77 -show -c; mpifort -showme:libs; } | sed "s|$prefix|P|g""# => 0, "\
        gfortran -fallow-argument-mismatch -fstack-clash-protection -IP/include -LP/lib -Wl,-rpath,P/lib -lmpifort -lmpi\n\
        f -IP/include -c\n\
        mpifort mpi\n";
    fortran_pkg_config ["gfortran", "pkg-config"]: r#"printf 'use mpi_f08\ncall MPI_Init\ncall MPI_Finalize\nend\n' >a.f90
        gfortran a.f90 $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs mpi-fort) && ./a.out"# => 0, "";
    missing_compiler: "TUTTI_CC=absent mpicc a.c"
        => 1, "mpicc: cannot run 'absent' (TUTTI_CC names another): No such file or directory (os error 2)\n";
    version_links_nothing: "mpicc -v 2>log && mpicc --version >log" => 0, "";
    moved_tree_builds_and_runs ["c++"]: r#"cp -a "$prefix" 'new, home'; ln -s 'new, home/bin/mpicxx' compile
        printf '#include <mpi.h>\nint main(void) { return MPI_SUCCESS; }\n' | tee a.c >b.cpp
        'new, home/bin/mpicc' -Wl,--no-as-needed a.c -o a && ./compile -Wl,--no-as-needed b.cpp -o b &&
        'new, home/bin/mpiexec' ./a : ./b && ldd a b | grep -c 'new, home/lib/libmpi.so.12'"# => 0, "2\n";
    pkg_config ["pkg-config"]: r#"printf '#include <mpi.h>\nint main(void) { return MPI_SUCCESS; }\n' >a.c
        cc -Wl,--no-as-needed a.c $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs mpi) && ./a.out"#
        => 0, "";
}
