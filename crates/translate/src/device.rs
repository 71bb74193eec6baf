//! Opens the engine on which a command translates.

use mmt_model::StepSize;
use mmt_ops::{Alone, Engine, Error, Gpu, Kernels, Layout, Result};
use mmt_translate_protocol::{Device, Precision};

/// A device, and a precision that it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Backend {
    Cpu(mmt_ops::Precision),
    CpuInt8,
    Gpu(mmt_ops::Precision),
}

impl Backend {
    pub fn choose(device: Device, precision: Option<Precision>) -> Result<Self, String> {
        use mmt_ops::Precision::{Bf16, F32};
        Ok(match (is_gpu(device), precision) {
            (false, None | Some(Precision::F32)) => Self::Cpu(F32),
            (false, Some(Precision::Bf16)) => Self::Cpu(Bf16),
            (false, Some(Precision::Int8)) => Self::CpuInt8,
            (true, Some(Precision::F32)) => Self::Gpu(F32),
            (true, None | Some(Precision::Bf16)) => Self::Gpu(Bf16),
            (true, Some(Precision::Int8)) => {
                return Err(
                    "int8 runs only on a CPU, and the device is a GPU; use `--device cpu`, \
                            or leave out `--precision` to translate in bf16 on the GPU"
                        .into(),
                );
            }
        })
    }

    /// The step that gives the highest throughput.
    pub fn step(self) -> StepSize {
        match self {
            Self::Cpu(_) | Self::CpuInt8 => StepSize::for_cores(rayon::current_num_threads()),
            Self::Gpu(_) => StepSize::LARGE,
        }
    }

    /// Gives an engine for `layout`, and a warning if it has the slow kernels.
    pub fn open(self, layout: &Layout) -> Result<(Box<dyn Engine>, Option<String>)> {
        fastest(|kernels| match self {
            Self::Cpu(precision) => mmt_ops::open_cpu_with_precision(
                layout,
                kernels,
                precision,
                Box::<Alone>::default(),
            ),
            Self::CpuInt8 => mmt_ops::open_cpu_int8(layout),
            Self::Gpu(precision) => {
                let gpu = Gpu { ordinal: 0, precision, graphs: false, peers: None };
                mmt_ops::open_cuda(layout, kernels, &gpu)
            }
        })
    }
}

fn is_gpu(device: Device) -> bool {
    match device {
        Device::Auto => mmt_ops::gpu_count().is_ok_and(|count| count > 0),
        Device::Cpu => false,
        Device::Cuda => true,
    }
}

/// A model that was trained with `kernels: candle` may have a shape that the fused kernels lack.
fn fastest<T>(open: impl Fn(Kernels) -> Result<T>) -> Result<(T, Option<String>)> {
    match open(Kernels::Fused) {
        Err(Error::Unsupported(cause)) => {
            let warning = format!(
                "translating with Candle's slower kernels, because the fused GPU kernels cannot \
                 run this model: {cause}; `--device cpu` has fused kernels for every model"
            );
            Ok((open(Kernels::Candle)?, Some(warning)))
        }
        opened => Ok((opened?, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slow_kernels_come_only_with_a_warning_that_gives_the_cause() {
        assert_eq!(fastest(Ok).unwrap(), (Kernels::Fused, None));

        let failing = |error: fn() -> Error| {
            fastest(|kernels| if kernels == Kernels::Fused { Err(error()) } else { Ok(kernels) })
        };
        let (kernels, warning) =
            failing(|| Error::Unsupported("width / heads is 24".into())).unwrap();
        assert_eq!(kernels, Kernels::Candle);
        assert!(warning.unwrap().contains("width / heads is 24"));
        assert!(matches!(failing(|| Error::NoCuda), Err(Error::NoCuda)));
    }
}
