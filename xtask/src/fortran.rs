//! Makes the Fortran and C++ libraries and the Fortran modules, from what Cargo has built.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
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

const EXPORTS: &str = "{ global: mpi*; pmpi*; MPI*; PMPI*; __mpi_*; local: *; };\n";

/// Brings the files under `built` up to date, and returns the parts of the tree that can be installed.
pub fn build(built: &Path) -> Result<Vec<Tree>> {
    let folder = built.join("fortran");
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    link(built, &folder)?;

    let Ok(version) = Command::new("gfortran").arg("-dumpfullversion").output() else {
        eprintln!("xtask: gfortran is missing, so mpifort, mpif.h and the Fortran modules are left out");
        return Ok(vec![LIBRARIES]);
    };
    let version = String::from_utf8(version.stdout)?;
    make_interfaces(&folder, &version, DefaultReal::FourBytes)?;
    make_interfaces(&folder.join("real8"), &version, DefaultReal::EightBytes)?;
    Ok(vec![LIBRARIES, FOR_COMPILING])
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
fn link(built: &Path, folder: &Path) -> Result<()> {
    let (archive, stamp) = (built.join("libmpifort.a"), folder.join("linked"));
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if modified(&stamp) > modified(&archive) {
        return Ok(());
    }
    fs::write(folder.join("aliases.ld"), tutti_gen::fortran::link_script())?;
    fs::write(folder.join("exports.map"), EXPORTS)?;
    let shared = |name: &str, inputs: &[&str]| {
        let mut cc = Command::new("cc");
        cc.current_dir(folder).args(["-shared", "-o", name, &format!("-Wl,-soname,{name},-rpath,$ORIGIN,-z,defs")]);
        run(cc.arg("-Wl,--no-as-needed").args(inputs).arg("-Wl,--as-needed"))
    };
    fs::copy(crate::root().join("bindings/fortran/src/commons.s"), folder.join("commons.s"))?;
    shared("libtutti_commons.so", &["-nostdlib", "commons.s"])?;
    let options = "-Wl,--version-script=exports.map,--gc-sections,--strip-debug,-z,nodelete";
    let archive = "-Wl,--whole-archive,../libmpifort.a,--no-whole-archive";
    shared("libmpifort.so.12", &[options, "aliases.ld", archive, "../libmpi.so", "./libtutti_commons.so"])?;
    // C++ programs call the C interface, and only ask for this at load.
    shared("libmpicxx.so.12", &["../libmpi.so"])?;
    Ok(fs::write(stamp, "")?)
}
