/* What a group's header says of 16 columns: weight = (value + offset) * scale. */
#pragma once

#include "isa/vec.h"

typedef struct {
    vf scale, offset;
} scaling;

/* For a scale that is a power of two: what it adds to the bits of each value in a BF16 pair. */
ALWAYS_INLINE vi scaling_exponents(scaling by) {
    vi high = vi_sub(vf_bits(by.scale), vf_bits(vf_set(1.0F)));
    return vi_or(high, vi_shr(high, 16));
}
