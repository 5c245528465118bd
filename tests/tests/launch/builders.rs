//! Build systems find the installation for C, C++ and Fortran, even where another MPI library is the system's.

/// Runs `build` in a copy of `tests/project`, and then the three programs that it has made.
fn builds(tools: &[&str], build: &str) {
    let script = format!(
        r#"cp "$project"/* .; (set -e; {build}) >log 2>&1; [ $? = 0 ] || cat log
        for program in c cxx fortran; do mpiexec -n 2 ./$program; done"#
    );
    crate::check(&[tools, &["c++", "gfortran"]].concat(), &script, 0, &"Tutti 2\n".repeat(3));
}

#[test]
fn cmake_by_the_path() {
    builds(&["cmake", "ninja"], r#"cmake -G Ninja .; ninja; [ "$(<launcher)" = "$prefix/bin/mpiexec" ]"#);
}

#[test]
fn cmake_by_mpi_home() {
    builds(&["cmake", "ninja"], r#"PATH=${PATH#*:}; cmake -G Ninja -DMPI_HOME="$prefix" .; ninja"#);
}

#[test]
fn meson() {
    builds(&["meson", "ninja"], "meson setup out; ninja -C out; cp out/{c,cxx,fortran} .");
}

#[test]
fn autoconf() {
    if !std::path::Path::new("/usr/share/aclocal/ax_prog_cc_mpi.m4").exists() {
        return tutti_tests::skip("autoconf-archive");
    }
    builds(&["aclocal", "autoconf", "make"], "aclocal; autoconf; ./configure; make");
}

#[test]
fn pkg_config() {
    let build = r#"flags() { PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs $1; }
        cc -Wall -Wextra -Werror name.c $(flags mpi-c) -o c; c++ name.cpp $(flags mpi-cxx) -o cxx
        gfortran name.f90 $(flags mpi-fort) -o fortran"#;
    builds(&["pkg-config"], build);
}
