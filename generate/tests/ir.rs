//! The IR generator against real `llc`.

use std::io::Write;
use std::process::{Command, Stdio};

use arbitrary::Unstructured;
use waveproof_driver::llc::Llc;
use waveproof_generate::ir::syntax::{Function, module_text, read};
use waveproof_generate::ir::{Generator, generate};
use waveproof_isa::target::Target;

fn target(cpu: &str) -> Target {
    Target::new("amdgcn-amd-amdhsa", Some(cpu), "").unwrap()
}

fn sample(target: &Target, seed: u64, count: u64) -> Vec<Function> {
    (0..count).map(|at| Generator::new(target, seed + at).next(&format!("f{at}")).0).collect()
}

#[test]
fn the_verifier_accepts_functions_and_their_mutants() {
    let llc = Llc::find(None).unwrap();
    if llc.skips_test_that_needs(22) {
        return;
    }
    for (seed, cpu) in (0..).step_by(10_000).zip(["gfx700", "gfx950", "gfx1200"]) {
        let (target, mut functions) = (target(cpu), sample(&target(cpu), seed, 2000));
        let mut generator = Generator::new(&target, seed);
        let mutants: Vec<Function> = (0..1000).map(|at| generator.mutant(&functions, &format!("m{at}")).0).collect();
        functions.extend(mutants);
        let mut command = Command::new(llc.path());
        command.args(Llc::target_args(&target)).args(["-O0", "-stop-after=verify", "-o", "/dev/null"]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(module_text(functions.iter()).as_bytes()).unwrap();
        let finished = child.wait_with_output().unwrap();
        assert!(finished.status.success(), "{cpu}: {:.2000}", String::from_utf8_lossy(&finished.stderr));
    }
}

#[test]
fn what_is_printed_is_read_back() {
    for function in sample(&target("gfx1100"), 0, 2000) {
        let text = module_text([&function].into_iter());
        let read = read(&text).remove(0).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
        assert_eq!(module_text([&read].into_iter()), text);
        assert!(read.instrs().zip(function.instrs()).all(|(ours, theirs)| ours.ty == theirs.ty), "{text}");
    }
}

#[test]
fn a_function_with_unknown_syntax_is_named_with_its_line() {
    let text = "define i32 @good(i32 %0) #0 {\n  %2 = add nsw i32 %0, 1, !dbg !7\n  ret i32 %2\n}\n\
                define void @bad() {\n  %x = va_arg ptr null, i32\n  ret void\n}\n\
                attributes #0 = { nounwind \"a\"=\"b c\" }";
    let [good, bad] = read(text).try_into().unwrap();
    let expected =
        "define i32 @good(i32 %n.0) nounwind \"a\"=\"b c\" {\n  %n.2 = add nsw i32 %n.0, 1\n  ret i32 %n.2\n}\n";
    assert_eq!(good.unwrap().to_string(), expected);
    assert_eq!(bad.map_err(|error| (error.function, error.line)), Err(("bad".to_owned(), 6)));
}

#[test]
fn functions_are_small_and_mostly_straight() {
    let functions = sample(&target("gfx900"), 0, 1000);
    let lengths: usize = functions.iter().map(|function| function.instrs().count()).sum();
    assert!((4000..14_000).contains(&lengths), "{lengths}");
    assert!((20..300).contains(&functions.iter().filter(|function| function.blocks.len() > 1).count()));
    assert_eq!(functions, sample(&target("gfx900"), 0, 1000));
    assert!(generate(&mut Unstructured::new(&[]), &target("gfx900"), "f").instrs().count() > 1);
}
