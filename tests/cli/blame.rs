use serde_json::json;

use crate::*;

const SATURATE: &str = "\
declare i32 @llvm.uadd.sat.i32(i32, i32)
define i32 @f(i32 %x) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1000)
  ret i32 %r
}
";

#[test]
fn the_pass_that_drops_a_clamp_is_named() {
    let run = Folder::with(&[("f.ll", SATURATE)]).run(&["blame", "f.ll", "--mcpu", "gfx803", "--json"]);
    assert!(run.verdicts().iter().any(|verdict| verdict == "proved"), "{run:?}");
    if llc().release() == 22 {
        assert_eq!(run.summary()["blamed"], json!([{ "function": "f", "pass": "si-fold-operands", "instance": 0 }]));
        assert_eq!(run.status, 1);
    }
}

#[test]
fn a_right_compile_blames_nothing() {
    let run = Folder::with(&[("f.ll", SATURATE)]).run(&["blame", "f.ll", "--mcpu", "gfx900", "--json"]);
    assert_eq!((&run.summary()["blamed"], &run.summary()["findings"]), (&json!([]), &json!(0)), "{run:?}");
}

#[test]
fn bad_ir_is_an_error() {
    let folder = Folder::with(&[("f.ll", &SATURATE.replace("ret i32", "ret i64")), ("f.mir", &function("f", SUB))]);
    folder.run(&["blame", "f.ll", "--mcpu", "gfx900"]).assert_error("f.ll:4:");
    folder.run(&["blame", "f.mir", "--mcpu", "gfx900"]).assert_error("this is MIR");
}

#[test]
fn it_is_named_in_a_kernel_too() {
    let kernel = "\
declare i32 @llvm.uadd.sat.i32(i32, i32)
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %x = load i32, ptr addrspace(1) %q
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1000)
  store i32 %r, ptr addrspace(1) %q
  ret void
}
";
    if llc().release() == 22 {
        let run = Folder::with(&[("k.ll", kernel)]).run(&["blame", "k.ll", "--mcpu", "gfx803", "--json"]);
        assert_eq!(run.summary()["blamed"][0]["pass"], "si-fold-operands", "{run:?}");
    }
}
