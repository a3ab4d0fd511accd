#include "isa/vec_tables.h"

#define EACH_4(X, i) X(i), X((i) + 1), X((i) + 2), X((i) + 3)
#define EACH_16(X, i) EACH_4(X, i), EACH_4(X, (i) + 4), EACH_4(X, (i) + 8), EACH_4(X, (i) + 12)
#define EACH_64(X, i)                                                                              \
    EACH_16(X, i), EACH_16(X, (i) + 16), EACH_16(X, (i) + 32), EACH_16(X, (i) + 48)
#define EACH_128(X, i) EACH_64(X, i), EACH_64(X, (i) + 64)

/* Which of the stored values belongs at a place; a control byte of 0x80 gives zero. */
#define RANK(mask, at) ((unsigned)__builtin_popcount((mask) & ((1U << (at)) - 1)))
#define BYTE(mask, at) ((uint64_t)((mask) >> (at)&1 ? RANK(mask, at) : 0x80) << 8 * (at))
#define WORD(mask, at) ((mask) >> (at)&1 ? 0x01008080U + 0x02020000U * RANK(mask, at) : 0x80808080U)
#define BYTES(m)                                                                                   \
    (BYTE(m, 0) | BYTE(m, 1) | BYTE(m, 2) | BYTE(m, 3) | BYTE(m, 4) | BYTE(m, 5) | BYTE(m, 6) |    \
     BYTE(m, 7))
#define WORDS(m)                                                                                   \
    {                                                                                              \
        WORD(m, 0), WORD(m, 1), WORD(m, 2), WORD(m, 3), WORD(m, 4), WORD(m, 5), WORD(m, 6),        \
            WORD(m, 7)                                                                             \
    }

_Alignas(64) const uint64_t amx_spread_bytes[256] = {EACH_128(BYTES, 0), EACH_128(BYTES, 128)};
_Alignas(64) const uint32_t amx_spread_words[256][8] = {EACH_128(WORDS, 0), EACH_128(WORDS, 128)};

/* A subnormal is shifted up until its top bit is the implied one. */
#define SHIFTED(code, by) (((code) << (by)) * 16 + (112 - (by)) * 128)
#define E4M3(code)                                                                                 \
    ((code) >= 8   ? SHIFTED(code, 0)                                                              \
     : (code) >= 4 ? SHIFTED(code, 1)                                                              \
     : (code) >= 2 ? SHIFTED(code, 2)                                                              \
                   : (code)*SHIFTED(1, 3))
#define LOW(code) (E4M3(code) & 255)
#define HIGH(code) (E4M3(code) >> 8 & 255)

_Alignas(64) const uint8_t amx_e4m3_bytes[2][128] = {{EACH_128(LOW, 0)}, {EACH_128(HIGH, 0)}};
