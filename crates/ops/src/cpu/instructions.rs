//! Which of the processor's instructions the kernels use.
//!
//! They use all that it has, unless `MMT_MAX_CPU_ISA` holds them to those of an older one.

use std::sync::LazyLock;

use pulp::Arch;

use crate::{Error, Result};

const VARIABLE: &str = "MMT_MAX_CPU_ISA";

#[derive(Clone, Copy, PartialEq)]
enum Cap {
    Avx2,
    /// Without its extensions for bf16 and int8.
    Avx512,
    None,
}

static CAP: LazyLock<Result<Cap, String>> = LazyLock::new(|| {
    match std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "" => Ok(Cap::None),
        "avx2" => Ok(Cap::Avx2),
        "avx512" => Ok(Cap::Avx512),
        other => Err(format!("{VARIABLE} is {other:?}; set it to avx2 or avx512, or unset it")),
    }
});

static ARCH: LazyLock<Arch> = LazyLock::new(|| match *CAP {
    #[cfg(target_arch = "x86_64")]
    Ok(Cap::Avx2) => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// Refuses a cap that it does not know.
pub(super) fn check() -> Result<()> {
    CAP.clone().map(drop).map_err(Error::Environment)
}

/// The widest vectors that may be used.
#[inline(always)]
pub(super) fn arch() -> Arch {
    *ARCH
}

/// Whether instructions for bf16 and int8 may be used, where the processor has them.
#[cfg(target_arch = "x86_64")]
pub(super) fn allows_extensions() -> bool {
    *CAP == Ok(Cap::None)
}
