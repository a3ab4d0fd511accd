/* IEEE half precision and OCP E4M3, one value at a time. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define F16_LARGEST 65504.0F
#define E4M3_LARGEST 448.0F
/* An E4M3 byte's bits, moved into a half, stand for its value over this: subnormals too. */
#define E4M3_PER_HALF 256.0F

enum { E4M3_NAN = 0x7f };

static inline float f16_to_float(uint16_t half) {
    const uint32_t exponent = (half >> 10) & 31U, fraction = half & 1023U;
    float magnitude = (float)fraction * 0x1p-24F; /* a subnormal keeps its value */
    if (exponent != 0) {
        const uint32_t bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
        memcpy(&magnitude, &bits, sizeof magnitude);
    }
    return half & 0x8000U ? -magnitude : magnitude;
}

/* The exponent and fraction nearest to `size`, ties to even, in a type that has so many bits of
 * fraction, and whose least normal value is `least`. */
static inline uint32_t nearest_small_float(float size, int fraction_bits, float least) {
    if (size < least) {
        return (uint32_t)lrintf(size / least * (float)(1 << fraction_bits));
    }
    uint32_t bits, base;
    memcpy(&bits, &size, sizeof bits);
    memcpy(&base, &least, sizeof base);
    const int dropped = 23 - fraction_bits;
    bits += (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
    return ((bits - base) >> dropped) + (1U << fraction_bits);
}

static inline uint16_t f16_from_float(float value) {
    const uint32_t size = isnan(value) ? 0x7e00
                          : fabsf(value) >= 0x1p16F
                              ? 0x7c00
                              : nearest_small_float(fabsf(value), 10, 0x1p-14F);
    return (uint16_t)(size | (signbit(value) ? 0x8000U : 0));
}

/* The NaN becomes 480 / E4M3_PER_HALF. */
static inline uint16_t e4m3_as_half(uint8_t byte) {
    return (uint16_t)((byte & 0x80) << 8 | (byte & 0x7f) << 7);
}

static inline float e4m3_to_float(uint8_t byte) {
    return (byte & 0x7f) == E4M3_NAN ? NAN : f16_to_float(e4m3_as_half(byte)) * E4M3_PER_HALF;
}

static inline bool e4m3_has_nan(const uint8_t *bytes, size_t count, size_t stride) {
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= (bytes[i * stride] & 0x7f) == E4M3_NAN;
    }
    return found;
}

/* Of a finite value, saturating. */
static inline uint8_t e4m3_from_float(float value) {
    const float size = fabsf(value) < E4M3_LARGEST ? fabsf(value) : E4M3_LARGEST;
    return (uint8_t)(nearest_small_float(size, 3, 0x1p-6F) | (signbit(value) ? 0x80U : 0));
}
