//! Files, functions, blocks and frames.

use std::collections::BTreeMap;

use crate::{Instr, PhysReg, Reg, Symbol, VReg};

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The embedded LLVM IR, without its YAML indentation.
    pub ir: Option<String>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// Line of the document's first key, from 1; 0 for a function that was built.
    pub line: u32,
    pub tracks_reg_liveness: bool,
    /// The text says `isSSA: true`. That is not printed, since `llc` works it out.
    pub claims_ssa: bool,
    /// The same for `noPhis`.
    pub claims_no_phis: bool,
    /// The same for `noVRegs`.
    pub claims_no_vregs: bool,
    /// From the `registers` table and from operands such as `%0:vgpr_32`.
    pub vregs: BTreeMap<VReg, VRegInfo>,
    /// The function-level `liveins` table.
    pub liveins: Vec<(Reg, Option<VReg>)>,
    /// `stack`, then `fixedStack`.
    pub stack: Vec<StackObject>,
    pub frame: FrameInfo,
    /// `None` where the document has no `machineFunctionInfo`: `llc` then takes it from the IR function.
    pub info: Option<MachineInfo>,
    /// What the embedded IR says of the function, if it defines it.
    pub ir: Option<IrFunction>,
    /// Top-level keys that have no field here.
    pub other_keys: OtherKeys,
    pub blocks: Vec<Block>,
}

impl Function {
    pub fn instrs(&self) -> impl Iterator<Item = &Instr> {
        self.blocks.iter().flat_map(|block| &block.instrs)
    }

    /// Whether some operand is one.
    pub fn has_virtual_registers(&self) -> bool {
        self.instrs().flat_map(Instr::regs).any(|operand| operand.is_virtual())
    }

    /// Declares a virtual register of `class` with a number that is not in use.
    pub fn new_vreg(&mut self, class: impl Into<Symbol>) -> VReg {
        let reg = VReg(self.vregs.last_key_value().map_or(0, |(last, _)| last.0 + 1));
        self.vregs.insert(reg, VRegInfo::of_class(class.into()));
        reg
    }
}

/// YAML entries kept so that printing loses nothing: each a key and its value as YAML text.
pub type OtherKeys = Vec<(Symbol, Box<str>)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VRegInfo {
    /// A register class such as `vgpr_32`; for GlobalISel, a bank or `_`.
    pub class: Symbol,
    /// The `name` of `%name`.
    pub name: Option<Box<str>>,
    /// A GlobalISel type such as `s32`.
    pub ty: Option<Symbol>,
    /// `preferred-register` and `flags`, where they are not empty.
    pub other_keys: OtherKeys,
}

impl VRegInfo {
    pub fn of_class(class: Symbol) -> VRegInfo {
        VRegInfo { class, name: None, ty: None, other_keys: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub id: BlockId,
    /// What stands between `bb.N` and the colon, such as `.entry (align 4)`.
    pub label: Box<str>,
    /// With their probabilities. `None` where the text leaves `llc` to infer them.
    pub successors: Option<Vec<(BlockId, Option<u32>)>>,
    /// With their lane masks.
    pub liveins: Vec<(Reg, Option<u64>)>,
    pub instrs: Vec<Instr>,
}

impl Block {
    /// The name of its block in the IR.
    pub fn name(&self) -> Option<&str> {
        self.label.strip_prefix('.')?.split([' ', '(']).next()
    }
}

/// `%stack.N` or `%fixed-stack.N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackRef {
    pub fixed: bool,
    pub id: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackKind {
    #[default]
    Default,
    SpillSlot,
    VariableSized,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackObject {
    pub id: StackRef,
    pub name: Option<Box<str>>,
    pub kind: StackKind,
    pub offset: i64,
    pub size: u64,
    pub alignment: Option<u64>,
    /// `stack-id: sgpr-spill`.
    pub sgpr_spill: bool,
    pub local_offset: Option<i64>,
    pub other_keys: OtherKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FrameInfo {
    pub stack_size: u64,
    pub max_alignment: Option<u64>,
    pub has_calls: bool,
    pub other_keys: OtherKeys,
}

/// `machineFunctionInfo`. A register is `None` where its key is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineInfo {
    pub is_entry_function: bool,
    pub no_signed_zeros: bool,
    pub scratch_rsrc: Option<Reg>,
    pub frame_offset: Option<Reg>,
    pub stack_pointer: Option<Reg>,
    pub wwm_reserved: Vec<PhysReg>,
    pub mode: ModeInfo,
    pub other_keys: OtherKeys,
}

/// The `mode` table. Every key defaults to true, as in `llc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModeInfo {
    pub ieee: bool,
    pub dx10_clamp: bool,
    pub fp32_input_denormals: bool,
    pub fp32_output_denormals: bool,
    pub fp64_fp16_input_denormals: bool,
    pub fp64_fp16_output_denormals: bool,
}

impl Default for ModeInfo {
    fn default() -> ModeInfo {
        ModeInfo {
            ieee: true,
            dx10_clamp: true,
            fp32_input_denormals: true,
            fp32_output_denormals: true,
            fp64_fp16_input_denormals: true,
            fp64_fp16_output_denormals: true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IrFunction {
    /// Such as `amdgpu_kernel`; `None` for the C convention.
    pub calling_convention: Option<Symbol>,
    /// String attributes such as `"target-features"="+wavefrontsize64"`, groups resolved. The module flag
    /// `amdgpu.sramecc` is among them, and `alignstack` without its value.
    pub attributes: BTreeMap<String, String>,
}
