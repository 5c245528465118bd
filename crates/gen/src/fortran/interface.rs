//! Writes the modules. They hold only declarations, so compiling them makes no code that a program needs.

use std::collections::BTreeMap;

use super::constants::{DefaultReal, classic_declarations, classic_reals, f08_reals, parameters};
use super::dummy::{Base, Dummy};
use super::{Binding, Routine, handle_types, routines};
use crate::procedure::Audience;

/// The source of the modules `mpi` and `mpi_f08`, and of those that they use.
pub fn modules(real: DefaultReal) -> String {
    let (renamed_reals, declared_reals) = f08_reals(real);
    let routines = routines(crate::Abi::Mpich);
    let handles = handle_types().map(|name| include_str!("text/handle.f90.in").replace("@TYPE@", name));
    let holders = [("Comm", "comm", "comm"), ("Type", "type", "datatype"), ("Win", "win", "win")];
    let attributes = holders.map(|(holder, lower, object)| {
        let text = include_str!("text/attribute.f90.in").replace("@HOLDER@", holder);
        text.replace("@holder@", lower).replace("@object@", object)
    });
    let handlers = ["Comm", "File", "Session", "Win"].map(|holder| {
        include_str!("text/errhandler.f90.in").replace("@HOLDER@", holder).replace("@holder@", &holder.to_lowercase())
    });
    let counted = [("", "integer"), ("_c", "integer(MPI_COUNT_KIND)")]
        .map(|(twin, count)| include_str!("text/counted.f90.in").replace("@TWIN@", twin).replace("@COUNT@", count));
    include_str!("text/modules.f90.in")
        .replace("@HANDLES@", &handles.collect::<String>())
        .replace("@CLASSIC_DECLARATIONS@", &(classic_declarations() + &classic_reals(real)))
        .replace("@CLASSIC_INTERFACES@", &interfaces(&routines, Binding::Classic))
        .replace("@F08_CONSTANTS@", &(parameters(Binding::F08) + &declared_reals))
        .replace("@F08_RENAMED_CONSTANTS@\n", &renamed_reals)
        .replace("@F08_CALLBACKS@", &[attributes.concat(), handlers.concat(), counted.concat()].concat())
        .replace("@F08_INTERFACES@", &interfaces(&routines, Binding::F08))
}

fn interfaces(routines: &[Routine], binding: Binding) -> String {
    let mut generics = BTreeMap::<&str, Vec<&Routine>>::new();
    for routine in routines.iter().filter(|each| each.is_in(binding) && each.c.audience != Audience::Legacy) {
        // A compiler cannot tell twins apart by a callback's interface, nor by kinds that have one value.
        let has_callback = routine.dummies.iter().any(|dummy| matches!(dummy.base, Base::Procedure(_)));
        let name = routine.c.name.strip_suffix("_c").filter(|_| !has_callback).unwrap_or(&routine.c.name);
        let specifics = generics.entry(name).or_default();
        if specifics.iter().all(|other| other.default_integers() != routine.default_integers()) {
            specifics.push(routine);
        }
    }
    let block = |p: &str, (name, specifics): (&&str, &Vec<&Routine>)| {
        let body = |each: &&Routine, suffix| each.body(&format!("{p}{}{suffix}", each.c.name), binding);
        let mut bodies: String = specifics.iter().map(|each| body(each, each.suffix(binding))).collect();
        let has_twin = binding == Binding::Classic && specifics[0].has("baseptr");
        if has_twin {
            bodies += &body(&specifics[0], "_cptr");
        }
        let generic = if has_twin || binding == Binding::F08 { format!(" {p}{name}") } else { String::new() };
        format!("interface{generic}\n{bodies}end interface\n")
    };
    generics.iter().flat_map(|generic| ["", "P"].map(|p| block(p, generic))).collect()
}

impl Routine {
    fn default_integers(&self) -> usize {
        self.dummies.iter().filter(|dummy| dummy.base == Base::Integer).count()
    }

    /// The interface of the specific procedure `name`.
    fn body(&self, name: &str, binding: Binding) -> String {
        let mut names: Vec<_> = self.dummies.iter().map(|dummy| dummy.name.as_str()).collect();
        let has_c_pointer = binding == Binding::F08 || name.ends_with("_cptr");
        let mut lines: Vec<_> = self.dummies.iter().map(|dummy| self.declare(dummy, binding, has_c_pointer)).collect();
        if self.has_ierror(binding) {
            names.push("ierror");
            let attributes = if binding == Binding::F08 { ", optional, intent(out)" } else { "" };
            lines.push(format!("integer{attributes} :: ierror"));
        }
        let unit = if self.c.returns.is_some() { "function" } else { "subroutine" };
        lines.extend(self.c.returns.iter().map(|c| format!("{} :: {name}", Base::of(c).spelling(binding))));
        format!("{unit} {name}({})\nimport\n{}\nend {unit}\n", names.join(", &\n"), lines.join("\n"))
    }

    fn declare(&self, dummy: &Dummy, binding: Binding, has_c_pointer: bool) -> String {
        let Dummy { name, kind, base, shape, is_input, .. } = dummy;
        let intent = match (is_input, kind.as_str()) {
            (true, _) => ", intent(in)",
            (_, "Out" | "CountOut" | "BytesOut" | "UnitOut") if binding == Binding::F08 => ", intent(out)",
            _ => "",
        };
        // A compiler takes it that no address outlives a call in which it has an intent.
        let is_split = self.c.name.ends_with("_begin") || self.c.name.ends_with("_end");
        let is_kept = self.has("request") || self.has("win") || is_split || kind == "Address" || name == "location";
        let buffer_intent = if is_kept { "" } else { intent };
        let unchecked = format!("!GCC$ attributes no_arg_check :: {name}\ntype(*){buffer_intent} :: {name}(*)");
        match (base, binding) {
            (Base::Choice, Binding::Classic) => unchecked,
            (Base::Pointer, Binding::Classic) if name == "buffer_addr" => unchecked,
            (Base::Choice, Binding::F08) if is_kept => format!("type(*), asynchronous :: {name}(..)"),
            (Base::Choice, Binding::F08) => format!("type(*){intent} :: {name}(..)"),
            (Base::Pointer, _) if has_c_pointer => format!("type(c_ptr), intent(out) :: {name}"),
            (Base::Status, Binding::Classic) if shape.is_empty() => {
                format!("integer{intent} :: {name}(MPI_STATUS_SIZE)")
            }
            (Base::Status, Binding::Classic) => format!("integer :: {name}(MPI_STATUS_SIZE, *)"),
            _ if shape.is_empty() => format!("{}{intent} :: {name}", base.spelling(binding)),
            _ => format!("{}{intent} :: {name}({shape})", base.spelling(binding)),
        }
    }
}

impl Base {
    fn spelling(&self, binding: Binding) -> String {
        match (self, binding) {
            (Self::Handle(name), Binding::F08) => format!("type({name})"),
            (Self::Procedure(name), Binding::F08) => format!("procedure({name})"),
            (Self::Procedure(_), Binding::Classic) => "external".into(),
            (Self::Integer | Self::Handle(_), _) => "integer".into(),
            (Self::Long(kind), _) => format!("integer({kind})"),
            (Self::Pointer, _) => "integer(MPI_ADDRESS_KIND)".into(),
            (Self::Logical, _) => "logical".into(),
            (Self::Real, _) => "double precision".into(),
            (Self::Status | Self::F08Status, _) => "type(MPI_Status)".into(),
            (Self::Text, _) => "character(*)".into(),
            (Self::Choice, _) => "type(*)".into(),
        }
    }
}
