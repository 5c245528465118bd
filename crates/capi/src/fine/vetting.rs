//! Refusing the programs whose ranks would share state that they take for their own.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::time::Duration;
use std::{mem, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tutti_sys::image::{Image, address_of};

const CANNOT: &str = "this program cannot run as fine-grain ranks";
/// The compiler's start-up code gives every library this many bytes of variables.
const BOILERPLATE_BYTES: usize = 32;
/// How `pthread_create`, C's threads and C++'s are imported.
const THREAD_STARTERS: [&[u8]; 3] = [b"pthread_create", b"thrd_create", b"_ZNSt6thread15_M_start_thread"];
/// The kernel lists a thread for a moment after it has been joined. This is the patience for that, in milliseconds.
const LINGERING: usize = 500;

/// For a program whose ranks are to have their own variables.
pub fn check_program(program: &Image) -> Result<(), String> {
    if program.contains(address_of(c"malloc").addr()) && !program.imports().any(|name| name == b"malloc") {
        return Err(format!(
            "{CANNOT}: it has its own malloc, whose state all must share; link that as a shared library"
        ));
    }
    // A library that calls MPI keeps things such as its rank in its variables, and those are not copied.
    for library in Image::all().iter().skip(1) {
        let is_of_mpi = |name: &[u8]| {
            let name = name.to_ascii_lowercase();
            name.starts_with(b"mpi_") || name.starts_with(b"pmpi_")
        };
        let bytes = || library.variables().iter().map(Range::len).sum::<usize>();
        if !library.is_of_tutti() && library.imports().any(is_of_mpi) && bytes() > BOILERPLATE_BYTES {
            return Err(format!(
                "{CANNOT}: {} calls MPI and has variables, which all the ranks of a \
                 process would share; link that library statically, or leave out -nfg",
                library.path.display()
            ));
        }
    }
    Ok(())
}

/// Each rank may open its own. A refusal shows when one cannot.
pub fn allow_more_files() {
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
}

pub fn starts_threads(image: &Image) -> bool {
    image.imports().any(|name| THREAD_STARTERS.iter().any(|starter| name.starts_with(starter)))
}

/// A thread that runs on when its rank's turn ends would use the next rank's variables.
pub struct Threads {
    /// How many the process has of its own, if the program can start more.
    usual: Option<usize>,
    /// OpenMP's are idle outside its regions.
    in_parallel: Option<extern "C" fn() -> c_int>,
}

impl Threads {
    pub fn of(program: &Image, is_private: bool) -> Self {
        let usual = (is_private && starts_threads(program)).then(tutti_sys::thread::count).flatten();
        // SAFETY: OpenMP fixes the signature, and null is `None`.
        let in_parallel =
            unsafe { mem::transmute::<*mut c_void, Option<extern "C" fn() -> c_int>>(address_of(c"omp_in_parallel")) };
        Self { usual, in_parallel }
    }

    fn is_in_parallel(&self) -> bool {
        self.in_parallel.is_some_and(|in_parallel| in_parallel() != 0)
    }

    fn has_more(&self) -> bool {
        self.usual.is_some_and(|usual| tutti_sys::thread::count().is_some_and(|count| count > usual))
    }

    pub fn are_running(&self) -> bool {
        self.is_in_parallel() || self.has_more()
    }

    /// For the end of a turn.
    #[inline]
    pub fn check(&self) -> Result<(), &'static str> {
        let lingers = |_| self.has_more().then(|| thread::sleep(Duration::from_millis(1))).is_some();
        if self.is_in_parallel() {
            Err("a fine-grain rank cannot wait inside an OpenMP region: set OMP_NUM_THREADS=1, or leave out -nfg")
        } else if (0..LINGERING).all(lingers) {
            Err("a fine-grain rank cannot wait while its threads run: join them first, or leave out -nfg")
        } else {
            Ok(())
        }
    }
}
