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
    INLINE float at(int query, int key) const { return table[bucket(query, key) * gridDim.y + blockIdx.y]; }
};

// One thread's part of the table's gradient. A warp writes its total to a row of partial sums.
struct BucketSums {
    float at[MAX_BUCKETS];

    INLINE void clear(int buckets) {
        for (int bucket = 0; bucket < buckets; bucket++) at[bucket] = 0.0f;
    }

    INLINE void write(int buckets, float* partials) const {
        for (int bucket = 0; bucket < buckets; bucket++) {
            const float total = reduce_lanes<Sum>(at[bucket]);
            if (lane() == 0) partials[bucket * gridDim.y + blockIdx.y] = total;
        }
    }
};
