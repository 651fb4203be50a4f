//! What a newer release of LLVM may write that this crate carries along without knowing its meaning.

use crate::{Function, OtherKeys};

/// Stands before an unknown key of `mode` in [`MachineInfo::other_keys`](crate::MachineInfo::other_keys).
pub(crate) const MODE_PREFIX: &str = "mode.";

// The keys of releases 14 to 24 that have no field of their own.
const FUNCTION_KEYS: &str = "alignment exposesReturnsTwice legalized regBankSelected selected failedISel hasWinCFI \
    noPhis isSSA noVRegs callsEHReturn callsUnwindInit hasEHCatchret hasEHContTarget hasEHScopes hasEHFunclets \
    isOutlined debugInstrRef failsVerification tracksDebugUserValues calleeSavedRegisters entry_values callSites \
    debugValueSubstitutions constants jumpTable machineMetadataNodes calledGlobals";
const FRAME_KEYS: &str = "isFrameAddressTaken isReturnAddressTaken hasStackMap hasPatchPoint offsetAdjustment \
    adjustsStack framePointerPolicy stackProtector functionContext maxCallFrameSize cvBytesOfCalleeSavedRegisters \
    hasOpaqueSPAdjustment hasVAStart hasMustTailInVarArgFunc hasTailCall isCalleeSavedInfoValid localFrameSize \
    savePoint restorePoint";
const OBJECT_KEYS: &str = "stack-id isImmutable isAliased callee-saved-register callee-saved-restored \
    debug-info-variable debug-info-expression debug-info-location";
const REGISTER_KEYS: &str = "preferred-register flags split-from assigned-phys";
const INFO_KEYS: &str = "explicitKernArgSize maxKernArgAlign ldsSize gdsSize dynLDSAlign isChainFunction memoryBound \
    waveLimiter hasSpilledSGPRs hasSpilledVGPRs hasNoWWMPoolSGPRSpillFallback numWaveDispatchSGPRs \
    numWaveDispatchVGPRs bytesInStackArgArea returnsVoid argumentInfo psInputAddr psInputEnable \
    maxMemoryClusterDWords highBitsOf32BitAddress occupancy spillPhysVGPRs scavengeFI vgprForAGPRCopy \
    sgprForEXECCopy longBranchReservedReg hasInitWholeWave dynamicVGPRBlockSize scratchReservedForDynamicVGPRs \
    numKernargPreloadSGPRs isWholeWaveFunction minNumAGPRs";

impl Function {
    /// Names the first header key or instruction flag that no known release has, such as `unknown key 'x' in
    /// frameInfo`. It may change what the function means, so no verdict on the function can be trusted.
    ///
    /// An unknown flag is kept in front of the opcode, as in `newflag V_ADD_F32_e64`.
    pub fn first_unknown(&self) -> Option<String> {
        let header =
            [(&self.other_keys, FUNCTION_KEYS, "the function"), (&self.frame.other_keys, FRAME_KEYS, "frameInfo")];
        let mut tables = (header.into_iter())
            .chain(self.info.iter().map(|info| (&info.other_keys, INFO_KEYS, "machineFunctionInfo")))
            .chain(self.stack.iter().map(|object| (&object.other_keys, OBJECT_KEYS, "a stack object")))
            .chain(self.vregs.values().map(|info| (&info.other_keys, REGISTER_KEYS, "a register")));
        let key =
            tables.find_map(|(keys, known, place)| Some(format!("unknown key '{}' in {place}", unknown(keys, known)?)));
        key.or_else(|| {
            let (flags, opcode) = self.instrs().find_map(|instr| instr.opcode.as_str().rsplit_once(' '))?;
            Some(format!("unknown instruction flag '{flags}' on {opcode}"))
        })
    }
}

/// `llc` prints every key, so one that is off or empty says nothing. The keys of `mode` are on by default.
fn unknown(keys: &OtherKeys, known: &str) -> Option<&'static str> {
    let is_off = |value: &str| matches!(value.trim(), "" | "false" | "0" | "[]" | "{}" | "''");
    let telling = keys.iter().filter(|(key, value)| key.starts_with(MODE_PREFIX) || !is_off(value));
    telling.map(|(key, _)| key.as_str()).find(|key| !known.split(' ').any(|name| name == *key))
}
