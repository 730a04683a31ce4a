//! `sld`.

use crate::error::Result;
use crate::udf::arrays::text_kernel;
use crate::udf::function::{Doc, Function, Kernel, Parameter, Returns};
use crate::udf::options::Options;
use crate::url::domain::Name;

pub(super) static SLD: Function = Function {
    doc: Doc {
        syntax: "sld(x [, list])",
        description: "The label before the suffix, or NULL where there is no domain.",
        examples: &[("sld('https://a.b.Example.co.uk:8080/x?q=1')", "'example'")],
    },
    parameters: &[Parameter::Text, Parameter::SuffixList],
    required: 1,
    returns: Returns::Text,
    prepare,
};

fn prepare(options: &Options) -> Result<Kernel> {
    let list = options.suffix_list()?;
    Ok(text_kernel(move |url, scratch| {
        Name::of(url, &list, scratch)?.sld()
    }))
}
