// The relative position bias of attention, whose grid has a row of blocks for each head.
#pragma once
#include "common.cuh"

constexpr int MAX_BUCKETS = 128;

// The twin of `AttendBias` in `src/program/call.rs`. With no bias, the table is null.
struct PositionBias {
    const float* table;
    i64 buckets;
    const int *queries, *keys;
    // The bucket of each offset from -reach to reach.
    const u32* of_offset;
    i64 reach;

    INLINE u32 bucket(int query, int key) const {
        const int offset = keys[key] - queries[query], most = reach;
        return of_offset[most + (offset < -most ? -most : offset > most ? most : offset)];
    }

    // Only a query and a key that it sees are sure to have positions.
    INLINE float at(int query, int key) const { return table ? table[bucket(query, key) * gridDim.y + blockIdx.y] : 0.0f; }
};

// One thread's part of the table's gradient. A warp writes its total to its own row of partials,
// so that nothing is added atomically.
struct BucketSums {
    float at[MAX_BUCKETS];

    INLINE void clear(int buckets) {
        for (int bucket = 0; bucket < buckets; bucket++) at[bucket] = 0.0f;
    }

    INLINE void write(int buckets, float* partials, i64 row) const {
        for (int bucket = 0; bucket < buckets; bucket++) {
            const float total = reduce_lanes<Sum>(at[bucket]);
            if (lane() == 0) partials[(row * buckets + bucket) * gridDim.y + blockIdx.y] = total;
        }
    }
};

// A thread adds one column of the partials to its total, in the order of the rows.
struct SumPartials {
    Matrix<float> partials;
    float* totals;

    INLINE void run() const {
        const i64 column = global_thread();
        if (column >= partials.columns) return;
        float sum = 0.0f;
#pragma unroll 8
        for (i64 row = 0; row < partials.rows; row++) sum += partials.row(row)[column];
        totals[column] += sum;
    }
};
