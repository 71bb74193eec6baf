// Residual sum, dropout and layer or RMS normalisation. A warp holds a row of up to 256 · CHUNKS
// columns in its registers, and a block is 8 warps.
#pragma once
#include "common.cuh"

// Runs the statement after it for each of the lane's runs of eight columns.
#define EACH_CHUNK(chunk, column, width) \
    EACH(chunk, CHUNKS) if (const int column = 256 * chunk + 8 * lane(); column < (width))

// Brings a row to a mean square of 1, with a mean of 0 if `centred`, and gives the factor that it applied.
template <int CHUNKS> INLINE float standardise(Eight (&row)[CHUNKS], int width, bool centred, float epsilon) {
    float sum = 0.0f, squares = 0.0f;
    EACH_CHUNK(chunk, column, width) EACH(i, 8) sum += row[chunk][i];
    const float mean = centred ? reduce_lanes<Sum>(sum) / width : 0.0f;
    EACH_CHUNK(chunk, column, width) EACH(i, 8) {
        row[chunk][i] -= mean;
        squares += row[chunk][i] * row[chunk][i];
    }
    const float factor = rsqrtf(reduce_lanes<Sum>(squares) / width + epsilon);
    EACH_CHUNK(chunk, column, width) EACH(i, 8) row[chunk][i] *= factor;
    return factor;
}

template <class T, int CHUNKS> struct AddNorm {
    Matrix<T> residual;
    const T* branch;
    const Mask* mask;
    const float *gain, *bias;
    T *sum, *normed;
    i64 centred;
    alignas(8) float epsilon;

    INLINE void run() const {
        const int width = residual.columns;
        const i64 row = 8 * blockIdx.x + warp(), start = row * width;
        if (row >= residual.rows) return;
        Eight values[CHUNKS] = {}, added[CHUNKS] = {};
        EACH_CHUNK(chunk, column, width) {
            values[chunk] = load(residual.data + start + column);
            if (branch) added[chunk] = load(branch + start + column);
        }
        if (branch) {
            EACH_CHUNK(chunk, column, width) {
                drop(added[chunk], mask, start + column);
                add(values[chunk], added[chunk]);
                store(sum + start + column, values[chunk]);
            }
        }
        standardise(values, width, centred, epsilon);
        EACH_CHUNK(chunk, column, width) {
            const Eight gains = load(gain + column), biases = bias ? load(bias + column) : Eight{};
            EACH(i, 8) values[chunk][i] = values[chunk][i] * gains[i] + biases[i];
            store(normed + start + column, values[chunk]);
        }
    }
};

// The grid strides over the rows. Each block leaves one row of partial sums for the gain's and the
// bias's gradients.
template <class T, int CHUNKS> struct AddNormBackward {
    Matrix<T> sum;
    const float* gain;
    const Mask* mask;
    const T *normed_gradient, *sum_gradient;
    T *residual_gradient, *branch_gradient;
    float *gain_partials, *bias_partials;
    i64 centred;
    alignas(8) float epsilon;

    INLINE void run() const {
        const int width = sum.columns;
        Eight of_gain[CHUNKS] = {}, of_bias[CHUNKS] = {};
        for (i64 row = 8 * blockIdx.x + warp(); row < sum.rows; row += 8 * gridDim.x) {
            const i64 start = row * width;
            Eight standard[CHUNKS] = {}, gradient[CHUNKS] = {};
            EACH_CHUNK(chunk, column, width) {
                standard[chunk] = load(sum.data + start + column);
                gradient[chunk] = load(normed_gradient + start + column);
            }
            const float factor = standardise(standard, width, centred, epsilon);
            float mean = 0.0f, slope = 0.0f;
            EACH_CHUNK(chunk, column, width) {
                const Eight gains = load(gain + column);
                EACH(i, 8) {
                    of_gain[chunk][i] += gradient[chunk][i] * standard[chunk][i];
                    of_bias[chunk][i] += gradient[chunk][i];
                    gradient[chunk][i] *= gains[i];
                    mean += gradient[chunk][i];
                    slope += gradient[chunk][i] * standard[chunk][i];
                }
            }
            mean = centred ? reduce_lanes<Sum>(mean) / width : 0.0f;
            slope = reduce_lanes<Sum>(slope) / width;
            EACH_CHUNK(chunk, column, width) {
                Eight found = sum_gradient ? load(sum_gradient + start + column) : Eight{};
                EACH(i, 8) found[i] += factor * (gradient[chunk][i] - mean - slope * standard[chunk][i]);
                store(residual_gradient + start + column, found);
                if (!branch_gradient) continue;
                drop(found, mask, start + column);
                store(branch_gradient + start + column, found);
            }
        }
        EACH(chunk, CHUNKS) {
            const int first = blockIdx.x * width + 256 * chunk;
            if (gain_partials) write_columns(gain_partials + first, width - 256 * chunk, of_gain[chunk]);
            if (bias_partials) write_columns(bias_partials + first, width - 256 * chunk, of_bias[chunk]);
        }
    }
};
