//! The `TUTTI_*` settings. Each is declared once, here.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Once;
use std::{env, fmt};

use tutti_boot::watch::Remedy;
pub use tutti_engine::SingleCopy;
use tutti_engine::{Clock, Config};

use crate::{MachineSetting, Result, fail};

/// A type that a setting can have.
trait Value {
    /// Whether any text is allowed.
    const IS_TEXT: bool = false;
    /// What a value must be, if it is not one of some words.
    const FORM: &str = "a whole number";

    /// The words that are allowed; none for a number.
    fn words() -> Vec<&'static str> {
        Vec::new()
    }
}

/// How a setting's value is read and written.
trait Spelling: Sized {
    fn read(text: &OsStr) -> Option<Self>;
    fn write(&self) -> OsString;
}

impl<T: Value + fmt::Display + FromStr> Spelling for T {
    fn read(text: &OsStr) -> Option<Self> {
        text.to_str()?.trim().parse().ok()
    }

    fn write(&self) -> OsString {
        self.to_string().into()
    }
}

/// The name of a file or a folder, kept byte for byte. An empty one means none.
#[derive(Clone, Debug)]
pub struct Location(pub Option<PathBuf>);

impl Spelling for Location {
    fn read(text: &OsStr) -> Option<Self> {
        let name = text.as_bytes().trim_ascii();
        Some(Self((!name.is_empty()).then(|| OsStr::from_bytes(name).into())))
    }

    fn write(&self) -> OsString {
        self.0.clone().unwrap_or_default().into()
    }
}

impl Value for Location {
    const IS_TEXT: bool = true;
}

impl Value for usize {}
impl Value for String {
    const IS_TEXT: bool = true;
}

impl Value for MachineSetting {
    const IS_TEXT: bool = true;
    const FORM: &str = "sockets, cores a socket and threads a core, such as 2x32x2, with at most 1024 threads in all";
}

impl Value for Remedy {
    fn words() -> Vec<&'static str> {
        <Self as strum::VariantNames>::VARIANTS.to_vec()
    }
}

impl Value for SingleCopy {
    fn words() -> Vec<&'static str> {
        <Self as strum::VariantNames>::VARIANTS.to_vec()
    }
}

/// Declares an enum whose variants, in snake case, are the values of a setting.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        impl Value for $name {
            fn words() -> Vec<&'static str> {
                <Self as strum::VariantNames>::VARIANTS.to_vec()
            }
        }
    };
}

choice! {
    Switch {
        #[strum(serialize = "0", to_string = "off")]
        Off,
        #[strum(serialize = "1", to_string = "on")]
        On,
    }
}

choice!(Transport { Auto, Shm, Tcp, Ofi });
choice!(WindowPath { Auto, Frames });
choice!(InitialErrhandler { MpiErrorsAreFatal, MpiErrorsAbort, MpiErrorsReturn });

choice!(BarrierBy { Dissemination, Kary });
choice!(BcastBy { Binomial, Kary, Pipeline });
choice!(BlocksBy { Linear, Binomial });
choice!(AllgatherBy { Ring, RecursiveDoubling, Bruck });
choice!(AlltoallBy { Pairwise, Bruck });
choice!(ReduceBy { Binomial, Kary, Pipeline, ScatterGather });
choice!(AllreduceBy { RecursiveDoubling, Halving, Ring });
choice!(ReduceScatterBy { Allreduce, Pairwise, Ring, Halving });
choice!(ScanBy { RecursiveDoubling, Pipeline });

/// The algorithm that the user forces on a collective, if any. All the ranks of a job must have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forced<T>(pub Option<T>);

impl<T> Forced<T> {
    #[inline]
    pub(crate) fn or(self, usual: T) -> T {
        self.0.unwrap_or(usual)
    }

    #[inline(always)]
    pub(crate) fn unless_forced(&self) -> Option<()> {
        self.0.is_none().then_some(())
    }
}

impl<T: Value> Value for Forced<T> {
    fn words() -> Vec<&'static str> {
        [vec!["auto"], T::words()].concat()
    }
}

impl<T: FromStr> FromStr for Forced<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose().map(Self)
    }
}

impl<T: fmt::Display> fmt::Display for Forced<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(algorithm) => algorithm.fmt(f),
            None => f.write_str("auto"),
        }
    }
}

/// The description of one setting.
pub struct Setting {
    pub name: &'static str,
    pub about: &'static str,
    /// The words that are allowed; none for a number.
    pub words: fn() -> Vec<&'static str>,
    pub is_text: bool,
    form: &'static str,
    pub get: fn(&Settings) -> OsString,
    set: fn(&mut Settings, &OsStr) -> Option<()>,
}

impl Setting {
    pub fn set(&self, settings: &mut Settings, text: &OsStr) -> Result<()> {
        if (self.set)(settings, text).is_some() {
            return Ok(());
        }
        match (self.words)().as_slice() {
            [] => fail!(Arg, "{} is {text:?}, but must be {}", self.name, self.form),
            words => fail!(Arg, "{} is {text:?}, but must be one of {}", self.name, words.join(", ")),
        }
    }
}

macro_rules! settings {
    ($($(#[doc = $about:literal])+ $name:literal $field:ident: $type:ty = $default:expr;)+) => {
        #[derive(Clone, Debug)]
        pub struct Settings {
            $($(#[doc = $about])+ pub $field: $type),+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        pub const TABLE: &[Setting] = &[$(Setting {
            name: $name,
            about: concat!($($about),+).trim_ascii(),
            words: <$type>::words,
            is_text: <$type>::IS_TEXT,
            form: <$type>::FORM,
            get: |settings| settings.$field.write(),
            set: |settings, text| Spelling::read(text).map(|value| settings.$field = value),
        }),+];
    };
}

settings! {
    /// The path between all ranks.
    "TUTTI_TRANSPORT" transport: Transport = Transport::Auto;
    /// What `mpiexec` does when the ranks all wait for each other.
    "TUTTI_DEADLOCK" deadlock: Remedy = Remedy::Abort;
    /// Whether to look for what works only by luck, as `mpiexec --check` does.
    "TUTTI_CHECK" check: Switch = Switch::Off;
    /// Whether every `MPI_SUM` of single or double precision is exact until it is rounded once, as with `mpiexec --reproducible`.
    "TUTTI_REPRODUCIBLE" reproducible: Switch = Switch::Off;
    /// Whether buffers may be in a GPU's memory. Off, a program that has loaded CUDA and gives MPI none saves a look at each.
    "TUTTI_CUDA" cuda: Switch = Switch::On;
    /// The error handler that a program starts with, as `mpiexec -initial-errhandler` sets it.
    "TUTTI_INITIAL_ERRHANDLER" initial_errhandler: InitialErrhandler = InitialErrhandler::MpiErrorsAreFatal;
    /// Whether a rank listens for the deaths of others, and fails the operations that need them.
    "TUTTI_FAULT_TOLERANCE" fault_tolerance: Switch = Switch::Off;
    /// Whether a thread of the library's own moves messages while the program computes.
    "TUTTI_PROGRESS_THREAD" progress_thread: Switch = Switch::Off;
    /// A file for a trace of the job's calls and messages, as `mpiexec --trace` writes it.
    "TUTTI_TRACE" trace: Location = Location(None);
    /// Whether to count each call site's time and bytes, and print them at the end, as `mpiexec --profile` does.
    "TUTTI_PROFILE" profile: Switch = Switch::Off;
    /// How many fine-grain ranks each process runs, as `mpiexec -nfg` sets it. With 0, a process is one rank.
    "TUTTI_NFG" fine_ranks: usize = 0;
    /// The bytes of a fine-grain rank's stack. With 0, it is 8 MiB, falling to 256 KiB as the ranks get many.
    "TUTTI_STACK_SIZE" stack_size: usize = 0;
    /// For tests: a machine to act on in place of the real one, such as `2x32x2` for sockets, cores and threads.
    "TUTTI_MACHINE" machine: MachineSetting = MachineSetting::default();
    /// The longest message, in bytes, that is sent without waiting for its receive.
    "TUTTI_EAGER_LIMIT" eager_limit: usize = 64 << 10;
    /// Messages of up to this many bytes are also sent without waiting, if they go over TCP.
    "TUTTI_TCP_EAGER_LIMIT" tcp_eager_limit: usize = 256 << 10;
    /// The network interfaces to use, by name or address, with commas between. By default all are tried.
    "TUTTI_IFACE" iface: String = String::new();
    /// How many seconds another host may be silent before the job ends with an error.
    "TUTTI_NETWORK_TIMEOUT" network_timeout: usize = 60;
    /// For tests: whether memory is registered with libfabric as its most demanding providers want.
    "TUTTI_OFI_STRICT" ofi_strict: Switch = Switch::Off;
    /// How many bytes of messages that no receive has matched a process holds, over all its peers.
    "TUTTI_UNEXPECTED_LIMIT" unexpected_limit: usize = 64 << 20;
    /// Whether to copy straight between processes where the kernel allows it; `auto` does when that is faster.
    "TUTTI_SINGLE_COPY" single_copy: SingleCopy = SingleCopy::Auto;
    /// Whether `TUTTI_SINGLE_COPY=auto` times both paths. If not, it copies straight unless ranks outnumber cores.
    "TUTTI_PATH_TIMING" path_timing: Switch = Switch::On;
    /// Whether those timings count in how much longer a sender takes to rewrite a buffer after a straight copy from it.
    "TUTTI_REWRITE_TIMING" rewrite_timing: Switch = Switch::On;
    /// Whether a receiver that chose against a straight copy makes one after all when its sender pauses.
    "TUTTI_COPY_TAKEOVER" copy_takeover: Switch = Switch::On;
    /// Whether buffers that carry many long messages are moved to huge pages, where the system gives those on request.
    "TUTTI_HUGE_PAGES" huge_pages: Switch = Switch::On;
    /// Whether the collectives of ranks on one host work in shared memory, and not by messages.
    "TUTTI_SHARED_COLLECTIVES" boards: Switch = Switch::On;
    /// How many seconds `MPI_Comm_connect` waits to be accepted.
    "TUTTI_CONNECT_TIMEOUT" connect_timeout: usize = 180;
    /// A folder through which separately launched jobs publish names. If it is empty, the launcher keeps them.
    "TUTTI_NAME_DIR" name_dir: Location = Location(None);
    /// Whether a crash is reported with its stack, which takes those of `SIGSEGV` and its kin that have no handler.
    "TUTTI_CRASH_STACK" crash_stack: Switch = Switch::On;
    /// How many microseconds a blocked call keeps polling before it sleeps.
    "TUTTI_SLEEP_AFTER_US" sleep_after_us: usize = 2000;
    /// How one-sided operations reach the ranks of the same host; `frames` treats them as if on another.
    "TUTTI_WINDOW_PATH" window_path: WindowPath = WindowPath::Auto;
    /// Whether collectives go through the hierarchy of caches, sockets and hosts, and not among all ranks alike.
    "TUTTI_TWO_LEVEL" two_level: Switch = Switch::On;
    // From here on, each forces an algorithm.
    /// The algorithm of `MPI_Barrier`.
    "TUTTI_BARRIER" barrier: Forced<BarrierBy> = Forced(None);
    /// The algorithm of `MPI_Bcast`.
    "TUTTI_BCAST" bcast: Forced<BcastBy> = Forced(None);
    /// The algorithm of `MPI_Gather` and `MPI_Gatherv`.
    "TUTTI_GATHER" gather: Forced<BlocksBy> = Forced(None);
    /// The algorithm of `MPI_Scatter` and `MPI_Scatterv`.
    "TUTTI_SCATTER" scatter: Forced<BlocksBy> = Forced(None);
    /// The algorithm of `MPI_Allgather` and `MPI_Allgatherv`.
    "TUTTI_ALLGATHER" allgather: Forced<AllgatherBy> = Forced(None);
    /// The algorithm of `MPI_Alltoall`.
    "TUTTI_ALLTOALL" alltoall: Forced<AlltoallBy> = Forced(None);
    /// The algorithm of `MPI_Reduce`.
    "TUTTI_REDUCE" reduce: Forced<ReduceBy> = Forced(None);
    /// The algorithm of `MPI_Allreduce`.
    "TUTTI_ALLREDUCE" allreduce: Forced<AllreduceBy> = Forced(None);
    /// The algorithm of `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`.
    "TUTTI_REDUCE_SCATTER" reduce_scatter: Forced<ReduceScatterBy> = Forced(None);
    /// The algorithm of `MPI_Scan` and `MPI_Exscan`.
    "TUTTI_SCAN" scan: Forced<ScanBy> = Forced(None);
}

/// The settings that decide which steps a collective takes, beside those that force an algorithm.
const COMMON: [&str; 7] = [
    "TUTTI_PROFILE",
    "TUTTI_REPRODUCIBLE",
    "TUTTI_TRANSPORT",
    "TUTTI_MACHINE",
    "TUTTI_CHECK",
    "TUTTI_SHARED_COLLECTIVES",
    "TUTTI_TWO_LEVEL",
];

impl Settings {
    pub fn takes_gpu_memory(&self) -> bool {
        self.cuda == Switch::On && tutti_cuda::is_installed()
    }

    /// Those that all the ranks of a job must have alike, as `NAME=value`, if they are not the defaults.
    pub(crate) fn common(&self) -> Vec<String> {
        let (defaults, algorithms) = (Self::default(), TABLE.iter().skip_while(|each| each.name != "TUTTI_BARRIER"));
        let common = TABLE.iter().filter(|each| COMMON.contains(&each.name)).chain(algorithms);
        // Each rank has its own part of a pretend machine.
        let own = Self { machine: MachineSetting { binding: None, ..self.machine }, ..self.clone() };
        let changed = common.filter(|each| (each.get)(&own) != (each.get)(&defaults));
        changed.map(|each| format!("{}={}", each.name, (each.get)(&own).display())).collect()
    }

    /// Those that the message engine goes by.
    pub(crate) fn for_engine(&self, clock: Clock) -> Config {
        Config {
            eager_limit: self.eager_limit,
            unexpected_limit: self.unexpected_limit,
            single_copy: self.single_copy,
            huge_pages: self.huge_pages == Switch::On,
            times_paths: self.path_timing == Switch::On,
            counts_rewrites: self.rewrite_timing == Switch::On,
            takes_over: self.copy_takeover == Switch::On,
            clock,
        }
    }

    /// The defaults, changed by the variables that are set and not empty.
    pub fn from_env() -> Result<Self> {
        static WARNED: Once = Once::new();
        WARNED.call_once(warn_of_mistyped_names);
        let mut settings = Self::default();
        // Scripts written for MPICH set the same things under its names.
        if let Some(seconds) = env::var("MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT").ok().and_then(|text| text.parse().ok()) {
            settings.connect_timeout = seconds;
        }
        if env::var_os("MPIR_CVAR_ENABLE_FT").is_some_and(|text| text == "1") {
            settings.fault_tolerance = Switch::On;
        }
        for setting in TABLE {
            if let Some(text) = env::var_os(setting.name).filter(|text| !text.is_empty()) {
                setting.set(&mut settings, &text)?;
            }
        }
        if tutti_sys::sanitizers::has_memcheck() {
            // It would not see what a neighbour copies into this process.
            settings.single_copy = SingleCopy::Off;
        }
        Ok(settings)
    }
}

/// A name that is like no setting's is left in peace: sites and users have their own, such as `TUTTI_HOME`.
fn warn_of_mistyped_names() {
    const OF_PROGRAMS: [&str; 4] = ["TUTTI_CC", "TUTTI_CXX", "TUTTI_FC", "TUTTI_MPI_REAL"];
    if ["PMI_RANK", "PMIX_RANK"].into_iter().filter_map(env::var_os).any(|rank| rank != "0") {
        return;
    }
    let known = TABLE.iter().map(|setting| setting.name).chain(OF_PROGRAMS).map(|name| &name["TUTTI_".len()..]);
    for (name, _) in env::vars_os() {
        if let Some(typed) = name.to_str().and_then(|name| name.strip_prefix("TUTTI_"))
            && let Some(meant) = likeliest(typed, known.clone()).filter(|&meant| meant != typed)
        {
            let warning = format!("tutti: TUTTI_{typed} is not a setting; did you mean TUTTI_{meant}?\n");
            // A closed standard error must not stop the job.
            let _ = io::stderr().write_all(warning.as_bytes());
        }
    }
}

/// The name that `typed` is a slip away from, or the start of.
pub fn likeliest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.trim_start_matches('-').to_lowercase();
    let typed = plain(typed);
    let rated = names.filter_map(|name| {
        let edits = strsim::damerau_levenshtein(&typed, &plain(name));
        let is_start = typed.len() > 2 && plain(name).starts_with(&typed);
        (is_start || 3 * edits <= typed.len() + 1).then_some((edits, name))
    });
    rated.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}
