//! Access at the shared pointer in the order of the ranks.
//!
//! One exchange tells each rank both where the pointer is and how much comes before its own part. Short records travel
//! in it, and the first rank writes them in one call, where many calls would queue for the file's lock.

use bytemuck::{Pod, Zeroable};
use tutti_core::{Buffer, Result};

use crate::access::Access;
use crate::team::outline;
use crate::view::View;
use crate::{Direction, File};

/// What a rank tells the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Part {
    /// Where it last left the shared pointer.
    seen: usize,
    len: usize,
    /// Where its view starts in the file if that has no holes and `record` holds its bytes, or else [`APART`].
    origin: u64,
    record: [u64; 28],
}

const APART: u64 = u64::MAX;

impl Part {
    fn new(seen: usize, view: &View, direction: Direction, buffer: &Buffer) -> Self {
        let mut part = Self { seen, len: buffer.len(), origin: APART, ..Self::zeroed() };
        if let Some(origin) = view.origin()
            && direction == Direction::Write
            && part.len <= size_of_val(&part.record)
        {
            part.origin = origin;
            // SAFETY: the record has room for the bytes.
            unsafe { buffer.read(0, part.record.as_mut_ptr().cast(), part.len) };
        }
        part
    }
}

impl File {
    pub(crate) async fn move_in_order(&self, view: &View, own: Result<(Direction, &Buffer)>) -> Result<usize> {
        let team = &self.team;
        let part = outline(&own, |&(direction, buffer)| Part::new(self.shared.seen.get(), view, direction, buffer));
        let (parts, (direction, buffer)) = (team.gather(part).await?, own?);
        let first = parts.iter().fold(0, |first, part| part.seen.max(first));
        let after = |parts: &[Part]| parts.iter().fold(first, |end, part| end.saturating_add(part.len));
        let moved = async {
            self.shared.set(team, after(&parts)).await?;
            if parts.iter().any(|part| part.origin == APART || part.origin != parts[0].origin) {
                let access = Access::new(view, after(&parts[..team.comm.rank() as usize]), direction, buffer)?;
                return self.on_disk(move |mover| mover.move_alone(access));
            } else if team.is_first() {
                self.write_records(view, first, &parts)?;
            }
            Ok(buffer.len())
        };
        team.agree(moved.await).await
    }

    fn write_records(&self, view: &View, start: usize, parts: &[Part]) -> Result<usize> {
        let records: Vec<_> = parts.iter().map(|part| &bytemuck::bytes_of(&part.record)[..part.len]).collect();
        let joined = records.concat();
        // SAFETY: the write ends before the vector goes.
        let buffer = unsafe { Buffer::bytes(joined.as_ptr(), joined.len()) };
        let access = Access::new(view, start, Direction::Write, &buffer)?;
        self.on_disk(move |mover| mover.move_alone(access))
    }
}
