use std::collections::BTreeMap;

use serde_json::json;
use waveproof_isa::table::{self, Encoding, Form, Slot, Traits};

use crate::args::TargetArgs;
use crate::output::{Exit, Output};

/// List the ALU opcodes that are modelled on a target
#[derive(clap::Args)]
#[command(after_help = "\
Memory, control flow and generic opcodes such as COPY are modelled too, and are not listed.

Examples:
  waveproof opcodes --mcpu gfx900
  waveproof opcodes --mcpu gfx1100 v_fma --operands")]
pub struct Args {
    /// List only opcodes whose name contains this, in either case
    filter: Option<String>,
    /// Show each opcode on its own line, with its operands
    #[arg(long)]
    operands: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, output: &mut Output) -> anyhow::Result<Exit> {
    let (target, filter) = (args.target.target()?, args.filter.unwrap_or_default().to_uppercase());
    let mut operations = BTreeMap::<&str, Vec<&Form>>::new();
    for form in table::forms(&target).iter().filter(|form| form.name.to_uppercase().contains(&filter)) {
        operations.entry(if form.encoding == Encoding::Dual { "V_DUAL" } else { form.base() }).or_default().push(form);
    }
    for (operation, forms) in &operations {
        for form in forms {
            let operands: Vec<String> = form.slots.iter().map(Slot::to_string).collect();
            let exact = !form.is(Traits::APPROXIMATE);
            output.object(
                &json!({ "opcode": form.name.as_str(), "operation": operation, "exact": exact, "operands": operands }),
            );
            if args.operands {
                output.text(format_args!("{} {}{}", form.name, operands.join(", "), remark(form)));
            }
        }
        if !args.operands {
            output.text(format_args!("{operation:28} {}", encodings(forms)).to_string().trim_end());
        }
    }
    let opcodes: usize = operations.values().map(Vec::len).sum();
    output.text(format_args!("{opcodes} opcodes of {} operations", operations.len()));
    output.summary.extra.insert("opcodes".into(), opcodes.into());
    Ok(Exit::Accepted)
}

fn remark(form: &Form) -> &'static str {
    if form.is(Traits::APPROXIMATE) { "  (uninterpreted)" } else { "" }
}

/// What the names of `forms` add to their operation's.
fn encodings(forms: &[&Form]) -> String {
    if forms[0].encoding == Encoding::Dual {
        return format!("{} pairs", forms.len());
    }
    let stem = forms[0].base().trim_end_matches("_nosdst");
    let ending = |form: &&Form| form.name[stem.len()..].replace("_nosdst", "").trim_start_matches('_').to_owned();
    let endings: Vec<String> = forms.iter().map(ending).collect();
    endings.join(" ") + remark(forms[0])
}
