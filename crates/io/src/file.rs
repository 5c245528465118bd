//! An open file: its life, its view, its hints and its size.
//!
//! A collective call takes its arguments as a `Result`, so that one rank's mistake reaches the others.

use std::cell::{Cell, RefCell};
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use tutti_core::{Comm, Info, Result, fail};

use crate::collective::Buffers;
use crate::disk::{self, Disk, Striping, System};
use crate::hints::{Hints, Switch};
use crate::pointer::SharedPointer;
use crate::team::{Team, outline};
use crate::view::View;
use crate::{Direction, Mode, ViewSpec};

pub struct File {
    pub(crate) team: Team,
    pub(crate) disk: Disk,
    pub(crate) mode: Mode,
    pub(crate) hints: Cell<Hints>,
    pub(crate) pointer: Cell<usize>,
    pub(crate) shared: SharedPointer,
    pub(crate) is_atomic: Cell<bool>,
    /// Whether writes have ever been sieved, since when all of them take locks.
    pub(crate) has_sieved: Cell<bool>,
    pub(crate) buffers: RefCell<Option<Rc<Buffers>>>,
    view: RefCell<Rc<View>>,
    /// What this rank deletes on closing. It is absolute, since the program may change its folder.
    doomed: Option<PathBuf>,
}

impl File {
    /// Collective over `comm`.
    pub async fn open(comm: &Comm, arguments: Result<(&Path, Mode, &Info)>) -> Result<Rc<Self>> {
        if comm.is_inter() {
            fail!(Comm, "comm is an intercommunicator, which cannot open a file");
        }
        let team = Team::new(comm.dup(&Info::new()).await?);
        team.comm.stop_checking_messages();
        let mode = arguments.clone().and_then(|(_, mode, _)| mode.checked());
        team.agree_on("amode", mode.map(|mode| mode.bits().into())).await?;
        let (name, mode, info) = arguments?;
        team.comm.set_label(&format!("file {}", name.display()));
        let info = team.first_info(info).await?;

        // One rank creates the file, so that an exclusive open succeeds.
        let wanted = Hints::new(System::Other, 1, Striping::default()).with(&info, 1).striping;
        let first = team.is_first().then(|| Disk::open(name, mode, wanted)).transpose();
        let disk = team.agree(first).await?.map_or_else(|| Disk::open(name, mode - Mode::CREATE, wanted), Ok);
        let start = match &disk {
            Ok(disk) if mode.contains(Mode::APPEND) => disk.size(),
            _ => outline(&disk, |_| 0),
        };
        let start = team.gather(start).await?[0] as usize;
        let disk = disk?;
        let hints = Hints::new(disk.system, team.nodes as u64, Striping::default());
        let is_doomed = team.is_first() && mode.contains(Mode::DELETE_ON_CLOSE);
        let path = disk::without_prefix(name);
        let file = Self {
            shared: SharedPointer::new(&team).await?,
            team,
            disk,
            mode,
            hints: Cell::new(hints),
            pointer: Cell::new(start),
            is_atomic: Cell::new(false),
            has_sieved: Cell::new(false),
            buffers: RefCell::default(),
            view: RefCell::new(Rc::new(View::of_bytes())),
            doomed: is_doomed.then(|| path::absolute(path).unwrap_or_else(|_| path.into())),
        };
        file.take_hints(&info).await?;
        file.team.agree(file.shared.set(&file.team, start).await).await?;
        Ok(Rc::new(file))
    }

    /// Collective. The file is of no more use afterwards, even if this fails.
    pub async fn close(&self) -> Result<()> {
        let work = async {
            let flushed = self.team.agree(self.disk.flush()).await;
            let closed = flushed.and(self.shared.close().await);
            if !self.mode.contains(Mode::DELETE_ON_CLOSE) {
                return closed;
            }
            closed.and(self.team.agree(self.doomed.as_deref().map_or(Ok(()), disk::delete)).await)
        };
        self.collectively(work).await
    }

    pub(crate) async fn collectively<T>(&self, work: impl Future<Output = T>) -> T {
        self.team.in_turn(self.team.next_turn(), work).await
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn comm(&self) -> &Comm {
        &self.team.comm
    }

    pub(crate) fn view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }

    pub fn view_spec(&self) -> ViewSpec {
        self.view().spec.clone()
    }

    /// Where the etype at `offset` of the view lies in the file.
    pub fn byte_offset(&self, offset: i64) -> Result<u64> {
        let view = self.view();
        view.offset_of(view.bytes_in(offset)?)
    }

    /// Collective. If it fails, every rank keeps its view.
    pub async fn set_view(&self, arguments: Result<(ViewSpec, Info)>) -> Result<()> {
        let work = async {
            let is_sequential = self.mode.contains(Mode::SEQUENTIAL);
            let current = if is_sequential { self.view().offset_of(self.settled_position().await?) } else { Ok(0) };
            let made = arguments.and_then(|(spec, info)| Ok((View::new(spec, current?, self.mode)?, info)));
            let has_hints = self.team.gather(outline(&made, |(_, info)| info.iter().len())).await?[0] > 0;
            let (view, info) = made?;
            if has_hints {
                self.take_hints(&self.team.first_info(&info).await?).await?;
            }
            self.view.replace(Rc::new(view));
            self.pointer.set(0);
            self.team.agree(self.shared.set(&self.team, 0).await).await
        };
        self.collectively(work).await
    }

    /// Collective.
    pub async fn set_info(&self, info: Result<Info>) -> Result<()> {
        let work = async {
            let info = self.team.agree(info).await?;
            self.take_hints(&self.team.first_info(&info).await?).await
        };
        self.collectively(work).await
    }

    /// Every rank takes the first one's hints, with what its file system has to say.
    async fn take_hints(&self, info: &Info) -> Result<()> {
        let ranks = self.team.comm.size();
        let mut hints = self.hints.get().with(info, ranks);
        hints.striping = self.disk.striping().unwrap_or(hints.striping);
        let hints = hints.with(&self.team.first_info(&hints.to_info()).await?, ranks);
        self.has_sieved.update(|has_sieved| has_sieved || hints.of(Direction::Write).sieve == Switch::Enable);
        self.hints.set(hints);
        Ok(())
    }

    /// The hints that are in use.
    pub fn info(&self) -> Info {
        let mut info = self.hints.get().to_info();
        info.set("filename", &self.disk.name.to_string_lossy());
        info.set("tutti_file_system", &self.disk.system.to_string());
        info.set("mpi_memory_alloc_kinds", "mpi,system");
        info
    }

    pub fn is_atomic(&self) -> bool {
        self.is_atomic.get()
    }

    /// Collective.
    pub async fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        self.collectively(self.team.agree_on("flag", Ok(is_atomic.into()))).await?;
        self.is_atomic.set(is_atomic);
        Ok(())
    }

    pub fn size(&self) -> Result<u64> {
        self.disk.size()
    }

    /// Collective.
    pub async fn set_size(&self, size: i64) -> Result<()> {
        self.collectively(self.resize(size, Disk::set_size)).await
    }

    /// Collective.
    pub async fn preallocate(&self, size: i64) -> Result<()> {
        self.collectively(self.resize(size, Disk::preallocate)).await
    }

    async fn resize(&self, size: i64, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
        let allowed = self.mode.allow(Direction::Write).and(self.mode.allow_random_access());
        let checked = allowed.and_then(|()| match size {
            ..0 => fail!(Arg, "size is {size}, which is negative"),
            _ => Ok(size as u64),
        });
        let size = self.team.agree_on("size", checked).await?;
        self.team.agree(if self.team.is_first() { change(&self.disk, size) } else { Ok(()) }).await
    }

    /// Collective.
    pub async fn sync(&self) -> Result<()> {
        let store = || if self.mode.contains(Mode::READ_ONLY) { Ok(()) } else { self.disk.sync() };
        self.collectively(async { self.team.agree(store()).await }).await
    }
}
