//! Makes the Fortran and C++ libraries and the Fortran modules, from what Cargo has built.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tutti_gen::Abi;
use tutti_gen::fortran::DefaultReal;

use crate::install::{Origin, Tree};
use crate::run;

/// What needs no Fortran compiler. Programs built against MPICH ask for these libraries.
const LIBRARIES: Tree = &[
    ("lib/libtutti_commons.so", Origin::Built("fortran/libtutti_commons.so")),
    ("lib/libmpifort.so.12", Origin::Built("fortran/libmpifort.so.12")),
    ("lib/libmpifort.so", Origin::Link("libmpifort.so.12")),
    ("lib/libmpichfort.so.12", Origin::Link("libmpifort.so.12")),
    ("lib/libmpicxx.so.12", Origin::Built("fortran/libmpicxx.so.12")),
    ("lib/libmpichcxx.so.12", Origin::Link("libmpicxx.so.12")),
];

/// Those built against Open MPI ask for these. The first has all the code, and the last three only ask for it.
const OPEN_MPI_LIBRARIES: Tree = &[
    ("lib/open_mpi/libmpi_mpifh.so.40", Origin::Built("open_mpi/libmpi_mpifh.so.40")),
    ("lib/open_mpi/libtutti_open_mpi_commons.so", Origin::Built("open_mpi/libtutti_open_mpi_commons.so")),
    ("lib/open_mpi/libmpi_usempi_ignore_tkr.so.40", Origin::Built("open_mpi/libmpi_usempi_ignore_tkr.so.40")),
    ("lib/open_mpi/libmpi_usempif08.so.40", Origin::Built("open_mpi/libmpi_usempif08.so.40")),
    ("lib/open_mpi/libmpi_cxx.so.40", Origin::Built("open_mpi/libmpi_cxx.so.40")),
];

const FOR_COMPILING: Tree = &[
    ("bin/mpifort", Origin::Built("mpicc")),
    ("bin/mpif90", Origin::Link("mpifort")),
    ("bin/mpif77", Origin::Link("mpifort")),
    ("include/mpif.h", Origin::Built("fortran/mpif.h")),
    ("include/mpi.mod", Origin::Built("fortran/mpi.mod")),
    ("include/mpi_f08.mod", Origin::Built("fortran/mpi_f08.mod")),
    ("include/mpi_f08_types.mod", Origin::Built("fortran/mpi_f08_types.mod")),
    ("include/mpi_real8/mpif.h", Origin::Built("fortran/real8/mpif.h")),
    ("include/mpi_real8/mpi.mod", Origin::Built("fortran/real8/mpi.mod")),
    ("include/mpi_real8/mpi_f08.mod", Origin::Built("fortran/real8/mpi_f08.mod")),
    ("lib/pkgconfig/tutti-fort.pc", Origin::PkgConfig("include", "mpifort -lmpi")),
    ("lib/pkgconfig/mpi-fort.pc", Origin::Link("tutti-fort.pc")),
];

const EXPORTS: &str = "{ global: mpi*; pmpi*; MPI*; PMPI*; __mpi_*; ompi_*; local: *; };\n";

/// Brings the files under `built` up to date, and returns the parts of the tree that can be installed.
pub fn build(built: &Path, link_flags: &[String], has_open_mpi: bool) -> Result<Vec<Tree>> {
    let folder = built.join("fortran");
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let mut trees = vec![LIBRARIES];
    link(Abi::Mpich, &folder, link_flags)?;
    if has_open_mpi {
        link(Abi::OpenMpi, &built.join("open_mpi"), link_flags)?;
        trees.push(OPEN_MPI_LIBRARIES);
    }

    let Ok(version) = Command::new("gfortran").arg("-dumpfullversion").output() else {
        eprintln!("xtask: gfortran is missing, so mpifort, mpif.h and the Fortran modules are left out");
        return Ok(trees);
    };
    let version = String::from_utf8(version.stdout)?;
    make_interfaces(&folder, &version, DefaultReal::FourBytes)?;
    make_interfaces(&folder.join("real8"), &version, DefaultReal::EightBytes)?;
    trees.push(FOR_COMPILING);
    Ok(trees)
}

fn make_interfaces(folder: &Path, version: &str, real: DefaultReal) -> Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("mpif.h"), tutti_gen::fortran::include_file(real))?;
    // The format of a module changes with the compiler.
    let source = format!("! For gfortran {version}{}", tutti_gen::fortran::modules(real));
    let (draft, compiled) = (folder.join("draft.f90"), folder.join("modules.f90"));
    if !fs::read_to_string(&compiled).is_ok_and(|text| text == source) {
        fs::write(&draft, source)?;
        run(Command::new("gfortran").args(["-fsyntax-only", "-Wall", "-Wextra"]).arg(&draft).current_dir(folder))?;
        fs::rename(draft, compiled)?;
    }
    Ok(())
}

/// Rust cannot give a function a second name, so the C compiler links the archive, with a script of aliases.
fn link(abi: Abi, folder: &Path, flags: &[String]) -> Result<()> {
    let (archive, c_library, name, commons, cxx) = match abi {
        Abi::OpenMpi => (
            "../libmpi_mpifh.a",
            "../libopen_mpi.so",
            "libmpi_mpifh.so.40",
            "libtutti_open_mpi_commons.so",
            "libmpi_cxx.so.40",
        ),
        _ => ("../libmpifort.a", "../libmpi.so", "libmpifort.so.12", "libtutti_commons.so", "libmpicxx.so.12"),
    };
    fs::create_dir_all(folder)?;
    let (stamp, modified) =
        (folder.join("linked"), |path: &Path| path.metadata().and_then(|file| file.modified()).ok());
    if modified(&stamp) > modified(&folder.join(archive)) {
        return Ok(());
    }
    fs::write(folder.join("aliases.ld"), tutti_gen::fortran::link_script(abi))?;
    fs::write(folder.join("exports.map"), EXPORTS)?;
    let shared = |name: &str, inputs: &[&str]| {
        let mut cc = Command::new("cc");
        cc.current_dir(folder).args(flags).args([
            "-shared",
            "-o",
            name,
            &format!("-Wl,-soname,{name},-rpath,$ORIGIN,-z,defs"),
        ]);
        run(cc.arg("-Wl,--no-as-needed").args(inputs).args(["-Wl,--as-needed", "-ldl", "-lpthread"]))
    };
    fs::copy(crate::root().join("bindings/fortran/src/commons.s"), folder.join("commons.s"))?;
    shared(commons, &["-nostdlib", &format!("-Wa,--defsym,{}=1", abi.name().to_uppercase()), "commons.s"])?;
    let options = "-Wl,--version-script=exports.map,--gc-sections,--strip-debug,-z,nodelete";
    let archive = format!("-Wl,--whole-archive,{archive},--no-whole-archive");
    shared(name, &[options, "aliases.ld", &archive, c_library, commons])?;
    // C++ programs call the C interface, and only ask for this at load.
    shared(cxx, &[c_library])?;
    if abi == Abi::OpenMpi {
        shared("libmpi_usempi_ignore_tkr.so.40", &[name])?;
        shared("libmpi_usempif08.so.40", &[name])?;
    }
    Ok(fs::write(stamp, "")?)
}
