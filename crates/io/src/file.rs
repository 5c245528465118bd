//! An open file: its life, its view, its hints and its size.
//!
//! A collective call takes its arguments as a `Result`, so that one rank's mistake reaches the others.

use std::cell::{Cell, RefCell};
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use tutti_core::{Class, Comm, Error, Info, Result, fail};

use crate::collective::Buffers;
use crate::disk::{self, Disk, Striping, System};
use crate::hints::{Hints, Switch};
use crate::independent::Mover;
use crate::pointer::SharedPointer;
use crate::team::{Team, outline};
use crate::view::View;
use crate::{Direction, Mode, ViewSpec};

pub struct File {
    pub(crate) team: Team,
    /// Closing takes it, so that the descriptor too is closed outside the gate.
    disk: RefCell<Option<Rc<Disk>>>,
    /// As the user gave it.
    name: PathBuf,
    system: System,
    pub(crate) mode: Mode,
    pub(crate) hints: Cell<Hints>,
    pub(crate) pointer: Cell<usize>,
    pub(crate) shared: SharedPointer,
    pub(crate) is_atomic: Cell<bool>,
    has_sieved: Cell<bool>,
    pub(crate) buffers: RefCell<Option<Rc<Buffers>>>,
    view: RefCell<Rc<View>>,
    /// What this rank deletes on closing. It is absolute, since the program may change its folder.
    to_delete: Option<PathBuf>,
}

impl File {
    /// Collective over `comm`.
    pub async fn open(comm: &Comm, arguments: Result<(&Path, Mode, &Info)>) -> Result<Rc<Self>> {
        if comm.is_inter() {
            fail!(Comm, "comm is an intercommunicator, which cannot open a file");
        }
        let team = Team::new(comm).await?;
        let mode = arguments.clone().and_then(|(_, mode, _)| mode.checked());
        team.agree_on("amode", mode.map(|mode| mode.bits().into())).await?;
        let (name, mode, info) = arguments?;
        team.comm.set_label(&format!("file {}", name.display()));
        let info = team.first_info(info).await?;

        let shared = SharedPointer::new(&team).await?;
        let deletes = team.is_first() && mode.contains(Mode::DELETE_ON_CLOSE);
        let path = disk::without_prefix(name);
        let mut file = Self {
            shared,
            team,
            disk: RefCell::default(),
            name: name.into(),
            system: System::Other,
            mode,
            hints: Cell::new(Hints::new(System::Other, 1)),
            pointer: Cell::new(0),
            is_atomic: Cell::new(false),
            has_sieved: Cell::new(false),
            buffers: RefCell::default(),
            view: RefCell::new(Rc::new(View::of_bytes())),
            to_delete: deletes.then(|| path::absolute(path).unwrap_or_else(|_| path.into())),
        };
        if let Err(error) = file.open_disk(&info).await {
            // The first error is the one to report.
            let _ = file.collectively(file.release()).await;
            return Err(error);
        }
        Ok(Rc::new(file))
    }

    async fn open_disk(&mut self, info: &Info) -> Result<()> {
        let (team, name, mode) = (&self.team, &self.name, self.mode);
        let mut wanted = self.hints.get().with(info, 1).striping;
        if info.get("striping_factor").map(str::trim) == Some("-1") {
            wanted.factor = Striping::ALL_SERVERS;
        }
        let keep = |opened: Result<Disk>| opened.map(|disk| self.disk.replace(Some(Rc::new(disk)))).map(drop);
        // One rank creates the file, so that an exclusive open succeeds.
        let mut start = Ok(0);
        if team.is_first() {
            start = keep(team.comm.outside(|| Disk::open(name, mode, wanted)))
                .and_then(|()| if mode.contains(Mode::APPEND) { self.size() } else { Ok(0) });
        }
        let start = team.first(start).await? as usize;
        let opened =
            if team.is_first() { Ok(()) } else { keep(team.comm.outside(|| Disk::open_after_first(name, mode))) };
        team.agree(opened).await?;
        self.system = self.disk()?.system;
        self.hints.set(Hints::new(self.system, team.node_count as u64));
        self.pointer.set(start);
        self.take_hints(info).await?;
        team.agree(self.shared.set(team, start).await).await
    }

    /// Collective. The file is of no more use afterwards, even if this fails.
    pub async fn close(&self) -> Result<()> {
        let work = async {
            let closed = self.release().await;
            if !self.mode.contains(Mode::DELETE_ON_CLOSE) {
                return closed;
            }
            let deleted = match self.to_delete.clone() {
                Some(path) => self.team.outside(move || disk::remove(&path)).await,
                None => Ok(()),
            };
            closed.and(self.team.agree(deleted).await)
        };
        self.collectively(work).await
    }

    /// Closes the descriptors of all ranks. After it, none asks for the shared pointer.
    async fn release(&self) -> Result<()> {
        // If another thread is wrongly still in a call on this file, the descriptor lasts until that ends.
        let closed = match self.disk.take().and_then(Rc::into_inner) {
            Some(disk) => self.team.outside(|| disk.close()).await,
            None => Ok(()),
        };
        self.team.agree(closed).await
    }

    /// For what it knows of the file. Its system calls are for [`Self::on_disk`] and [`Self::on_disk_in_turn`].
    pub(crate) fn disk(&self) -> Result<Rc<Disk>> {
        self.disk.borrow().clone().ok_or_else(|| Error::new(Class::File, "fh has been closed"))
    }

    fn mover<'a>(&self, disk: &'a Disk) -> Mover<'a> {
        let (hints, is_atomic, has_sieved) = (self.hints.get(), self.is_atomic.get(), self.has_sieved.get());
        Mover { disk, hints, is_atomic, has_sieved, rank: self.comm().rank(), ranks: self.comm().size() }
    }

    /// Runs the `work` of a blocking call outside the gate.
    pub(crate) fn on_disk<T>(&self, work: impl FnOnce(&Mover) -> Result<T> + Send) -> Result<T> {
        let disk = self.disk()?;
        let mover = self.mover(&disk);
        self.comm().outside(|| work(&mover))
    }

    /// The same for a collective call that may be nonblocking.
    pub(crate) async fn on_disk_in_turn<T: Send>(&self, work: impl FnOnce(&Mover) -> Result<T> + Send) -> Result<T> {
        let disk = self.disk()?;
        let mover = self.mover(&disk);
        self.team.outside(|| work(&mover)).await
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
            let has_hints = self.team.first(outline(&made, |(_, info)| info.iter().len() as u64)).await? > 0;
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
        if self.team.is_first() && matches!(self.system, System::Lustre | System::Other) {
            hints.striping =
                self.on_disk(|mover| Ok(mover.disk.striping(hints.striping))).ok().flatten().unwrap_or(hints.striping);
        }
        let hints = Hints::from_info(&self.team.first_info(&hints.to_info()).await?, ranks);
        self.has_sieved.update(|has_sieved| has_sieved || hints.of(Direction::Write).sieve == Switch::Enable);
        self.hints.set(hints);
        Ok(())
    }

    /// The hints that are in use.
    pub fn info(&self) -> Info {
        let mut info = self.hints.get().to_info();
        info.set("filename", self.name.as_os_str().as_encoded_bytes());
        info.set("tutti_file_system", &self.system.to_string());
        info.set(tutti_core::session::MEMORY_KINDS_KEY, self.comm().memory_kinds());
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
        self.on_disk(|mover| mover.disk.size())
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
        let changed = if self.team.is_first() { self.on_disk(|mover| change(mover.disk, size)) } else { Ok(()) };
        self.team.agree(changed).await
    }

    /// Collective.
    pub async fn sync(&self) -> Result<()> {
        let store =
            || if self.mode.contains(Mode::READ_ONLY) { Ok(()) } else { self.on_disk(|mover| mover.disk.sync()) };
        self.collectively(async { self.team.agree(store()).await }).await
    }
}
