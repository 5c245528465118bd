//! Buffers on a GPU, with the stand-in driver of `tests/gpu`.
//!
//! The project's C tests run unchanged under a profiling layer, which gives each buffer the address that it has on the device.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tutti_cuda::driver::{CONSTANTS, FUNCTIONS};
use tutti_tests::{Abi, command, compile_with, run, skip};

const STRICT: [&str; 5] = ["-O1", "-g", "-Wall", "-Wextra", "-Werror"];
const BUFFERS: [&str; 9] =
    ["buf", "sendbuf", "recvbuf", "origin_addr", "result_addr", "compare_addr", "inbuf", "outbuf", "inoutbuf"];
const HOSTS: &str = "-launcher fork -hosts a:3,b:1,c:2";

/// With `MIXED` set, the even ranks' buffers stay on the host. Null and `MPI_IN_PLACE` always do.
const LAYER: &str = r#"#include <mpi.h>
#include <stdlib.h>
#include "driver.h"
static CUdeviceptr bit;
__attribute__((constructor)) static void start(void) {
    const char *rank = getenv("PMI_RANK");
    bit = getenv("MIXED") && rank && atoi(rank) % 2 == 0 ? 0 : ON_DEVICE;
    cuInit(0);
}
static void *moved(const void *address) { return (void *)((CUdeviceptr)address | (address ? bit : 0)); }
"#;

/// It has the stand-in and the layer.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (folder, mut layer) = (xtask::target().join("debug/gpu"), LAYER.to_owned());
    for line in
        tutti_gen::header(Abi::Mpich).lines().filter(|line| line.starts_with("int MPI_") && line.ends_with(");"))
    {
        let (name, parameters) = line["int ".len()..line.len() - 2].split_once('(').unwrap();
        let names = parameters.split(", ").map(|it| it.split('[').next().unwrap().rsplit([' ', '*']).next().unwrap());
        let is_buffer =
            |it: &str| BUFFERS.contains(&it) && !name.starts_with("MPI_T_") || it == "buffer" && name.contains("cast");
        if names.clone().any(is_buffer) {
            let arguments =
                Vec::from_iter(names.map(|it| if is_buffer(it) { format!("moved({it})") } else { it.into() }));
            writeln!(layer, "int {name}({parameters}) {{ return P{name}({}); }}", arguments.join(", ")).unwrap();
        }
    }
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("layer.c"), layer).unwrap();
    let build = |compiler, source: &Path, name: &str, libraries: &[PathBuf]| {
        let mut cc = command(compiler);
        cc.args(STRICT).args(["-shared", "-fPIC", &format!("-Wl,-soname,{name}"), "-I"]).arg(sources());
        run(cc.arg(source).args(libraries).arg("-o").arg(folder.join(name))).succeeded();
    };
    build("cc", &sources().join("stand_in.c"), "libcuda.so.1", &[]);
    build("mpicc", &folder.join("layer.c"), "layer.so", &[folder.join("libcuda.so.1")]);
    folder
});

fn sources() -> PathBuf {
    xtask::root().join("tests/gpu")
}

fn with_driver(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = command(program);
    command.env("LD_LIBRARY_PATH", &*FOLDER).env_remove("CUDA_VISIBLE_DEVICES");
    command
}

fn compile(source: &str) -> PathBuf {
    compile_with(command("mpicc"), "gpu", &xtask::root().join("tests").join(source))
}

fn on_device(source: &str, arguments: &[&str], layouts: &[&str]) {
    let program = compile(source);
    for flags in layouts {
        let mut mpiexec = with_driver("mpiexec");
        mpiexec.args(["-genv", "LD_PRELOAD"]).arg(FOLDER.join("layer.so"));
        let outcome = run(mpiexec.args(flags.split(' ')).arg(&program).args(arguments));
        assert!(outcome.status == 0, "{flags}: {outcome}");
    }
}

/// Makes a test of each C test, on so many ranks of one host with all buffers on the device and with half, and on pretend hosts.
macro_rules! c_tests {
    ($($name:ident: $ranks:literal;)*) => {$(
        #[test]
        fn $name() {
            let (one_host, ranks) = (concat!("-n ", $ranks), $ranks);
            let hosts = if ranks > 3 { HOSTS } else { "-launcher fork -hosts a,b:2" };
            let layouts = [one_host, &format!("{one_host} -genv MIXED 1"), &format!("{one_host} {hosts}")];
            on_device(concat!("c/", stringify!($name), ".c"), &[], &layouts);
        }
    )*};
}

c_tests! {
    point_to_point: 5;
    requests: 2;
    partitioned: 2;
    datatypes: 2;
    threads: 2;
    collectives: 6;
    collective_forms: 5;
    collective_reductions: 5;
    neighbors: 6;
    windows: 4;
    files: 4;
    file_threads: 2;
}

#[test]
fn the_random_program() {
    let layouts = ["-n 5", "-n 4 -genv MIXED 1", HOSTS, "-n 18", "-n 3 --check --reproducible"];
    on_device("random", &["11", "12", "1"], &layouts[..4]);
    on_device("c/collective_reductions.c", &[], &layouts[4..]);
}

#[test]
fn the_layer_does_put_buffers_out_of_reach() {
    let mut mpiexec = with_driver("mpiexec");
    mpiexec.env("TUTTI_CUDA", "off").args(["-n", "1", "-genv", "LD_PRELOAD"]).arg(FOLDER.join("layer.so"));
    let outcome = run(mpiexec.arg(compile("c/credit.c")));
    assert!(outcome.stderr.contains("killed by signal 11"), "{outcome}");
}

#[test]
fn every_allocator_by_the_command_for_real_machines() {
    let outcome = run(&mut with_driver(sources().join("real"))).succeeded();
    assert_eq!(
        [": ok\n", "one way", "Stand-in"].map(|text| outcome.stdout.matches(text).count()),
        [3, 7, 3],
        "{outcome}"
    );
}

#[test]
fn a_failure_is_named_and_no_wrong_byte_travels() {
    let program = compile("gpu/allocators.c");
    for (what, status, expected) in [
        ("pin", 0, "cuMemHostAlloc gave CUDA_ERROR_OUT_OF_MEMORY (2)"),
        ("all", 0, "cuPointerGetAttributes gave CUDA_ERROR_ILLEGAL_ADDRESS (700)"),
        ("write", 0, "cuMemcpyAsync gave CUDA_ERROR_ILLEGAL_ADDRESS (700)"),
        ("read", 1, "cannot read a buffer on the GPU: the CUDA driver's cuMemcpyAsync gave"),
    ] {
        let outcome = run(with_driver("mpiexec").args(["-n", "1"]).arg(&program).arg(what));
        assert!(outcome.status == status && outcome.to_string().contains(expected), "{what}: {outcome}");
    }
}

#[test]
fn the_launcher_deals_out_devices_and_the_doctor_shows_them() {
    let script = "shown() { mpiexec \"$@\" sh -c 'echo $PMI_RANK=$CUDA_VISIBLE_DEVICES' 2>&1 | sort | xargs -0 printf %s | tr '\\n' ' '; echo; }
        shown -n 4 --gpus-per-rank 1
        shown -launcher fork -hosts a,b:2 -genv CUDA_VISIBLE_DEVICES 7,GPU-5a -gpus-per-proc 1
        shown -n 1 --gpus-per-rank 3
        shown -n 1 --gpus-per-rank 4 | grep -o 'to have 4.*shows 3'
        tutti doctor -hosts localhost | grep -o 'GPU 2.*'";
    let expected = "0=0 1=1 2=2 3=0 \n0=7 1=7 2=GPU-5a \n0=0,1,2 \nto have 4 of this host's GPUs, but CUDA shows 3
GPU 2: Stand-in 2 at ffff:02:00.0\n";
    assert_eq!(run(with_driver("bash").args(["-c", script])).stdout, expected);
}

#[test]
fn the_declarations_match_the_real_header() {
    let include =
        env::var_os("CUDA_INCLUDE").map_or_else(|| xtask::target().join("cuda/nvidia/cu13/include"), PathBuf::from);
    if !include.join("cuda.h").exists() {
        return skip("cuda.h");
    }
    let in_c = |rust: &&str| {
        let name = rust.rsplit(' ').next().unwrap();
        format!("{}{name}{}", if rust.contains("const") { "const " } else { "" }, "*".repeat(rust.matches('*').count()))
    };
    let mut source = String::from(
        "_Static_assert(sizeof(CUdeviceptr) == 8 && sizeof(CUresult) == 4 && sizeof(CUdevice) == 4, \"sizes\");\n",
    );
    for (name, value) in CONSTANTS {
        writeln!(source, "_Static_assert({name} == {value}, \"{name}\");").unwrap();
    }
    for (name, types) in FUNCTIONS {
        // A name that is a macro stands for a later version of the function.
        let types = Vec::from_iter(types.iter().map(in_c)).join(", ");
        writeln!(source, "#ifdef {name}\n#error {name}\n#endif\nCUresult (*check_{name})({types}) = {name};").unwrap();
    }
    let file = FOLDER.join("declarations.c");
    fs::write(&file, source).unwrap();
    let mut cc = command("cc");
    cc.args(STRICT).args(["-fsyntax-only", "-include"]).arg(include.join("cuda.h"));
    run(cc.arg(file).arg(sources().join("stand_in.c"))).succeeded();
}
