//! Reads a declaration into the procedures that it stands for.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, FnArg, Ident, Pat, Result, ReturnType, Signature, Token, Type, parse_quote};

use crate::Abi;
use crate::kind::{self, Declarator};

/// When a procedure may be called, and whether it takes the gate.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Running,
    Anytime,
    Pure,
}

/// The order of calls on its communicator in which a collective procedure has a place.
#[derive(Clone, Copy)]
pub enum Turn {
    Blocking,
    Nonblocking,
    Persistent,
}

/// Who calls a procedure.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Audience {
    #[default]
    All,
    /// Programs from before MPI 3.0.
    Legacy,
    /// The Fortran library, in place of the C procedure of the same name.
    Fortran,
}

/// A parameter of the C procedure.
pub struct Parameter {
    pub name: Ident,
    pub kind: Type,
    pub c: Declarator,
}

/// One C procedure, with one width.
pub struct Procedure {
    /// With `MPI_` or `MPIX_`, and `_c` if it is a twin.
    pub name: String,
    pub access: Access,
    /// The method of `capi/src/fast_path` that is tried first.
    pub fast_path: Option<String>,
    pub turn: Option<Turn>,
    /// Those that have it.
    pub abis: &'static [Abi],
    pub audience: Audience,
    pub parameters: Vec<Parameter>,
    /// What it returns, if not an error code.
    pub returns: Option<Declarator>,
    /// The arguments of the body, in terms of the decoded parameters.
    pub arguments: Vec<Expr>,
}

impl Procedure {
    /// The names that the library exports for it.
    pub fn symbols(&self) -> Vec<String> {
        match self.audience {
            Audience::Fortran => vec![self.name.replace("MPI_", "tutti_fortran_")],
            _ => vec![self.name.clone(), format!("P{}", self.name)],
        }
    }
}

const NATIVE: &[Abi] = &[Abi::Mpich, Abi::OpenMpi];

/// A name in the attribute.
#[derive(Default)]
struct Variant {
    name: String,
    leading: Vec<Expr>,
    /// Unless all have it.
    abis: Option<&'static [Abi]>,
    audience: Audience,
    wide_if_native: bool,
    fast_path: bool,
}

impl Variant {
    fn parse(item: &Expr) -> Result<Self> {
        let (name, leading) = match item {
            Expr::Path(name) => (name.to_token_stream().to_string(), Vec::new()),
            Expr::Call(call) => (call.func.to_token_stream().to_string(), call.args.iter().cloned().collect()),
            other => return Err(Error::new_spanned(other, "expected the name of a procedure")),
        };
        Ok(match (name.as_str(), &leading[..]) {
            ("native", [inner]) => Self { abis: Some(NATIVE), ..Self::parse(inner)? },
            ("mpich_only", [inner]) => Self { abis: Some(&[Abi::Mpich]), ..Self::parse(inner)? },
            ("open_mpi_only", [inner]) => Self { abis: Some(&[Abi::OpenMpi]), ..Self::parse(inner)? },
            ("fast_path", [inner]) => Self { fast_path: true, ..Self::parse(inner)? },
            ("removed", [inner]) => Self { abis: Some(NATIVE), audience: Audience::Legacy, ..Self::parse(inner)? },
            ("fortran", [inner]) => Self { abis: Some(NATIVE), audience: Audience::Fortran, ..Self::parse(inner)? },
            ("wide_if_native", [inner]) => Self { wide_if_native: true, ..Self::parse(inner)? },
            _ => Self { name, leading, ..Self::default() },
        })
    }
}

/// The procedures that `#[mpi(attribute)]` declares on a function with this signature.
pub fn declared(attribute: TokenStream, signature: &Signature) -> Result<Vec<Procedure>> {
    let (names, text) = (attribute.to_string(), signature.to_token_stream().to_string());
    if !names.starts_with("Handle_") {
        return variants(attribute, signature);
    }
    let mut procedures = Vec::new();
    for kind in kind::HANDLES.iter().map(|(_, kinds)| kinds[0]) {
        let signature = syn::parse_str(&text.replace("Handle", kind))?;
        procedures.extend(variants(names.replace("Handle", kind).parse()?, &signature)?);
    }
    Ok(procedures)
}

fn variants(attribute: TokenStream, signature: &Signature) -> Result<Vec<Procedure>> {
    let (mut access, mut variants) = (Access::Running, Vec::new());
    let has_form = signature.inputs.last().is_some_and(|input| input.to_token_stream().to_string().ends_with(": Form"));
    let mut is_collective = has_form;
    for item in Punctuated::<Expr, Token![,]>::parse_terminated.parse2(attribute)? {
        let variant = Variant::parse(&item)?;
        match variant.name.as_str() {
            "anytime" => access = Access::Anytime,
            "pure" => access = Access::Pure,
            "collective" => is_collective = true,
            _ => variants.push(variant),
        }
    }

    let mut procedures = Vec::new();
    for (position, variant) in variants.iter().enumerate() {
        let prefix = if variant.name.starts_with("MPIX_") { "" } else { "MPI_" };
        let turn = is_collective
            .then_some([Turn::Blocking, Turn::Nonblocking, Turn::Persistent][if has_form { position } else { 0 }]);
        let procedure = |suffix, wide| -> Result<Procedure> {
            let (parameters, arguments) = parameters(signature, variant, position, wide)?;
            let name = format!("{prefix}{}{suffix}", variant.name);
            let abis = variant.abis.unwrap_or(&Abi::ALL);
            let fast_path = variant.fast_path.then(|| variant.name.clone());
            let (audience, returns) = (variant.audience, returns(signature)?);
            Ok(Procedure { name, access, fast_path, turn, abis, audience, parameters, returns, arguments })
        };
        if variant.wide_if_native {
            for (abis, suffix, wide) in
                [(NATIVE, "", true), (&[Abi::Standard], "", false), (&[Abi::Standard], "_c", true)]
            {
                procedures.push(Procedure { abis, ..procedure(suffix, wide)? });
            }
            continue;
        }
        if let Some(Turn::Persistent) = turn {
            // Open MPI 4 has the persistent collectives as extensions.
            procedures.push(Procedure {
                name: format!("MPIX_{}", variant.name),
                abis: &[Abi::OpenMpi],
                ..procedure("", false)?
            });
        }
        let ordinary = procedure("", variant.name.ends_with("_x"))?;
        let twin = procedure("_c", true)?;
        let widens = ordinary.parameters.iter().zip(&twin.parameters).any(|(narrow, wide)| narrow.c != wide.c);
        procedures.push(ordinary);
        procedures.extend((widens && variant.audience == Audience::All).then_some(twin));
    }
    Ok(procedures)
}

fn returns(signature: &Signature) -> Result<Option<Declarator>> {
    match &signature.output {
        ReturnType::Type(_, kind) if kind::split(kind)?.0 == "Result" => Ok(None),
        ReturnType::Type(_, kind) => Declarator::of(kind, false).map(Some),
        ReturnType::Default => Err(Error::new_spanned(signature, "a procedure returns `Result<()>` or a value")),
    }
}

/// The C parameters of the name at `position` in the attribute, and the arguments of the body.
fn parameters(
    signature: &Signature,
    variant: &Variant,
    position: usize,
    wide: bool,
) -> Result<(Vec<Parameter>, Vec<Expr>)> {
    let mut parameters = Vec::new();
    let mut add = |name: Ident, kind: Type| -> Result<Expr> {
        let argument = parse_quote!(#name);
        let c = Declarator::of(&kind, wide)?;
        let c = if variant.audience == Audience::Legacy { c.without_const() } else { c };
        parameters.push(Parameter { name, c, kind });
        Ok(argument)
    };
    let mut arguments = variant.leading.clone();
    for input in signature.inputs.iter().skip(arguments.len()) {
        let FnArg::Typed(input) = input else { return Err(Error::new_spanned(input, "a procedure has no `self`")) };
        let Pat::Ident(pattern) = &*input.pat else { return Err(Error::new_spanned(input, "expected a name")) };
        arguments.push(match (kind::split(&input.ty)?.0.as_str(), position) {
            ("Width", _) if wide => parse_quote!(Width::Wide),
            ("Width", _) => parse_quote!(Width::Narrow),
            ("Form", 0) => parse_quote!(Form::Blocking),
            ("Form", 1) => {
                let request = add(parse_quote!(request), parse_quote!(Out<Request>))?;
                parse_quote!(Form::Nonblocking(#request))
            }
            ("Form", _) => {
                let info = add(parse_quote!(info), parse_quote!(Hints))?;
                let request = add(parse_quote!(request), parse_quote!(Out<Request>))?;
                parse_quote!(Form::Persistent(#info, #request))
            }
            _ => {
                let name = pattern.ident.to_string();
                add(Ident::new(name.trim_start_matches('_'), pattern.ident.span()), (*input.ty).clone())?
            }
        });
    }
    Ok((parameters, arguments))
}
