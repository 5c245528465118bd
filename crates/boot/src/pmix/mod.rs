//! The client side of PMIx, for Open MPI's `mpiexec` and `srun --mpi=pmix`. Its wire format is private to
//! `libpmix`, so we load that.

mod abi;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{env, iter, ptr};

pub use self::abi::Abort;
use self::abi::{Answer, Api, App, GLOBAL, Info, KEY_BYTES, Process, Published, Status, Value, WHOLE_JOB};
use crate::spawn::Command;
use crate::{Error, NodeMap, Result};

/// PMIx has no preput, so a spawned job finds those values in variables whose names start with this.
const PREPUT_PREFIX: &str = "PMIX_TUTTI_PREPUT_";
/// How long the server may take to fetch a value from its owner's host.
const GET_SECONDS: u16 = 600;
const NOT_FOUND: Status = -46;
const DUPLICATE_KEY: Status = -53;

/// A connection to a PMIx server.
#[derive(Debug)]
pub struct Pmix {
    api: Api,
    me: Process,
}

impl Pmix {
    pub fn connect() -> Result<Self> {
        let api = Api::load().map_err(Error::NoPmix)?;
        crate::abort::set_pmix(api.abort);
        let mut pmix = Self { api, me: Process { job: [0; 256], rank: 0 } };
        // SAFETY: there is room for the answer, and no info.
        let status = unsafe { (pmix.api.init)(&mut pmix.me, ptr::null(), 0) };
        pmix.check("PMIx_Init", status).map(|()| pmix)
    }

    pub fn rank(&self) -> u32 {
        self.me.rank
    }

    pub fn size(&self) -> Result<u32> {
        self.required(WHOLE_JOB, c"pmix.job.size")
    }

    pub fn appnum(&self) -> Option<u32> {
        self.required(self.me.rank, c"pmix.appnum").ok()
    }

    pub fn universe_size(&self) -> Option<u32> {
        self.required(WHOLE_JOB, c"pmix.univ.size").ok()
    }

    pub fn is_spawned(&self) -> bool {
        [self.me.rank, WHOLE_JOB].iter().any(|&rank| self.fetch(rank, c"pmix.parent", c"pmix.optional").is_some())
    }

    /// Goes by host names, since Slurm tells the node's number only for some ranks.
    pub fn nodes(&self) -> Result<NodeMap> {
        let names = (0..self.size()?).map(|rank| self.fetch(rank, c"pmix.hname", c"pmix.immediate").and_then(bytes));
        let names = names.collect::<Option<Vec<_>>>().ok_or_else(|| Error::MissingKey("pmix.hname".into()))?;
        Ok(NodeMap::from_labels(names))
    }

    pub fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        let key = own_key(key)?;
        // SAFETY: the library copies both.
        self.check("PMIx_Put", unsafe { (self.api.put)(GLOBAL, key.as_ptr(), &Value::bytes(value)) })
    }

    pub fn fence(&self) -> Result<()> {
        // SAFETY: it takes nothing.
        self.check("PMIx_Commit", unsafe { (self.api.commit)() })?;
        let collect = Info::new(c"pmix.collect", Value::yes());
        // SAFETY: no processes mean the whole job, and there is one info.
        self.check("PMIx_Fence", unsafe { (self.api.fence)(ptr::null(), 0, &collect, 1) })
    }

    pub fn get(&self, owner: u32, key: &str) -> Result<Option<Vec<u8>>> {
        if let Some(digits) = env::var_os(preput_variable(key)).filter(|_| self.is_spawned()) {
            return Ok(hex::decode(digits.as_bytes()).ok());
        }
        // Some servers have kept nothing of what the fence collected, and must be allowed to ask.
        Ok(self.fetch_by(owner, &own_key(key)?, &Info::new(c"pmix.timeout", Value::int(GET_SECONDS))).and_then(bytes))
    }

    pub fn spawn(&self, commands: &[Command], preput: &[(&str, &[u8])]) -> Result<()> {
        let variables = preput.iter().map(|(key, value)| format!("{}={}", preput_variable(key), hex::encode(value)));
        let environment = Strings::new(variables)?;
        let prepared = commands.iter().map(Prepared::new).collect::<Result<Vec<_>>>()?;
        let hosts =
            prepared.iter().map(|app| app.host.as_deref().map(|host| Info::new(c"pmix.host", Value::text(host))));
        let hosts = Vec::from_iter(hosts);
        let apps = Vec::from_iter(iter::zip(&prepared, &hosts).map(|(app, host)| App {
            program: app.words.pointers[0],
            arguments: app.words.pointers.as_ptr(),
            environment: environment.pointers.as_ptr(),
            folder: app.folder.as_deref().map_or(ptr::null(), CStr::as_ptr),
            count: app.count,
            info: host.as_ref().map_or(ptr::null(), ptr::from_ref),
            info_count: host.iter().len(),
        }));
        // SAFETY: all that the apps point to outlives the call, and there is room for the new job's name.
        let status = unsafe { (self.api.spawn)(ptr::null(), 0, apps.as_ptr(), apps.len(), &mut [0; 256]) };
        self.check("PMIx_Spawn", status).map_err(|error| Error::Spawn(error.to_string()))
    }

    pub fn publish(&self, service: &str, port: &str) -> Result<bool> {
        let info = Info::new(&own_key(service)?, Value::bytes(port.as_bytes()));
        // SAFETY: there is one info.
        let status = unsafe { (self.api.publish)(&info, 1) };
        self.check_unless(DUPLICATE_KEY, "PMIx_Publish", status)
    }

    pub fn unpublish(&self, service: &str) -> Result<bool> {
        let key = own_key(service)?;
        // SAFETY: the list ends in null.
        let status = unsafe { (self.api.unpublish)([key.as_ptr(), ptr::null()].as_ptr(), ptr::null(), 0) };
        self.check_unless(NOT_FOUND, "PMIx_Unpublish", status)
    }

    pub fn lookup(&self, service: &str) -> Result<Option<String>> {
        let mut entry = Published { owner: self.me, key: abi::padded(&own_key(service)?), value: Value::default() };
        // SAFETY: there is one entry, and no info.
        let status = unsafe { (self.api.lookup)(&mut entry, 1, ptr::null(), 0) };
        if !self.check_unless(NOT_FOUND, "PMIx_Lookup", status)? {
            return Ok(None);
        }
        // SAFETY: the library has filled it in.
        Ok(bytes(unsafe { entry.value.into_answer() }).and_then(|port| String::from_utf8(port).ok()))
    }

    pub fn finalize(&self) -> Result<()> {
        // SAFETY: there is no info.
        self.check("PMIx_Finalize", unsafe { (self.api.finalize)(ptr::null(), 0) })
    }

    fn required(&self, rank: u32, key: &CStr) -> Result<u32> {
        match self.fetch(rank, key, c"pmix.immediate") {
            Some(Answer::Number(number)) => Ok(number),
            _ => Err(Error::MissingKey(key.to_string_lossy().into_owned())),
        }
    }

    /// `reach` is the flag that says how far to ask. With none, the library waits for a missing key to appear.
    fn fetch(&self, rank: u32, key: &CStr, reach: &CStr) -> Option<Answer> {
        self.fetch_by(rank, key, &Info::new(reach, Value::yes()))
    }

    fn fetch_by(&self, rank: u32, key: &CStr, reach: &Info) -> Option<Answer> {
        let (owner, mut value) = (Process { rank, ..self.me }, ptr::null_mut());
        // SAFETY: there is one info. On success the value is the library's work, from `malloc`, and ours to free.
        unsafe {
            ((self.api.get)(&owner, key.as_ptr(), reach, 1, &mut value) == 0 && !value.is_null()).then(|| {
                let answer = value.read().into_answer();
                libc::free(value.cast());
                answer
            })
        }
    }

    fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any number.
        let reason = unsafe { CStr::from_ptr((self.api.error_string)(status)) };
        Err(Error::Pmix { call, reason: reason.to_string_lossy().into_owned() })
    }

    /// Whether a call succeeded, where `refusal` is an answer and no error.
    fn check_unless(&self, refusal: Status, call: &'static str, status: Status) -> Result<bool> {
        if status == refusal { Ok(false) } else { self.check(call, status).map(|()| true) }
    }
}

/// A list of C strings that ends in null.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(words: impl Iterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        let owned = words.map(c_string).collect::<Result<Vec<_>>>()?;
        Ok(Self { pointers: owned.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect(), _owned: owned })
    }
}

/// A command in C's terms.
struct Prepared {
    words: Strings,
    count: i32,
    folder: Option<CString>,
    host: Option<CString>,
}

impl Prepared {
    fn new(command: &Command) -> Result<Self> {
        // PMIx has no search path of its own.
        let folders = command.search_path.iter().flat_map(env::split_paths);
        let found = folders.map(|folder| folder.join(&command.program)).find(|file| file.is_file());
        let program = found.map_or_else(|| command.program.clone(), Into::into);
        Ok(Self {
            words: Strings::new(iter::once(&program).chain(&command.arguments))?,
            count: command.count.try_into().map_err(|_| Error::Spawn("that is too many processes".into()))?,
            folder: command.folder.as_ref().map(c_string).transpose()?,
            host: command.host.as_ref().map(c_string).transpose()?,
        })
    }
}

fn c_string(word: impl AsRef<OsStr>) -> Result<CString> {
    CString::new(word.as_ref().as_bytes()).map_err(|error| Error::Spawn(error.to_string()))
}

/// Keeps a key clear of those that PMIx reserves.
fn own_key(key: &str) -> Result<CString> {
    let own = CString::new(format!("tutti.{key}")).ok().filter(|own| own.count_bytes() < KEY_BYTES);
    own.ok_or_else(|| Error::InvalidKey(key.to_owned()))
}

fn preput_variable(key: &str) -> String {
    format!("{PREPUT_PREFIX}{}", hex::encode(key))
}

fn bytes(answer: Answer) -> Option<Vec<u8>> {
    if let Answer::Bytes(bytes) = answer { Some(bytes) } else { None }
}
