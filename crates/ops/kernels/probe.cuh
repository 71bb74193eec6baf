// The kernels with which `src/gpu/tuning.rs` learns whether two algorithms of a product give the same bits.
#pragma once
#include "common.cuh"

// Fills an operand, a thread for each element.
//
// In the product's even rows, the second half of the terms cancels the first. Only rounding errors
// are left there, so another order of the sum shows even in bf16. The odd rows show how the sum
// meets what is added to it.
template <class T> struct Probe {
    enum Role : i64 { LEFT, RIGHT, ADDED };

    Matrix<T> matrix;
    Role role;
    // Whether the terms of one sum lie in a column, and not in a row.
    i64 down_columns;

    INLINE void run() const {
        if (global_thread() >= matrix.rows * matrix.columns) return;
        const i64 row = global_thread() / matrix.columns, column = global_thread() % matrix.columns;
        const i64 terms = down_columns ? matrix.rows : matrix.columns;
        const i64 term = down_columns ? row : column, line = down_columns ? column : row;
        const bool mirrored = role != ADDED && 2 * term >= terms;
        const Mask source{{0x9e3779b9u * static_cast<u32>(role + 1), 0x85ebca6bu}, 0, 0.0f};
        const u32 bits = source.hash(static_cast<u32>(line * terms + (mirrored ? terms - 1 - term : term)));
        // Any sign and fraction, and a size from 2⁻⁷ to 2.
        float value = __uint_as_float((bits & 0x83ffffffu) | 0x3c000000u);
        if (role == LEFT && mirrored && line % 2 == 0) value = -value;
        if (role == ADDED && column % 2 == 0) value = 0.0f;
        put(matrix.row(row) + column, value);
    }
};

// Each thread hashes every so-manyth of `count` runs of 16 bytes.
struct Checksum {
    const Run<u32, 4>* input;
    i64 count;
    u32* hashes;

    INLINE void run() const {
        u32 hash = 0;
#pragma unroll 4
        for (i64 index = global_thread(); index < count; index += static_cast<i64>(gridDim.x) * blockDim.x) {
            const Run<u32, 4> words = input[index];
            EACH(i, 4) hash = Mask{{hash, 0}, 0, 0.0f}.hash(words[i]);
        }
        hashes[global_thread()] = hash;
    }
};
