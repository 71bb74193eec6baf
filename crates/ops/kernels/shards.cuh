// Adds the gradients of an update's shards in one fixed tree, which `subtrees` in `src/collective.rs` defines.
#pragma once
#include "common.cuh"

// The twin of `MAX_HEIGHT` in `src/gpu/route.rs`.
constexpr int MAX_HEIGHT = 10;

using Four = Run<float, 4>;

// The sum of one subtree. It is the twin of `Term` in `src/gpu/route.rs`.
struct Term {
    i64 offset, in_scratch, shards;
};

// Neighbouring subtrees from the left, which make up a larger subtree or the whole tree.
struct Terms {
    const Term* list;
    i64 count;
    const float *gradients, *scratch;

    INLINE Four at(const Term& term, i64 index) const {
        return load<4>((term.in_scratch ? scratch : gradients) + term.offset + index);
    }

    // The subtrees that wait for their right half are the bits of the number of shards seen so far.
    // Counting up therefore carries exactly where the tree adds.
    INLINE Four sum(i64 index) const {
        if (count == 1) return at(list[0], index);
        Four waiting[MAX_HEIGHT + 1] = {};
        u32 seen = 0;
        for (int place = 0; place < count; place++) {
            const Term term = list[place];
            Four carry = at(term, index);
            const u32 next = seen + static_cast<u32>(term.shards), cleared = seen & ~next, set = next & ~seen;
            EACH(height, MAX_HEIGHT + 1) {
                if (cleared >> height & 1) {
                    EACH(i, 4) carry[i] += waiting[height][i];
                }
                if (set >> height & 1) waiting[height] = carry;
            }
            seen = next;
        }
        Four total = {};
        EACH(height, MAX_HEIGHT + 1) {
            if (seen >> height & 1) {
                EACH(i, 4) total[i] += waiting[height][i];
            }
        }
        return total;
    }
};

// A thread sums four floats. The output may be one of the terms, and so may `zeroed`, if there is one.
struct AddShards {
    Terms terms;
    float* output;
    i64 count;
    float* zeroed;

    INLINE void run() const {
        const i64 index = 4 * global_thread();
        if (index >= count) return;
        store(output + index, terms.sum(index));
        if (zeroed) store(zeroed + index, Four{});
    }
};
