//! `stoker check`: starts nothing and writes nothing.

use super::{Args, Outcome};
use crate::base::print::{remark, say};
use crate::base::text::printable;
use crate::config::{self, DEFAULT_PATH, Loaded, Plain, Reader};
use crate::plan::settings::MASK;
use crate::protocol::Failure;
use crate::tools::sysroot::Sysroot;

pub fn run(args: &Args) -> Outcome {
    let image = args.root()?.map(Sysroot::new);
    let reader: &dyn Reader = image.as_ref().map_or(&Plain, |image| image);
    let source = args.source();
    // As for every other command, a path that is given is one of this machine's.
    let own_reader = if source.path == DEFAULT_PATH { reader } else { &Plain };
    let Loaded { mut tree, plan, mut errors, mut warnings } =
        config::load_with(&source, own_reader);
    if errors.is_empty() {
        config::user_files::check(&plan, reader, &mut errors, &mut warnings);
        warnings.extend(config::host::warnings(&plan, reader, image.is_some()));
        #[cfg(feature = "inspect")]
        warnings.extend(config::lookalikes::warnings(&source, own_reader));
    }
    warnings.iter().for_each(|warning| remark!("warning: {}", printable(warning)));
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
