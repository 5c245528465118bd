//! What a thread keeps for the code that it runs, beyond the registers that a call preserves: the floating-point modes
//! and flags, `errno`, and the thread's locale.

use std::arch::asm;
use std::ffi::c_int;
use std::ptr;

#[derive(Clone, Copy)]
pub struct Context {
    floats: Floats,
    errno: c_int,
    locale: libc::locale_t,
}

impl Context {
    #[inline]
    pub fn save() -> Self {
        // SAFETY: both only read the calling thread's state.
        let (errno, locale) = unsafe { (*libc::__errno_location(), libc::uselocale(ptr::null_mut())) };
        Self { floats: Floats::read(), errno, locale }
    }

    /// # Safety
    /// The locale must not have been freed.
    #[inline]
    pub unsafe fn restore(&self) {
        let now = Self::save();
        // SAFETY: passed on to the caller. The modes are those that the code which goes on has chosen.
        unsafe {
            if now.floats != self.floats {
                self.floats.write(now.floats);
            }
            if now.locale != self.locale {
                libc::uselocale(self.locale);
            }
            *libc::__errno_location() = self.errno;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq)]
struct Floats {
    sse: u32,
    /// The control word, and the flags in the status word.
    x87: [u16; 2],
}

#[cfg(target_arch = "x86_64")]
impl Floats {
    #[inline]
    fn read() -> Self {
        let (mut sse, mut control, status): (u32, u16, u16);
        (sse, control) = (0, 0);
        // SAFETY: it writes only these three.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", "fnstsw ax", in(reg) &raw mut sse, in(reg) &raw mut control,
                out("ax") status, options(nostack, preserves_flags));
        }
        Self { sse, x87: [control, status & 0xff] }
    }

    unsafe fn write(self, now: Self) {
        // SAFETY: the values were read from these registers. The x87's flags can be set only with its whole environment,
        // which starts with the two words.
        unsafe {
            asm!("ldmxcsr [{}]", in(reg) &self.sse, options(nostack));
            if self.x87 != now.x87 {
                let mut environment = [0_u32; 7];
                asm!("fnstenv [{}]", in(reg) &raw mut environment, options(nostack));
                environment[0] = environment[0] & !0xffff | u32::from(self.x87[0]);
                environment[1] = environment[1] & !0x80ff | u32::from(self.x87[1]);
                asm!("fldenv [{}]", in(reg) &environment, options(nostack));
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy, PartialEq)]
struct Floats {
    control: u64,
    status: u64,
}

#[cfg(target_arch = "aarch64")]
impl Floats {
    #[inline]
    fn read() -> Self {
        let (control, status);
        // SAFETY: it only reads two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack, nomem)) };
        Self { control, status }
    }

    unsafe fn write(self, _now: Self) {
        // SAFETY: the values were read from these registers.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack)) };
    }
}
