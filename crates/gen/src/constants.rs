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
    /// The address of an [`Object`](crate::Object), by its short name, and its number in Fortran.
    Object(&'static str, u8),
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
        let [name, c_type, mpich, standard, open_mpi] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("this row of constants.txt does not have five columns: {line}");
        };
        let text = [mpich, standard, open_mpi][abi as usize];
        let value = match (text, text.split_once('=')) {
            ("-", _) => continue,
            ("extern", _) => Value::Variable,
            (_, Some((object, number))) => Value::Object(object, number.parse().expect("a handle has a number")),
            _ if text.contains("MPI") => Value::Function(text),
            _ => Value::Number(text),
        };
        constants.push(Constant { section, name, c_type, value });
    }
    constants
}

/// The numeric constants of `abi` as Rust items, named without `MPI_`, in which addresses are `isize`. Lists of the
/// datatypes and of the error classes follow, each with its C name.
pub fn rust_constants(abi: Abi) -> String {
    let (constants, objects) = (constants(abi), crate::objects(abi));
    let item = |constant: &Constant| {
        let number = match constant.value {
            Value::Number(number) => number.to_owned(),
            Value::Object(name, _) => objects.iter().find(|object| object.name == name)?.handle.to_string(),
            Value::Function(_) | Value::Variable => return None,
        };
        Some(format!("pub const {}: {} = {number};\n", constant.rust_name(), constant.rust_type()))
    };
    let list = |(list, section): (&str, &str)| {
        let members: Vec<_> = constants.iter().filter(|constant| constant.section == section).collect();
        let rows: String = members.iter().map(|each| format!("({:?}, {}),", each.name, each.rust_name())).collect();
        format!("pub const {list}: &[(&str, {})] = &[{rows}];\n", members[0].rust_type())
    };
    let lists = [("DATATYPES", "Datatypes"), ("ERROR_CLASSES", "Error classes")].map(list);
    constants.iter().filter_map(item).chain(lists).collect()
}

impl Constant {
    fn rust_name(&self) -> String {
        self.name.replace("MPI_2", "TWO_").trim_start_matches("MPI_").to_owned()
    }

    fn rust_type(&self) -> &str {
        match self.c_type {
            "int" | "MPI_T_cb_safety" | "MPI_T_source_order" => "i32",
            "MPI_Offset" => "i64",
            handle if is_handle(handle) => "super::Handle",
            _ => "isize",
        }
    }
}
