//! The stripe layout of a file on Lustre.

use std::fs::File;
use std::os::fd::AsRawFd;

use bytemuck::{Pod, Zeroable};

use super::Striping;

pub const SUPER_MAGIC: rustix::fs::FsWord = 0x0bd0_0bd0;
/// `O_LOV_DELAY_CREATE`: the new file has no layout until it is given one.
pub const DELAY_LAYOUT: i32 = 0o100_000_000 | libc::O_NOCTTY | libc::O_ASYNC;

const SET_STRIPE: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 154);
const GET_STRIPE: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 155);
/// The plain layouts, without and with a pool. A composite one answers as the last of its parts.
const PLAIN: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
const MOST_STRIPES: u16 = 2000;

/// `struct lov_user_md_v1`, which the kernel follows with a smaller record for each stripe.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    magic: u32,
    pattern: u32,
    object: [u64; 2],
    stripe_size: u32,
    stripe_count: u16,
    first_server: u16,
}

/// It is a hint, so a refusal is no error: a file that exists keeps its layout.
pub fn set_striping(file: &File, wanted: Striping) {
    let layout = Layout {
        magic: PLAIN[0],
        stripe_size: wanted.unit.try_into().unwrap_or(0),
        stripe_count: if wanted.factor == Striping::ALL_SERVERS {
            u16::MAX
        } else {
            wanted.factor.min(MOST_STRIPES.into()) as u16
        },
        first_server: u16::MAX,
        ..Layout::zeroed()
    };
    control(file, SET_STRIPE, layout);
}

pub fn striping(file: &File) -> Option<Striping> {
    let layout = control(file, GET_STRIPE, Layout { magic: PLAIN[0], stripe_count: MOST_STRIPES, ..Layout::zeroed() })?;
    // A larger count stands for "all servers", however many they are.
    let factor = if layout.stripe_count <= MOST_STRIPES { layout.stripe_count.into() } else { 0 };
    PLAIN.contains(&layout.magic).then(|| Striping { unit: layout.stripe_size.into(), factor })
}

fn control(file: &File, request: libc::Ioctl, layout: Layout) -> Option<Layout> {
    let mut room = vec![Layout::zeroed(); 2 * usize::from(MOST_STRIPES)];
    room[0] = layout;
    // SAFETY: there is room for the 64 KiB that the largest layout takes.
    (unsafe { libc::ioctl(file.as_raw_fd(), request, room.as_mut_ptr()) } == 0).then(|| room[0])
}
