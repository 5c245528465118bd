//! Builds Tutti and lays out a tree that can be moved.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use tutti_gen::Abi;

/// How to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    /// Quick to build, with debug assertions.
    Dev,
    Release,
}

impl Profile {
    /// The name of Cargo's folder for this profile.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Dev => "debug",
            Self::Release => "release",
        }
    }
}

/// Where a file of the tree comes from.
pub(crate) enum Origin {
    /// A file that Cargo builds.
    Built(&'static str),
    /// A file of the repository.
    Source(&'static str),
    /// A symbolic link to a neighbour.
    Link(&'static str),
    Header(Abi),
    /// The man page of a program that Cargo builds.
    Manual(&'static str),
    /// A `pkg-config` file, for a folder of headers and a library.
    PkgConfig(&'static str, &'static str),
}

pub(crate) type Tree = &'static [(&'static str, Origin)];

const PACKAGES: &[&str] = &["capi", "fine", "fortran", "java", "launch", "redirect", "wrappers"];

/// The programs, and the library of the default ABI.
const MAIN_TREE: Tree = &[
    ("bin/mpiexec", Origin::Built("mpiexec")),
    ("bin/mpirun", Origin::Link("mpiexec")),
    ("bin/tutti", Origin::Built("tutti-cli")),
    // Meson tries this name too, and would prefer another library's wrapper for its higher version.
    ("bin/mpiCC", Origin::Link("mpicxx")),
    // Copies, since a wrapper goes by the name of its file, whatever link a user calls it through.
    ("bin/mpicc", Origin::Built("mpicc")),
    ("bin/mpicxx", Origin::Built("mpicc")),
    ("bin/mpic++", Origin::Link("mpicxx")),
    ("include/mpi.h", Origin::Header(Abi::Mpich)),
    ("include/fgmpi.h", Origin::Source("crates/capi/include/fgmpi.h")),
    ("lib/libtutti_fine.so", Origin::Built("libtutti_fine.so")),
    ("lib/libmpi.so.12", Origin::Built("libmpi.so")),
    ("lib/libmpi.so", Origin::Link("libmpi.so.12")),
    ("lib/libmpich.so.12", Origin::Link("libmpi.so.12")),
    ("lib/pkgconfig/tutti.pc", Origin::PkgConfig("include", "mpi")),
    ("lib/pkgconfig/mpi.pc", Origin::Link("tutti.pc")),
    ("lib/pkgconfig/mpi-c.pc", Origin::Link("tutti.pc")),
    ("lib/pkgconfig/mpi-cxx.pc", Origin::Link("tutti.pc")),
    ("lib/libtutti_redirect.so", Origin::Built("libtutti_redirect.so")),
    ("share/doc/tutti/LICENSE-APACHE", Origin::Source("LICENSE-APACHE")),
    ("share/doc/tutti/LICENSE-MIT", Origin::Source("LICENSE-MIT")),
    ("share/man/man1/mpiexec.1", Origin::Manual("mpiexec")),
    ("share/man/man1/mpirun.1", Origin::Link("mpiexec.1")),
];

const STANDARD_ABI_TREE: Tree = &[
    ("bin/mpicc_abi", Origin::Built("mpicc")),
    ("bin/mpicxx_abi", Origin::Built("mpicc")),
    ("include/mpi_abi/mpi.h", Origin::Header(Abi::Standard)),
    ("include/mpi_abi/fgmpi.h", Origin::Source("crates/capi/include/fgmpi.h")),
    ("lib/libmpi_abi.so.1", Origin::Built("libmpi_abi.so")),
    ("lib/libmpi_abi.so", Origin::Link("libmpi_abi.so.1")),
    // Programs built with MPICH 5.0.0 and 5.0.1 ask for this name.
    ("lib/libmpi_abi.so.0", Origin::Link("libmpi_abi.so.1")),
    ("lib/pkgconfig/tutti-abi.pc", Origin::PkgConfig("include/mpi_abi", "mpi_abi")),
    ("lib/pkgconfig/mpi_abi.pc", Origin::Link("tutti-abi.pc")),
];

const JAVA_TREE: Tree = &[
    ("bin/mpijavac", Origin::Built("mpijavac")),
    ("lib/mpi.jar", Origin::Built("mpi.jar")),
    ("lib/libtutti_java.so", Origin::Built("libtutti_java.so")),
];

/// Builds what is out of date, and installs it under `prefix`, with the standard ABI's library if `has_standard_abi`.
pub fn install(prefix: &Path, profile: Profile, has_standard_abi: bool) -> Result<()> {
    let (package, extra) =
        if has_standard_abi { (Some("--package=tutti-abi"), STANDARD_ABI_TREE) } else { (None, &[][..]) };
    let mut build = crate::cargo("build");
    build.args(PACKAGES.iter().map(|name| format!("--package=tutti-{name}"))).args(package);
    crate::run(build.args((profile == Profile::Release).then_some("--release")))?;
    let fortran = crate::fortran::build(&crate::target().join(profile.folder()))?;
    let java = if crate::java::build(profile)? { JAVA_TREE } else { &[] };
    if java.is_empty() {
        eprintln!("xtask: leaving out mpi.jar and mpijavac, which need the javac of JDK 17 or later");
    }
    for (name, origin) in MAIN_TREE.iter().chain(extra).chain(fortran.into_iter().flatten()).chain(java) {
        let path = prefix.join(name);
        let placed = place(&path, origin, &crate::target().join(profile.folder()));
        placed.with_context(|| format!("cannot install {}", path.display()))?;
    }
    Ok(())
}

/// Makes the file under another name and renames it, so that running jobs keep the one that they have mapped.
fn place(path: &Path, origin: &Origin, built: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().expect("every file of the tree is in a folder"))?;
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    let made = match *origin {
        Origin::Built(name) => fs::copy(built.join(name), &draft).map(drop),
        Origin::Source(name) => fs::copy(crate::root().join(name), &draft).map(drop),
        Origin::Link(neighbour) => symlink(neighbour, &draft),
        Origin::Header(abi) => fs::write(&draft, tutti_gen::header(abi)),
        Origin::Manual(name) => crate::manual::page(&built.join(name)).and_then(|page| fs::write(&draft, page)),
        Origin::PkgConfig(include, library) => fs::write(&draft, pkg_config(include, library)),
    };
    made.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

fn pkg_config(include: &str, library: &str) -> String {
    format!(
        "prefix=${{pcfiledir}}/../..\n\
         includedir=${{prefix}}/{include}\n\
         libdir=${{prefix}}/lib\n\n\
         Name: Tutti\n\
         Description: An implementation of the Message Passing Interface\n\
         Version: {}\n\
         Cflags: -I${{includedir}}\n\
         Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{library}\n",
        env!("CARGO_PKG_VERSION")
    )
}
