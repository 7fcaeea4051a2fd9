//! `stoker check`: starts nothing and writes nothing.

use super::{Args, Outcome};
use crate::base::print::{remark, say};
use crate::config::{self, Loaded};
use crate::plan::settings::MASK;
use crate::protocol::Failure;

pub fn run(args: &Args) -> Outcome {
    let Loaded { mut tree, plan, mut errors, mut warnings } = config::load(&args.source());
    if errors.is_empty() {
        config::user_files::check(&plan, &mut errors, &mut warnings);
        warnings.extend(config::host::warnings(&plan));
    }
    warnings.iter().for_each(|warning| remark!("warning: {warning}"));
    errors.iter().for_each(|error| remark!("{error}"));
    if !errors.is_empty() {
        return Err(Failure::invalid(""));
    }
    if args.flag("json") {
        for key in plan.schema.keys.iter().filter(|key| key.secret && key.default.is_some()) {
            tree["settings"][key.section()]["keys"][key.short_name()]["default"] = MASK.into();
        }
        say!("{tree:#}");
    } else {
        let steps = plan.jobs.iter().filter(|job| job.step.is_some()).count();
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        say!("ok: {}, {}", counted(plan.jobs.len() - steps, "service"), counted(steps, "step"));
    }
    Ok(())
}
