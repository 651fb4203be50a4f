//! The RUN lines of a lit test. They are parsed, and never given to a shell.

use waveproof_isa::target::Target;

use super::flags;
use super::lit::{self, Directive, Features};
use crate::files::own_triple;
use crate::judge::PassSpec;
use crate::llc::Llc;

/// Why a file is skipped that has no line to skip.
pub const NONE: &str = "no RUN line runs llc";

/// One way to run `llc` on a file of MIR.
#[derive(Clone, Debug)]
pub struct PassRun {
    /// For a stretch of the pipeline, `FIRST..LAST`.
    pub pass: PassSpec,
    pub target: Target,
    /// The flags that select the passes.
    pub(super) selection: Vec<String>,
    /// The flags that tune them.
    pub(super) tuning: Vec<String>,
}

/// One way to compile a file of IR.
#[derive(Clone, Debug)]
pub struct CompileRun {
    pub target: Target,
    pub flags: Vec<String>,
}

pub(super) struct RunLine<T> {
    pub line: u32,
    /// Or why the line is skipped.
    pub run: Result<T, String>,
}

/// One entry for each `llc` command. Lines without one, such as those of FileCheck, give none.
pub(super) fn read<T>(
    text: &str,
    features: &Features,
    make: impl Fn(LlcCommand) -> Result<T, String>,
) -> Vec<RunLine<T>> {
    let directives = lit::directives(text);
    let excuse = directives.iter().find_map(|Directive { keyword, text, .. }| {
        let reason = match keyword.as_str() {
            "XFAIL:" => "meant to fail",
            "UNSUPPORTED:" => "marked as unsupported",
            _ => return None,
        };
        features.meet(text).map_or(Some("a condition for lit is malformed"), |holds| holds.then_some(reason))
    });
    let runs = |Directive { line, text, is_finished, .. }: &Directive| {
        let runs = if *is_finished { script_runs(text) } else { vec![Err("the RUN line is not finished".to_owned())] };
        let (line, make) = (*line, &make);
        runs.into_iter()
            .map(move |run| RunLine { line, run: excuse.map_or(run.and_then(make), |reason| Err(reason.to_owned())) })
    };
    directives.iter().filter(|directive| directive.keyword == "RUN:").flat_map(runs).collect()
}

/// The first whole compile that the RUN lines of `ir` ask of `llc`.
pub fn first_compile(ir: &str, llc: &Llc) -> Option<CompileRun> {
    read(ir, &Features::of(llc.banner()), |command| command.compile(ir)).into_iter().find_map(|line| line.run.ok())
}

fn script_runs(script: &str) -> Vec<Result<LlcCommand, String>> {
    let Some(words) = shlex::split(&script.replace('|', " | ")) else {
        return vec![Err("a quote is not closed".to_owned())];
    };
    let is_llc = |word: &String| word == "llc" || word == "%llc";
    let commands = words.split(|word| ["|", "&&", ";"].contains(&word.as_str()));
    let run = |command: &[String]| match command {
        [first, ..] if first == "not" => Err("meant to fail".to_owned()),
        [first, args @ ..] if is_llc(first) => match LlcCommand::of_args(&without_redirections(args))? {
            command if command.input.as_deref() == Some("%s") => Ok(command),
            _ => Err("the input is not the file itself".to_owned()),
        },
        [first, ..] => Err(format!("llc is run through `{first}`")),
        [] => unreachable!("the command holds `llc`"),
    };
    commands.filter(|command| command.iter().any(is_llc)).map(run).collect()
}

/// `< FILE` leaves `FILE` as an argument.
fn without_redirections(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let bare = word.trim_start_matches(['1', '2', '&']);
        if bare == ">" || bare == ">>" {
            words.next();
        } else if !bare.starts_with('>') && word != "<" {
            kept.push(word.trim_matches('<').to_owned());
        }
    }
    kept
}

/// The arguments of one `llc` command, as far as they may reach `llc` again.
#[derive(Clone, Default)]
pub struct LlcCommand {
    /// `None` for standard input.
    pub input: Option<String>,
    triple: Option<String>,
    arch: Option<String>,
    cpu: Option<String>,
    features: Vec<String>,
    passes: Vec<String>,
    start: Option<String>,
    stop: Option<String>,
    selection: Vec<String>,
    tuning: Vec<String>,
}

impl LlcCommand {
    fn add(&mut self, name: &str, value: Option<&str>) -> Result<(), String> {
        let text = value.map_or_else(|| format!("-{name}"), |value| format!("-{name}={value}"));
        match (name, value.map(str::to_owned)) {
            ("mtriple", value) => self.triple = value,
            ("march", value) => self.arch = value,
            ("mcpu", value) => self.cpu = value,
            ("mattr", value) => self.features.extend(value),
            ("run-pass" | "passes" | "start-before" | "start-after" | "stop-before" | "stop-after", Some(list)) => {
                match name.split('-').next() {
                    Some("start") => self.start = Some(list),
                    Some("stop") => self.stop = Some(list),
                    _ => self.passes.push(list),
                }
                self.selection.push(text);
            }
            _ if flags::is_ignored(name) => {}
            _ if flags::is_tuning(name, value) => self.tuning.push(text),
            _ => return Err(format!("the flag -{name} is not allowed")),
        }
        Ok(())
    }

    fn target(&self, own_triple: Option<&str>) -> Result<Target, String> {
        let triple = self.triple.as_deref().or(own_triple).or(self.arch.as_deref()).ok_or("no -mtriple")?;
        Target::new(triple, self.cpu.as_deref(), &self.features.join(",")).map_err(|error| error.to_string())
    }

    /// What the command does to MIR, or why that is not checked.
    pub fn passes(self) -> Result<PassRun, String> {
        let mut lists = self.selection.iter().filter_map(|flag| Some(flag.split_once('=')?.1));
        if let Some(pass) = lists.find_map(flags::unlisted_pass) {
            return Err(format!("`{pass}` is not known as a machine pass that only transforms"));
        }
        let pass = match (self.passes.join(","), &self.start, &self.stop) {
            (list, ..) if list == "none" => return Err("no pass is run".to_owned()),
            (list, ..) if !list.is_empty() => list,
            (_, Some(start), Some(stop)) => format!("{start}..{stop}"),
            (_, Some(_), None) => return Err("the output is not MIR".to_owned()),
            (_, None, _) => return Err("the run starts before instruction selection".to_owned()),
        };
        let target = self.target(None)?;
        Ok(PassRun { pass: PassSpec::Llc(pass), target, selection: self.selection, tuning: self.tuning })
    }

    /// What the command does to the module `ir`, or why that is not checked.
    pub fn compile(self, ir: &str) -> Result<CompileRun, String> {
        // Such a test often holds what the rest of the pipeline cannot compile.
        if !self.selection.is_empty() {
            return Err("only a part of the compile is run".to_owned());
        }
        Ok(CompileRun { target: self.target(own_triple(ir))?, flags: self.tuning })
    }

    /// Reads the arguments, or says why the command is not one to check.
    pub fn of_args(args: &[String]) -> Result<LlcCommand, String> {
        let mut command = LlcCommand::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let flag = arg.trim_start_matches('-');
            if arg == "-" {
                continue;
            } else if !arg.starts_with('-') {
                if command.input.replace(arg.clone()).is_some() {
                    return Err("llc has more than one input".to_owned());
                }
            } else if let Some((name, value)) = flag.split_once('=') {
                command.add(name, Some(value))?;
            } else {
                let value = if flags::TAKES_VALUE.contains(&flag) { args.next() } else { None };
                command.add(flag, value.map(String::as_str))?;
            }
        }
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags_of(script: &str) -> Result<String, String> {
        let [line] = read(script, &Features::of(""), LlcCommand::passes).try_into().ok().expect("one llc command");
        let RunLine { run, .. } = line;
        run.map(|run| [crate::llc::Llc::target_args(&run.target), run.selection, run.tuning].concat().join(" "))
    }

    #[test]
    fn spellings_agree() {
        let expected = "-mtriple=amdgcn -mcpu=gfx900 -run-pass=machine-cp";
        for script in [
            "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=machine-cp -o - %s | FileCheck %s",
            "# RUN: llc --march amdgcn -mcpu gfx900 \\\r\n# RUN:  -run-pass 'machine-cp' -x mir < %s 2>&1|FileCheck %s",
            "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -verify-machineinstrs -run-pass=machine-cp %s -o %t > %t.out",
        ] {
            assert_eq!(flags_of(script).as_deref(), Ok(expected), "{script}");
        }
    }

    #[test]
    fn pipelines_and_tuning_are_kept() {
        let flags =
            flags_of("# RUN: llc -mtriple=amdgcn -passes='require<live-vars>,greedy<sgpr>' -stress-regalloc=2 %s");
        assert_eq!(flags.unwrap(), "-mtriple=amdgcn -passes=require<live-vars>,greedy<sgpr> -stress-regalloc=2");
    }

    #[test]
    fn nothing_loads_or_writes_a_file() {
        for flag in [
            "-load=x.so",
            "--load-pass-plugin x.so",
            "@flags.txt",
            "-info-output-file=x",
            "-split-dwarf-output=x",
            "-amdgpu-module-splitting-print-module-dotcfg=x",
            "-regalloc-training-log=x",
            "-run-pass=dot-machine-cfg",
            "-passes=function(dot-cfg)",
            "-passes=insert-gcov-profiling",
            "$(touch x)",
        ] {
            assert!(flags_of(&format!("# RUN: llc -mtriple=amdgcn -run-pass=machine-cp {flag} %s")).is_err(), "{flag}");
        }
    }

    #[test]
    fn lines_meant_to_fail_are_skipped() {
        let flags = flags_of("# RUN: not --crash llc -mtriple=amdgcn -run-pass=machine-cp %s");
        assert_eq!(flags.unwrap_err(), "meant to fail");
    }

    #[test]
    fn directives_count_up_to_the_end_mark() {
        let run = "# RUN: llc -mtriple=amdgcn -run-pass=machine-cp %s\n";
        assert_eq!(flags_of(&format!("{run}# XFAIL: asserts, \\\n# XFAIL: *")).unwrap_err(), "meant to fail");
        assert_eq!(flags_of(&format!("# UNSUPPORTED: true\n{run}")).unwrap_err(), "marked as unsupported");
        assert!(flags_of(&format!("# UNSUPPORTED: system-windows\n{run}#END.\n# XFAIL: *\n{run}")).is_ok());
    }
}
