// Sums over rows, in an order that their number alone fixes.
//
// No kernel adds a float atomically. Where many blocks contribute to one gradient, each writes a
// row of partial sums, and this kernel adds the rows up.
#pragma once
#include "common.cuh"

// The twin of `Sum::MOST` in `src/program/sums.rs`.
constexpr int MOST_SUMS = 24;

// Each row of blocks takes one matrix. A block of 256 threads sums 64 columns, 32 rows at a time.
template <class T> struct ColumnSums {
    // Its rows are padded to a multiple of eight, with anything.
    struct Input {
        Matrix<void> matrix;
        i64 is_partial;
        float* totals;
    } inputs[MOST_SUMS];

    template <class Element> INLINE static Eight sum_rows(const Matrix<void>& matrix, i64 column) {
        const Element* first = static_cast<const Element*>(matrix.data) + column;
        const int rows = column < matrix.columns ? matrix.rows : 0;
        Eight sums{};
#pragma unroll 8
        for (int row = threadIdx.x / 8; row < rows; row += 32) add(sums, load(first + row * matrix.stride));
        return sums;
    }

    INLINE void run() const {
        const Input input = inputs[blockIdx.y];
        const i64 first = 64 * blockIdx.x, column = first + 8 * (threadIdx.x % 8);
        if (first >= input.matrix.columns) return;
        __shared__ Eight of_thread[32][8];
        of_thread[threadIdx.x / 8][threadIdx.x % 8] =
            input.is_partial ? sum_rows<float>(input.matrix, column) : sum_rows<T>(input.matrix, column);
        __syncthreads();
        if (threadIdx.x >= 64 || first + threadIdx.x >= input.matrix.columns) return;
        float total = 0.0f;
        EACH(row, 32) total += of_thread[row][threadIdx.x / 8][threadIdx.x % 8];
        input.totals[first + threadIdx.x] += total;
    }
};
