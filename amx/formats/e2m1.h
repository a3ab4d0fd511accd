/* E2M1, the 4-bit float of MXFP4 and NVFP4. */
#pragma once

#include "formats/codes.h"

static const amx_bf16 values[16] = {0x0000, 0x3f00, 0x3f80, 0x3fc0, 0x4000, 0x4040, 0x4080, 0x40c0,
                                    0x8000, 0xbf00, 0xbf80, 0xbfc0, 0xc000, 0xc040, 0xc080, 0xc0c0};

/* Ties go to the even code, and what is past 6 to 6. */
static inline unsigned nearest_code(float value) {
    const float size = fabsf(value);
    const int code = (size > 0.25F) + (size >= 0.75F) + (size > 1.25F) + (size >= 1.75F) +
                     (size > 2.5F) + (size >= 3.5F) + (size > 5.0F);
    return (unsigned)code | (signbit(value) ? 8 : 0);
}

#if defined(AMX_BACKEND_AVX2)
#define WHOLE_IS_CODE 0
#define WHOLE_ZERO 12
#define WHOLE_UNIT 0.5F
static const uint8_t whole_values[16] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
#endif
