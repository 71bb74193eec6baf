// Every kernel, by the name that `src/gpu` launches it under, with its most threads per block.
#ifdef __CUDACC__
#include "device.cuh"
#endif

#include "activation.cuh"
#include "adam.cuh"
#include "attention.cuh"
#include "elementwise.cuh"
#include "embed.cuh"
#include "gate.cuh"
#include "losses.cuh"
#include "norm.cuh"
#include "probe.cuh"
#include "sums.cuh"

using f32 = float;

#define NORM_KERNELS(T, CHUNKS)                            \
    KERNEL(add_norm_##CHUNKS##_##T, 256, AddNorm<T, CHUNKS>) \
    KERNEL(add_norm_backward_##CHUNKS##_##T, 256, AddNormBackward<T, CHUNKS>)

#define ATTENTION_KERNELS(T, HEAD)                  \
    KERNEL(attend_##HEAD##_##T, 128, Attend<T, HEAD>) \
    KERNEL(attend_backward_##HEAD##_##T, 128, AttendBackward<T, HEAD>)

#define ACTIVATION_KERNELS(T, name, Curve)                       \
    KERNEL(name##_##T, 256, Activate<T, Curve>)                  \
    KERNEL(name##_backward_##T, 256, ActivateBackward<T, Curve>) \
    KERNEL(gated_##name##_##T, 256, Gated<T, Curve>)             \
    KERNEL(gated_##name##_backward_##T, 256, GatedBackward<T, Curve>)

#define KERNELS(T)                                     \
    KERNEL(relu_backward_##T, 256, ReluBackward<T>)    \
    KERNEL(dropout_##T, 256, Dropout<T>)               \
    KERNEL(gather_##T, 256, Gather<T>)                 \
    KERNEL(export_##T, 256, Convert<T, float>)         \
    KERNEL(column_sums_##T, 256, ColumnSums<T>)        \
    KERNEL(embed_##T, 256, Embed<T>)                   \
    KERNEL(scatter_##T, 256, Scatter<T>)               \
    KERNEL(probe_##T, 256, Probe<T>)                   \
    KERNEL(softmax_loss_##T, 1024, SoftmaxLoss<T>)     \
    KERNEL(top_k_##T, 1024, TopK<T>)                   \
    KERNEL(discriminate_##T, 128, Discriminate<T>)     \
    KERNEL(score_##T, 256, Score<T>)                   \
    KERNEL(score_backward_##T, 256, ScoreBackward<T>)  \
    KERNEL(blend_##T, 256, Blend<T>)                   \
    KERNEL(blend_backward_##T, 256, BlendBackward<T>)  \
    ACTIVATION_KERNELS(T, gelu, Gelu)                  \
    ACTIVATION_KERNELS(T, gelu_tanh, GeluTanh)         \
    ACTIVATION_KERNELS(T, swish, Swish)                \
    NORM_KERNELS(T, 1)                                 \
    NORM_KERNELS(T, 2)                                 \
    NORM_KERNELS(T, 4)                                 \
    NORM_KERNELS(T, 8)                                 \
    ATTENTION_KERNELS(T, 16)                           \
    ATTENTION_KERNELS(T, 32)                           \
    ATTENTION_KERNELS(T, 64)                           \
    ATTENTION_KERNELS(T, 128)

KERNELS(f32)
KERNELS(bf16)
KERNEL(narrow, 256, Convert<float, bf16>)
KERNEL(zero, 256, Zero)
KERNEL(scatter_rest, 256, ScatterRest)
KERNEL(checksum, 256, Checksum)
KERNEL(add_shards, 256, AddShards)
KERNEL(sum_share, 256, SumShare)
KERNEL(check_gradient, 256, CheckGradient)
KERNEL(adam, 256, Adam)
KERNEL(weights_checksum, 256, WeightsChecksum)
