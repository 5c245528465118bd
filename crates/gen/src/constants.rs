//! Reads the table of constants, and writes it as Rust.

use crate::Abi;
use crate::kind::is_handle;

/// A constant of `mpi.h` in one ABI.
pub struct Constant {
    /// The heading that it stands under.
    pub section: &'static str,
    pub name: &'static str,
    pub c_type: &'static str,
    pub value: Value,
}

/// What a constant stands for.
#[derive(Clone, Copy)]
pub enum Value {
    /// A number, in a spelling that C and Rust share.
    Number(&'static str),
    /// The address of the library's function of this name.
    Function(&'static str),
    /// The library exports a variable under the constant's name.
    Variable,
}

/// The constants that `abi` has, in the table's order.
pub fn constants(abi: Abi) -> Vec<Constant> {
    let mut section = "";
    let mut constants = Vec::new();
    for line in include_str!("constants.txt").lines() {
        section = line.strip_prefix("## ").unwrap_or(section);
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let [name, c_type, mpich, standard] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("this row of constants.txt does not have four columns: {line}");
        };
        let value = match if abi == Abi::Mpich { mpich } else { standard } {
            "-" => continue,
            "extern" => Value::Variable,
            function if function.starts_with("MPI") => Value::Function(function),
            number => Value::Number(number),
        };
        constants.push(Constant { section, name, c_type, value });
    }
    constants
}

/// The numeric constants of `abi` as Rust items, named without `MPI_`. Addresses are `isize`.
pub fn rust_constants(abi: Abi) -> String {
    let item = |Constant { name, c_type, value, .. }| {
        let Value::Number(number) = value else { return None };
        let rust_type = match c_type {
            "int" | "MPI_T_cb_safety" | "MPI_T_source_order" => "i32",
            "MPI_Offset" => "i64",
            _ if is_handle(c_type) => "super::Handle",
            _ => "isize",
        };
        Some(format!("pub const {}: {rust_type} = {number};\n", name.trim_start_matches("MPI_")))
    };
    constants(abi).into_iter().filter_map(item).collect()
}
