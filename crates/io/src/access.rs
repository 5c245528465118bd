//! The calls that move data: where each starts, and who takes part. They give the bytes of memory that they moved.

use std::rc::Rc;

use tutti_core::{Buffer, Result, fail};

use crate::pattern::Pattern;
use crate::representation::Staged;
use crate::team::outline;
use crate::view::View;
use crate::{Data, File};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Where an access starts.
#[derive(Clone, Copy)]
pub enum Position {
    /// At this many etypes into the view.
    At(i64),
    Individual,
    /// At the shared pointer; in a collective call, in the order of the ranks.
    Shared,
}

/// One rank's part of a call.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub direction: Direction,
    pub pattern: Pattern<'a>,
    /// Whether the pattern's runs ascend, without which they can only be moved one by one.
    pub ascends: bool,
    pub buffer: &'a Buffer,
}

// SAFETY: the buffer's memory is left to the access until it ends, and one thread at a time works on an access.
unsafe impl Send for Access<'_> {}

impl<'a> Access<'a> {
    pub fn new(view: &'a View, start: usize, direction: Direction, buffer: &'a Buffer) -> Result<Self> {
        let pattern = view.pattern(start, buffer.len())?;
        Ok(Self { direction, pattern, ascends: view.ascends(pattern), buffer })
    }

    /// The memory of a piece of the pattern.
    pub fn memory_of(&self, piece: Pattern) -> Buffer {
        self.buffer.slice(piece.start - self.pattern.start, piece.len)
    }

    /// Copies a piece of the pattern between its memory and an image that has the file's byte `offset` at `base`.
    ///
    /// # Safety
    /// The image must hold the span of the piece.
    pub unsafe fn copy(&self, piece: Pattern, base: *mut u8, offset: u64) {
        // SAFETY: the caller's promise.
        let (memory, image) = (self.memory_of(piece), unsafe { piece.in_image(base, offset) });
        match self.direction {
            Direction::Read => memory.copy_from(&image),
            Direction::Write => image.copy_from(&memory),
        }
    }
}

impl File {
    /// Independent. It waits for nothing but a shared pointer that is on another node.
    pub async fn access(&self, position: Position, data: Data) -> Result<usize> {
        let view = self.view();
        let (staged, start) = self.begin(&view, position, data)?;
        let start = match start {
            Some(start) => start,
            None => self.shared.advance(staged.buffer.len()).await?,
        };
        let access = Access::new(&view, start, staged.direction(), &staged.buffer)?;
        let len = self.on_disk(move |mover| mover.move_alone(access))?;
        staged.finish(self.comm(), len)
    }

    /// Collective. The call takes its place in the order and moves the individual pointer now.
    pub fn access_all(
        self: &Rc<Self>,
        position: Position,
        data: Result<Data>,
    ) -> impl Future<Output = Result<usize>> + use<> {
        let (file, view, turn) = (self.clone(), self.view(), self.team.next_turn());
        let begun = data.and_then(|data| self.begin(&view, position, data));
        async move {
            let own = outline(&begun, |(staged, start)| (staged.direction(), &staged.buffer, start.unwrap_or(0)));
            let work = async {
                if let Position::Shared = position {
                    return file.move_in_order(&view, own.map(|(direction, buffer, _)| (direction, buffer))).await;
                }
                let access = own.and_then(|(direction, buffer, start)| Access::new(&view, start, direction, buffer));
                Box::pin(file.move_together(access)).await
            };
            let len = file.team.in_turn(turn, work).await?;
            begun?.0.finish(file.comm(), len)
        }
    }

    /// Checks and converts `data`, and finds where it starts in the view, unless that is at the shared pointer.
    fn begin(&self, view: &View, position: Position, data: Data) -> Result<(Staged, Option<usize>)> {
        self.mode.allow(data.direction)?;
        let staged = view.spec.representation.stage(self.comm(), data)?;
        let len = staged.buffer.len();
        self.team.comm.trace_bytes(len);
        if len % view.unit != 0 {
            fail!(Io, "the data has {len} bytes, which is not a multiple of the {} of the view's etype", view.unit);
        }
        let start = match position {
            Position::Shared => return Ok((staged, None)),
            Position::At(offset) => view.bytes_in(offset)?,
            Position::Individual => self.pointer.get(),
        };
        self.mode.allow_random_access()?;
        if let Position::Individual = position {
            self.pointer.set(start + view.pattern(start, len)?.len);
        }
        Ok((staged, Some(start)))
    }
}
