//! File views.

use tutti_core::{Result, fail};
use tutti_datatype::{Basic, Datatype, Progression};

use crate::pattern::Pattern;
use crate::{Mode, Representation};

/// The arguments of `MPI_File_set_view`.
#[derive(Clone)]
pub struct ViewSpec {
    /// `None` is `MPI_DISPLACEMENT_CURRENT`, which a view that has been set never has.
    pub displacement: Option<i64>,
    pub etype: Datatype,
    pub filetype: Datatype,
    pub representation: Representation,
}

pub struct View {
    pub spec: ViewSpec,
    displacement: u64,
    /// The filetype as it lies in the file.
    filetype: Datatype,
    /// The bytes of an etype in the file, and at least one.
    pub unit: usize,
    /// Whether the runs of one filetype ascend, and whether they do from one filetype to the next as well.
    ascends_within: bool,
    ascends_throughout: bool,
}

/// Checks the rules that the standard sets for both types of a view. The class is the one that MPICH gives.
fn check_order(name: &str, datatype: &Datatype, mode: Mode) -> Result<Progression> {
    match datatype.progression() {
        _ if datatype.size() > 0 && datatype.true_lb() < 0 => fail!(Io, "{name} has a negative displacement"),
        Progression::Descending => fail!(Io, "{name} has displacements that decrease"),
        Progression::Overlapping if !mode.contains(Mode::READ_ONLY) => {
            fail!(Io, "{name} overlaps itself, which only a file opened with MPI_MODE_RDONLY allows")
        }
        progression => Ok(progression),
    }
}

impl View {
    pub fn of_bytes() -> Self {
        let (etype, filetype, representation) = (Basic::Byte.into(), Basic::Byte.into(), Representation::Native);
        let spec = ViewSpec { displacement: Some(0), etype, filetype, representation };
        Self::new(spec, 0, Mode::READ_ONLY).expect("bytes make a view")
    }

    /// `current` is where the shared pointer stands in the file.
    pub fn new(mut spec: ViewSpec, current: u64, mode: Mode) -> Result<Self> {
        let displacement = match (spec.displacement, mode.contains(Mode::SEQUENTIAL)) {
            (None, true) => current,
            (None, false) => fail!(Arg, "disp is MPI_DISPLACEMENT_CURRENT, but fh does not have MPI_MODE_SEQUENTIAL"),
            (Some(given), true) => {
                fail!(Arg, "disp is {given}, but MPI_MODE_SEQUENTIAL needs MPI_DISPLACEMENT_CURRENT")
            }
            (Some(given @ ..0), false) => fail!(Arg, "disp is {given}, which is negative"),
            (Some(given), false) => given as u64,
        };
        spec.displacement = Some(displacement as i64);
        let (etype, filetype) =
            (spec.representation.in_file(&spec.etype)?, spec.representation.in_file(&spec.filetype)?);
        check_order("etype", &etype, mode)?;
        let ascends_within = check_order("filetype", &filetype, mode)? == Progression::Ascending;
        let ascends_throughout = ascends_within && filetype.true_extent() <= filetype.extent();
        let unit = etype.size().max(1);
        if filetype.size() % unit != 0 {
            fail!(Arg, "filetype has {} bytes, which is not a multiple of the {unit} of etype", filetype.size());
        }
        Ok(Self { spec, displacement, filetype, unit, ascends_within, ascends_throughout })
    }

    /// Where the view starts in the file, if it has no holes.
    pub fn origin(&self) -> Option<u64> {
        let first = self.filetype.contiguous_at(2).filter(|_| self.filetype.size() > 0)?;
        self.displacement.checked_add_signed(first as i64)
    }

    /// The position in bytes of `offset` etypes.
    pub fn bytes_in(&self, offset: i64) -> Result<usize> {
        match offset.checked_mul(self.unit as i64) {
            _ if offset < 0 => fail!(Arg, "the offset is {offset}, which is negative"),
            Some(bytes) => Ok(bytes as usize),
            None => fail!(Arg, "the offset is {offset}, which lies past the end of any file"),
        }
    }

    /// The `len` bytes of the view from `start` on, or none if it is empty.
    pub fn pattern(&self, start: usize, len: usize) -> Result<Pattern<'_>> {
        let (filetype, size) = (&self.filetype, self.filetype.size() as i128);
        let pattern = Pattern { displacement: self.displacement, filetype, start, len };
        if size == 0 || len == 0 {
            return Ok(pattern.slice(0, 0));
        }
        let copies = start.saturating_add(len).div_ceil(filetype.size()) as i128;
        let last = self.displacement as i128 + filetype.true_lb() as i128 + (copies - 1) * filetype.extent() as i128;
        if last < 0 || (last + filetype.true_extent() as i128).max(copies * size) > i64::MAX as i128 {
            fail!(Arg, "{len} bytes at byte {start} of the view lie outside any file");
        }
        Ok(pattern)
    }

    /// Whether each run of `pattern` starts after the end of the last.
    pub fn ascends(&self, pattern: Pattern) -> bool {
        let size = self.filetype.size();
        self.ascends_throughout || pattern.len == 0 || self.ascends_within && pattern.start % size + pattern.len <= size
    }

    /// Where the byte at `position` of the view lies in the file.
    pub fn offset_of(&self, position: usize) -> Result<u64> {
        Ok(self.pattern(position, 1)?.offset_of(0))
    }

    /// The position of the first etype that starts at or after the end of a file of `size` bytes.
    pub fn end(&self, size: u64) -> Result<usize> {
        let reach = size.saturating_sub(self.displacement).checked_div(self.filetype.extent().max(0) as u64);
        let len = (reach.unwrap_or(0) as usize + 1).saturating_mul(self.filetype.size());
        Ok(self.pattern(0, len)?.count_before(size).next_multiple_of(self.unit))
    }
}
