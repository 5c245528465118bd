//! Writes the entry points of the Fortran library, in Rust. Each converts its arguments with the types of
//! `tutti-fortran`, which put results back when they are dropped, and calls the C procedure.

use std::fmt::Write;

use super::dummy::{Base, Dummy};
use super::{Binding, Routine, handle_types, routines, symbols};
use crate::Abi;
use crate::procedure::Audience;

/// The source of every entry point, and of the data that modules refer to.
pub fn entry_points(abi: Abi) -> String {
    let mut text = symbols::module_data(abi);
    for kind in handle_types().filter(|_| abi == Abi::OpenMpi).map(conversions) {
        let declarations = format!("pub safe fn {kind}_f2c(_: i32) -> usize; pub safe fn {kind}_c2f(_: usize) -> i32;");
        text += &format!("unsafe extern \"C-unwind\" {{ {declarations} }}\n");
    }
    for routine in routines(abi) {
        for symbol in routine.c.symbols() {
            text += &routine.c_declaration(&symbol);
        }
        for binding in [Binding::Classic, Binding::F08] {
            if routine.is_in(binding) && routine.defining(binding) == binding {
                text += &routine.entry_point(binding, false);
                text += &routine.entry_point(binding, true);
            }
        }
    }
    text
}

/// The start of the names of the C functions that convert a handle of this type.
fn conversions(handle_type: &str) -> String {
    format!("P{}", handle_type.replace("Datatype", "Type"))
}

impl Routine {
    /// The binding whose entry point serves `binding`: most procedures are called in the same way in both.
    pub(super) fn defining(&self, binding: Binding) -> Binding {
        let differs = self
            .dummies
            .iter()
            .any(|dummy| self.argument(dummy, Binding::Classic) != self.argument(dummy, Binding::F08))
            || self.has_ierror(Binding::Classic) != self.has_ierror(Binding::F08);
        if differs || self.is_large() { binding } else { Binding::Classic }
    }

    fn c_declaration(&self, symbol: &str) -> String {
        let raw = |c: &crate::kind::Declarator| match c.is_pointer() {
            true => "Ref".to_owned(),
            false => c
                .raw()
                .to_string()
                .replace("crate :: abi :: Handle", if self.abi == Abi::Mpich { "i32" } else { "usize" }),
        };
        let parameters: Vec<_> = self.c.parameters.iter().map(|each| format!("_: {}", raw(&each.c))).collect();
        let returns = self.c.returns.as_ref().map_or("i32".to_owned(), raw);
        format!("unsafe extern \"C-unwind\" {{ pub fn {symbol}({}) -> {returns}; }}\n", parameters.join(", "))
    }

    /// The `PMPI_` entry point calls C's, so a profiler sees each call once, in whichever language it looks.
    fn entry_point(&self, binding: Binding, is_profiling: bool) -> String {
        let mut parameters: Vec<_> = self.dummies.iter().map(|dummy| format!("{}: Ref", dummy.name)).collect();
        parameters.extend(self.has_ierror(binding).then(|| "ierror: Ref".to_owned()));
        let texts = self.dummies.iter().filter(|dummy| dummy.base == Base::Text);
        parameters.extend(texts.map(|text| format!("{}_len: usize", text.name)));

        let mut arguments: Vec<_> = self.dummies.iter().map(|dummy| self.argument(dummy, binding)).collect();
        let (before, after) =
            if self.is_mpich_f08(binding) { self.sections(&mut arguments) } else { Default::default() };
        let only_in_c = self.c.parameters[..self.c.parameters.len() - arguments.len()].iter();
        arguments.splice(..0, only_in_c.map(|each| if each.c.is_pointer() { "NULL" } else { "0" }.to_owned()));

        let callees = self.c.symbols();
        let callee = if is_profiling { callees.last() } else { callees.first() }.expect("a procedure has a name");
        let call = format!("{callee}({})", arguments.join(", "));
        let (returns, body) = match &self.c.returns {
            Some(c) => (format!("-> {}", c.raw()), call),
            None if !self.has_ierror(binding) => (String::new(), format!("{call};")),
            None => (String::new(), format!("{before}let code = {call}; {after}report(ierror, code)")),
        };
        let name = format!("{}{}", if is_profiling { "p" } else { "" }, self.symbol(binding));
        let parameters = parameters.join(", ");
        format!(
            "#[unsafe(no_mangle)]\nunsafe extern \"C-unwind\" fn {name}({parameters}) {returns} {{ unsafe {{ {body} }} }}\n"
        )
    }

    /// The expression for the C argument, in which `$` stands for the dummy's name at first.
    fn argument(&self, dummy: &Dummy, binding: Binding) -> String {
        if let (Abi::OpenMpi, Base::Handle(handle_type)) = (self.abi, &dummy.base) {
            return self.handle_in_c(dummy, &conversions(handle_type));
        }
        let (is_legacy, is_mpich_f08) = (self.c.audience == Audience::Legacy, self.is_mpich_f08(binding));
        let expression = match (dummy.kind.as_str(), dummy.name.as_str(), &dummy.base) {
            (.., Base::Choice) if is_mpich_f08 => "Descriptor::at($).start()",
            (.., Base::Choice | Base::Status | Base::F08Status)
            | ("FintStatusIn" | "FintStatusMut" | "WeightsIn" | "WeightsOut", ..)
            | (_, "array_of_errcodes", _) => "sentinel::in_c($)",

            ("TextOut", ..) => "TextOut::new($, $_len).place()",
            // MPICH's `mpi_f08` keeps the leading blanks of a program's arguments, and programs built for it expect that.
            ("Words", ..) if is_mpich_f08 => "Words::arguments($, $_len, Text::name, root, comm).place()",
            ("WordLists", ..) if is_mpich_f08 => "WordLists::new($, $_len, Text::name, count, root, comm).place()",
            ("Words", ..) => "Words::arguments($, $_len, Text::new, root, comm).place()",
            ("Commands", ..) => "Words::commands($, $_len, count, root, comm).place()",
            ("WordLists", ..) => "WordLists::new($, $_len, Text::new, count, root, comm).place()",
            (_, "comm_name" | "type_name" | "win_name" | "string", Base::Text) => "Text::name($, $_len).place()",
            (.., Base::Text) => "Text::new($, $_len).place()",
            (_, "buflen" | "pset_len", _) => "Room::new($).place()",

            ("Out", "index", _) => "Index::new($).place()",
            (_, "array_of_indices", _) => "Indices::new($, outcount).place()",
            (_, "buffer_addr", _) if binding == Binding::Classic => "unused($, &mut 0)",
            (_, "buffer_addr", _) if is_mpich_f08 => "Detached($).place()",

            ("QueryFn" | "FreeFn" | "CancelFn" | "ExtentFn", ..) => "Ref(callback::$ as _)",
            ("ConversionFn", ..) => "callback::conversion($, callback::$)",
            (_, "extra_state", _) if self.has("query_fn") => "callback::request(query_fn, free_fn, cancel_fn, $)",
            (_, "extra_state", _) if self.has("datarep") => {
                "callback::representation(read_conversion_fn, write_conversion_fn, dtype_file_extent_fn, $)"
            }

            // MPI 1 had default integers where its successors have addresses.
            (.., Base::Long(_)) if is_legacy && dummy.is_value_in_c => "$.read::<i32>().into()",
            (.., Base::Long(_)) if is_legacy && dummy.shape.is_empty() => "Widened::new($).place()",
            (.., Base::Long(_)) if is_legacy => "Ref::from(&mut widened($, count)[..])",
            (.., Base::Handle(name)) if name == "MPI_File" && dummy.is_value_in_c => "$.read::<u32>() as usize",
            (.., Base::Handle(name)) if name == "MPI_File" => "Widened::new($).place()",

            _ if dummy.is_value_in_c => "$.read()",
            _ => "$",
        };
        expression.replace('$', &dummy.name)
    }

    /// The C argument for a handle or an array of them, in an ABI whose handles differ between the languages.
    fn handle_in_c(&self, Dummy { name, is_value_in_c, shape, .. }: &Dummy, kind: &str) -> String {
        let is_neighborly = self.c.name.contains("eighbor");
        let len = match name.as_str() {
            _ if *is_value_in_c => return format!("{kind}_f2c({name}.read())"),
            _ if shape.is_empty() => "1",
            "sendtypes" if is_neighborly => "degrees(comm).1",
            "recvtypes" if is_neighborly => "degrees(comm).0",
            "sendtypes" => "if is_in_place(sendbuf) { 0 } else { peers(comm) }",
            "recvtypes" => "peers(comm)",
            "array_of_info" => "programs(array_of_info, count, root, comm)",
            _ if self.has("max_datatypes") => "length(max_datatypes)",
            _ if self.has("incount") => "length(incount)",
            _ => "length(count)",
        };
        format!("Handles::new({name}, {len}, {kind}_f2c, {kind}_c2f).place()")
    }

    /// Makes the buffers of `mpi_f08` take array sections. Returns the statements before and after the call.
    fn sections(&self, arguments: &mut [String]) -> (String, String) {
        let (mut before, mut after) = (String::new(), String::new());
        let has_handler =
            |dummy: &&Dummy| dummy.is_value_in_c && ["comm", "win", "fh", "session"].contains(&&*dummy.name);
        let origin = self.dummies.iter().find(has_handler).map_or("0".to_owned(), |it| format!("{}.read()", it.name));
        let call = format!("Call {{ name: c\"{}\", origin: {origin} }}", self.c.name);
        let is_named = |start| self.c.name.starts_with(start);
        let is_collective = self.c.turn.is_some() || is_named("MPI_Reduce_local");
        for (at, Dummy { name, kind, base, is_input, .. }) in self.dummies.iter().enumerate() {
            match &self.dummies[at + 1..] {
                _ if *base != Base::Choice => {}
                _ if kind == "Address" || self.has("partitions") => {
                    _ = write!(before, "attempt!(ierror, {call}.require_contiguous({name})); ");
                }
                // One element, or only an address.
                _ if !self.dummies.iter().any(|dummy| dummy.name.contains("count")) => {}
                [count, datatype, ..] if !is_collective && datatype.base == Base::Handle("MPI_Datatype".into()) => {
                    let width = if count.base == Base::Integer { "i32" } else { "i64" };
                    let described = format!("{name}, {}.read::<{width}>(), {}.read()", count.name, datatype.name);
                    _ = write!(before, "let {name} = attempt!(ierror, {call}.describe({described})); ");
                    for (argument, field) in arguments[at..].iter_mut().zip(["start", "count", "datatype"]) {
                        *argument = format!("{name}.{field}");
                    }
                }
                _ => {
                    let request = if self.has("request") { "request" } else { "NULL" };
                    _ = write!(before, "let {name} = Staged::new({name}, {}); ", !is_input);
                    _ = write!(after, "{name}.finish(code, {request}); ");
                    arguments[at] = format!("{name}.start");
                }
            }
        }
        (before, after)
    }
}
