//! Which of a RUN line's flags and passes reach `llc`. A test file is not trusted: `llc` has flags that load
//! plugins, and flags and passes that write files, so only what is listed here gets through.

/// Flags that only choose what is printed or checked, and where. They are dropped.
const IGNORED: [&str; 16] = [
    "o",
    "x",
    "filetype",
    "asm-verbose",
    "simplify-mir",
    "debug",
    "debug-only",
    "stats",
    "mir-debug-loc",
    "show-mc-encoding",
    "check-prefix",
    "verify-machineinstrs",
    "verify-each",
    "disable-output",
    "amdgpu-print-rp-downward",
    "experimental-debug-variable-locations",
];
const IGNORED_PREFIXES: [&str; 3] = ["print-", "pass-remarks", "verify-"];

/// Flags that may have their value as the next word.
pub(super) const TAKES_VALUE: [&str; 16] = [
    "o",
    "x",
    "filetype",
    "debug-only",
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "run-pass",
    "passes",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "stress-regalloc",
    "misched",
];

/// How the flags begin that tune a pass.
const TUNING_PREFIXES: [&str; 47] = [
    "O0",
    "O1",
    "O2",
    "O3",
    "aggressive-",
    "amdgpu-",
    "amdhsa-code-object-version",
    "branch-fold-",
    "combiner-",
    "denormal-fp-math",
    "disable-",
    "early-",
    "enable-amdgpu-",
    "enable-ipra",
    "enable-misched",
    "enable-new-pm",
    "enable-no-",
    "enable-post-misched",
    "enable-split-",
    "enable-subreg-liveness",
    "enable-tail-merge",
    "enable-unsafe-fp-math",
    "fast-isel",
    "fp-contract",
    "frame-pointer",
    "global-isel",
    "greedy-",
    "join-",
    "machine-sink-",
    "mem-intrinsic-expand-size",
    "memdep-",
    "misched",
    "new-reg-bank-select",
    "no-stack-slot-sharing",
    "optimize-regalloc",
    "regalloc",
    "schedmodel",
    "sgpr-regalloc",
    "simplifycfg-",
    "sink-insts-",
    "split-",
    "stress-",
    "structurizecfg-",
    "tail-",
    "trap-unreachable",
    "vgpr-regalloc",
    "wwm-regalloc",
];

/// How the names of machine passes begin, in both pass managers.
const PASS_PREFIXES: [&str; 56] = [
    "amdgpu-",
    "block-placement",
    "branch-",
    "dead-mi-",
    "detect-dead-lanes",
    "early-ifcvt",
    "early-machinelicm",
    "early-tailduplication",
    "finalize-isel",
    "gcn-",
    "greedy",
    "if-converter",
    "init-undef",
    "instruction-select",
    "legalizer",
    "live",
    "localizer",
    "localstackalloc",
    "machine",
    "mir-canonicalizer",
    "mir-namer",
    "none",
    "opt-phis",
    "peephole-opt",
    "phi-node-elimination",
    "post-RA-",
    "post-ra-",
    "postmisched",
    "postra",
    "process-imp-defs",
    "processimpdefs",
    "prolog",
    "reg-usage-",
    "regalloc",
    "regbankselect",
    "register-coalescer",
    "remove-",
    "removeredundantdebugvalues",
    "rename-independent-subregs",
    "require",
    "rewrite-partial-reg-uses",
    "shrink-wrap",
    "si-",
    "simple-register-coalescing",
    "slot",
    "stack-coloring",
    "stack-slot-coloring",
    "tailduplication",
    "two-address-instruction",
    "twoaddressinstruction",
    "unpack-mi-bundles",
    "finalize-mi-bundles",
    "unreachable-mbb-elimination",
    "verify",
    "virt-reg-rewriter",
    "virtreg",
];

/// No name with one of these words is let through, whatever it begins with.
const FILE_WORDS: [&str; 15] = [
    "print",
    "dump",
    "view",
    "dot",
    "dotcfg",
    "file",
    "dir",
    "path",
    "output",
    "plugin",
    "log",
    "model",
    "channel",
    "profile",
    "splitting",
];

fn is_listed(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix)) && !name.split('-').any(|word| FILE_WORDS.contains(&word))
}

pub(super) fn is_ignored(name: &str) -> bool {
    IGNORED.contains(&name) || IGNORED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn is_tuning(name: &str, value: Option<&str>) -> bool {
    let is_word = |value: &str| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_,".contains(&byte));
    is_listed(name, &TUNING_PREFIXES) && value.is_none_or(is_word)
}

/// The first name in a pass list, such as `require<live-vars>,greedy<sgpr>` or `greedy,1`, that is not allowed.
pub(super) fn unlisted_pass(list: &str) -> Option<&str> {
    let passes = list.split([',', '(', ')']).filter(|pass| !pass.is_empty() && pass.parse::<u32>().is_err());
    let is_allowed = |pass: &&str| {
        let name = pass.split('<').next().unwrap_or(pass);
        pass.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_<>;".contains(&byte))
            && (is_listed(name, &PASS_PREFIXES) || name == "function")
    };
    passes.into_iter().find(|pass| !is_allowed(pass))
}
