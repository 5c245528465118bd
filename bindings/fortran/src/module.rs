//! What a compiler would make of the modules, so that the library is whole on a machine that has none.
//! The link script gives these functions the names that programs ask for.

use crate::{Ref, abi, report};

/// What gfortran keeps of a derived type, for polymorphic variables that hold one.
#[repr(C)]
pub struct TypeTable<T: 'static> {
    hash: i32,
    size: usize,
    parent: usize,
    default: &'static T,
    copy: extern "C" fn(&T, &mut T),
    finalizers: [usize; 2],
}

impl<T> TypeTable<T> {
    pub const fn new(name: &str, default: &'static T, copy: extern "C" fn(&T, &mut T)) -> Self {
        let (mut hash, mut rest) = (0_u32, name.as_bytes());
        while let [byte, later @ ..] = rest {
            (hash, rest) = (hash.wrapping_mul(65599).wrapping_add(*byte as u32), later);
        }
        Self { hash: (hash % 100_000_000) as i32, size: size_of::<T>(), parent: 0, default, copy, finalizers: [0; 2] }
    }
}

/// Defines the three symbols that `$holder` has for a type of `$module`, which is a number of integers.
macro_rules! derived_type {
    ($holder:literal, $module:literal, $name:literal, $integers:literal) => {
        const _: () = {
            type Value = [i32; $integers];
            #[unsafe(export_name = concat!("__", $holder, "_MOD___def_init_", $module, "_", $name))]
            static DEFAULT: Value = [0; $integers];
            #[unsafe(export_name = concat!("__", $holder, "_MOD___copy_", $module, "_", $name))]
            extern "C" fn copy(from: &Value, to: &mut Value) {
                *to = *from;
            }
            #[unsafe(export_name = concat!("__", $holder, "_MOD___vtab_", $module, "_", $name))]
            static TABLE: $crate::module::TypeTable<Value> =
                $crate::module::TypeTable::new(concat!($module, "_", $name), &DEFAULT, copy);
        };
    };
}
pub(crate) use derived_type;

#[unsafe(no_mangle)]
extern "C" fn tutti_eq(a: &i32, b: &i32) -> i32 {
    (a == b).into()
}

#[unsafe(no_mangle)]
extern "C" fn tutti_neq(a: &i32, b: &i32) -> i32 {
    (a != b).into()
}

/// `MPI_F_SYNC_REG` has its effect by being out of the compiler's sight.
#[unsafe(no_mangle)]
extern "C" fn tutti_sync_reg(_buffer: Ref) {}

macro_rules! sizes {
    ($($name:ident = $bytes:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(_: Ref, size: &mut i32, ierror: Ref) {
            *size = $bytes;
            // SAFETY: the caller's promise.
            unsafe { report(ierror, abi::SUCCESS) }
        }
    )*};
}

sizes!(
    tutti_size_is_1 = 1,
    tutti_size_is_2 = 2,
    tutti_size_is_4 = 4,
    tutti_size_is_8 = 8,
    tutti_size_is_16 = 16,
    tutti_size_is_32 = 32
);
