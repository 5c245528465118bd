//! Builds Tutti and lays out a tree that can be moved.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result};
use tutti_gen::Abi;

use crate::manual;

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

    /// A release links against the older glibc that `GLIBC_SYSROOT` names, if any, so that it loads on older systems.
    fn link_flags(self) -> Vec<String> {
        let Some(root) = env::var("GLIBC_SYSROOT").ok().filter(|_| self == Self::Release) else { return Vec::new() };
        // This machine's libgcc_s asks for this machine's glibc, but it is not the one that will be loaded.
        let lenient = "-Wl,--allow-shlib-undefined".into();
        vec![format!("--sysroot={root}"), format!("-B{root}/usr/lib64"), format!("-L{root}/usr/lib64"), lenient]
    }
}

/// How much to build. Each has all that those before it have.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scope {
    /// What it takes to compile and run a C or C++ program.
    C,
    Fortran,
    /// All but the libraries of the other ABIs.
    OneAbi,
    Whole,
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
    /// A man page from a text in the layout of a program's help.
    ManualText(&'static str),
    /// A `pkg-config` file, for a folder of headers and a library.
    PkgConfig(&'static str, &'static str),
}

pub(crate) type Tree = &'static [(&'static str, Origin)];

/// Cargo's flags for what each scope adds.
const TARGETS: [(Scope, &str); 4] = [
    (Scope::C, "--lib -ptutti-capi -ptutti-launch --bin=mpiexec -ptutti-wrappers --bin=mpicc"),
    (Scope::Fortran, "-ptutti-fortran"),
    (Scope::OneAbi, "-ptutti-fine -ptutti-java -ptutti-redirect --bin=tutti-cli --bin=mpijavac"),
    (Scope::Whole, "-ptutti-abi -ptutti-open-mpi -ptutti-open-mpi-fortran"),
];

const C_TREE: Tree = &[
    ("bin/mpiexec", Origin::Built("mpiexec")),
    ("bin/mpirun", Origin::Link("mpiexec")),
    // Meson tries this name too, and would prefer another library's wrapper for its higher version.
    ("bin/mpiCC", Origin::Link("mpicxx")),
    // Copies, since a wrapper goes by the name of its file, whatever link a user calls it through.
    ("bin/mpicc", Origin::Built("mpicc")),
    ("bin/mpicxx", Origin::Built("mpicc")),
    ("bin/mpic++", Origin::Link("mpicxx")),
    ("include/mpi.h", Origin::Header(Abi::Mpich)),
    ("include/fgmpi.h", Origin::Source("crates/capi/include/fgmpi.h")),
    ("lib/libmpi.so.12", Origin::Built("libmpi.so")),
    ("lib/libmpi.so", Origin::Link("libmpi.so.12")),
];

const MAIN_TREE: Tree = &[
    ("bin/tutti", Origin::Built("tutti-cli")),
    ("lib/libtutti_fine.so", Origin::Built("libtutti_fine.so")),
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
    ("share/man/man1/tutti.1", Origin::Manual("tutti-cli")),
    ("share/man/man1/mpicc.1", Origin::ManualText(include_str!("../../crates/wrappers/src/help.txt"))),
    ("share/man/man1/mpicxx.1", Origin::Link("mpicc.1")),
    ("share/man/man1/mpifort.1", Origin::Link("mpicc.1")),
];

const OTHER_ABIS_TREE: Tree = &[
    ("lib/open_mpi/libmpi.so.40", Origin::Built("libopen_mpi.so")),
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

/// Builds what is out of date, and installs it under `prefix`.
pub fn install(prefix: &Path, profile: Profile, scope: Scope) -> Result<()> {
    let (built, mut build) = (crate::target().join(profile.folder()), crate::cargo("build"));
    build.args(TARGETS.iter().filter(|row| row.0 <= scope).flat_map(|row| row.1.split(' ')));
    let link_flags = profile.link_flags();
    if !link_flags.is_empty() {
        let flags = Vec::from_iter(link_flags.iter().map(|flag| format!("-Clink-arg={flag}")));
        build.arg(format!("--config=build.rustflags={flags:?}"));
    }
    crate::run(build.args((profile == Profile::Release).then_some("--release")))?;
    let mut trees = vec![C_TREE];
    if scope >= Scope::Fortran {
        trees.extend(crate::fortran::build(&built, &link_flags, scope == Scope::Whole)?);
    }
    if scope >= Scope::OneAbi {
        trees.push(MAIN_TREE);
        match crate::java::build(profile)? {
            true => trees.push(JAVA_TREE),
            false => eprintln!("xtask: leaving out mpi.jar and mpijavac, which need the javac of JDK 17 or later"),
        }
    }
    trees.extend((scope == Scope::Whole).then_some(OTHER_ABIS_TREE));
    for (name, origin) in trees.into_iter().flatten() {
        let path = prefix.join(name);
        place(&path, origin, &built).with_context(|| format!("cannot install {}", path.display()))?;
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
        Origin::Manual(name) => {
            manual::help_of(&built.join(name)).and_then(|help| fs::write(&draft, manual::page(&help)))
        }
        Origin::ManualText(help) => fs::write(&draft, manual::page(help)),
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
