//! Writes the man page and the shells' completions from the tables of commands and options.
//!
//! Usage: cargo run --example manual SHARE_FOLDER

use std::path::Path;
use stokerd::internals::base::text::has_word;
use stokerd::internals::cli::args::{COMMON, OPTIONS, Spec};
use stokerd::internals::cli::{COMMANDS, Command, help};
use stokerd::internals::config::builtin::PRESETS;

/// Prints what may come next, given the words so far. All three shells run it with `sh`.
const OFFERS: &str = include_str!("offers.sh.in");
const BASH: &str = include_str!("stoker.bash.in");
const FISH: &str = include_str!("stoker.fish.in");
const ZSH: &str = include_str!("stoker.zsh.in");
const MAN: &str = include_str!("stoker.1.in");

fn commands() -> impl Iterator<Item = &'static Command> {
    COMMANDS.iter().filter(|command| !command.summary.is_empty())
}

fn spellings(spec: &Spec, between: &str) -> String {
    let short = spec.short.map(|letter| format!("-{letter}{between}")).unwrap_or_default();
    format!("{short}--{}", spec.long)
}

fn man_page() -> String {
    let item = |head: &str, text: &str| format!(".It Cm \"{}\"\n\\&{text}.", head.trim_end());
    let options = |is_common| {
        let specs = OPTIONS.iter().filter(|spec| has_word(COMMON, spec.long) == is_common);
        let head = |spec| format!("{} {}", spellings(spec, ", "), spec.value);
        specs.map(|spec| item(&head(spec), spec.help)).collect::<Vec<_>>().join("\n")
    };
    let usage = |command| help::usage(command).replacen("stoker ", "", 1);
    let commands: Vec<_> = commands().map(|it| item(&usage(it), it.summary)).collect();
    MAN.replace("@COMMANDS@", &commands.join("\n"))
        .replace("@COMMON_OPTIONS@", &options(true))
        .replace("@OPTIONS@", &options(false))
}

/// The shell command that offers an option's values.
fn values(spec: &Spec) -> String {
    let is_literal = |word: &&str| word.starts_with(|first: char| first.is_ascii_lowercase());
    let words = match spec.value {
        "PATH" | "DIR" => return "echo :files".into(),
        _ if spec.long == "preset" => PRESETS.names(),
        choices => choices.split('|').filter(is_literal).collect(),
    };
    format!("words {}", words.join(" "))
}

/// The shell command that offers a command's operands.
fn operands(command: &Command) -> &'static str {
    match command.operands.trim_matches(['[', ']', '.']) {
        "NAME" => "names",
        "SECTION.KEY" => "keys",
        "SECTION.KEY=VALUE" => "keys =",
        "UNIT" => "echo :files",
        _ => ":",
    }
}

fn offers() -> String {
    let long =
        |names: &str| names.split_whitespace().map(|it| format!(" --{it}")).collect::<String>();
    let arms = |arm: &dyn Fn(&Command) -> String| {
        commands().map(|it| format!("    {}) {} ;;\n", it.name, arm(it))).collect::<String>()
    };
    let valued = || OPTIONS.iter().filter(|spec| !spec.value.is_empty());
    let value_arms =
        valued().map(|it| format!("    {}) {} ;;\n", spellings(it, " | "), values(it)));
    OFFERS
        .replace(
            "@VALUED@",
            &valued().map(|it| spellings(it, " | ")).collect::<Vec<_>>().join(" | "),
        )
        .replace("@VALUES@\n", &value_arms.collect::<String>())
        .replace("@COMMON@", &long(COMMON))
        .replace("@OPTIONS@\n", &arms(&|it| format!("words{}", long(it.options))))
        .replace("@COMMANDS@", &commands().map(|it| it.name).collect::<Vec<_>>().join(" "))
        .replace("@OPERANDS@\n", &arms(&|it| operands(it).into()))
}

fn main() -> std::io::Result<()> {
    let share = std::env::args().nth(1).expect("usage: manual SHARE_FOLDER");
    let offers = offers();
    assert!(!offers.contains(['\'', '\\']), "the shells do not quote these alike");
    let files = [
        ("man/man1/stoker.1", man_page()),
        ("bash-completion/completions/stoker", BASH.replace("@OFFERS@", &offers)),
        ("zsh/site-functions/_stoker", ZSH.replace("@OFFERS@", &offers)),
        ("fish/vendor_completions.d/stoker.fish", FISH.replace("@OFFERS@", &offers)),
    ];
    files.into_iter().try_for_each(|(name, text)| {
        let path = Path::new(&share).join(name);
        std::fs::create_dir_all(path.parent().expect("a folder"))?;
        std::fs::write(path, text)
    })
}
