//! Opens the engine on which a command translates.

use mmt_ops::{Alone, Engine, Error, Gpu, Kernels, Layout, Precision, Result};
use mmt_translate_protocol::Device;

/// Gives an engine for `layout`, and a warning if it has the slow kernels.
pub(crate) fn open(device: Device, layout: &Layout) -> Result<(Box<dyn Engine>, Option<String>)> {
    let is_gpu = is_gpu(device);
    let gpu = Gpu { ordinal: 0, precision: Precision::Bf16, graphs: false, peers: None };
    fastest(|kernels| match is_gpu {
        true => mmt_ops::open_cuda(layout, kernels, &gpu),
        false => mmt_ops::open_cpu(layout, kernels, Box::<Alone>::default()),
    })
}

pub(crate) fn is_gpu(device: Device) -> bool {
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
