/* AVX-512 instructions that our kernels use or that we patch, against scalar C. Each runs with a
 * register, a memory and a broadcast operand: unmasked, merging and zeroing. The memory operands
 * have compressed 8-bit displacements. On a host with AVX-512, this checks the references. */
#include "selftest.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 64 };

typedef union {
    uint8_t u8[64];
    int8_t s8[64];
    uint16_t u16[32];
    int16_t s16[32];
    uint32_t u32[16];
    float f32[16];
    uint64_t u64[8];
} vector;

/* zmm0 = instruction(zmm1, zmm2 or memory), under k1. */
typedef struct {
    vector old, a, b;
    uint64_t mask;
} operands;

enum { REGISTER, MEMORY, BROADCAST };
enum { UNMASKED, MERGING, ZEROING, MASKINGS };

#define EXECUTE(text)                                                                              \
    __asm__ volatile("vmovdqu64 (%0), %%zmm0; vmovdqu64 64(%0), %%zmm1;"                           \
                     "vmovdqu64 128(%0), %%zmm2; kmovq 192(%0), %%k1;" text                        \
                     "; vmovdqu64 %%zmm0, (%1)"                                                    \
                     :                                                                             \
                     : "r"(in), "r"(out)                                                           \
                     : "xmm0", "xmm1", "xmm2", "k1", "memory")

#define CASES(source, text)                                                                        \
    case (source)*MASKINGS + UNMASKED:                                                             \
        EXECUTE(text);                                                                             \
        return true;                                                                               \
    case (source)*MASKINGS + MERGING:                                                              \
        EXECUTE(text "%{%%k1%}");                                                                  \
        return true;                                                                               \
    case (source)*MASKINGS + ZEROING:                                                              \
        EXECUTE(text "%{%%k1%}%{z%}");                                                             \
        return true;

#define FROM_REGISTER(head, reg, tail) CASES(REGISTER, head " %%" reg "2, " tail)
#define FROM_EITHER(head, reg, tail)                                                               \
    FROM_REGISTER(head, reg, tail) CASES(MEMORY, head " 128(%0), " tail)
#define FROM_ANY(head, reg, tail)                                                                  \
    FROM_EITHER(head, reg, tail) CASES(BROADCAST, head " 128(%0)%{1to16%}, " tail)

#define UNARY "%%zmm0"
#define BINARY "%%zmm1, %%zmm0"

/* Defines run_NAME, which tells whether the instruction has the given form. */
#define INSTRUCTION(name, cases)                                                                   \
    __attribute__((target("avx512bw"))) static bool run_##name(int form, const operands *in,       \
                                                               vector *out) {                      \
        switch (form) { cases }                                                                    \
        return false;                                                                              \
    }

/* Each instruction is followed by its definition: the value of result lane i. */

INSTRUCTION(vdpbf16ps, FROM_ANY("vdpbf16ps", "zmm", BINARY))
static uint32_t vdpbf16ps(const operands *x, size_t i) {
    const uint16_t *a = &x->a.u16[2 * i], *b = &x->b.u16[2 * i];
    const float odd = flushed_fma(bf16_value(a[1]), bf16_value(b[1]), x->old.f32[i]);
    return bits_of(flushed_fma(bf16_value(a[0]), bf16_value(b[0]), odd));
}

INSTRUCTION(vpdpbusd, FROM_ANY("vpdpbusd", "zmm", BINARY))
static uint32_t vpdpbusd(const operands *x, size_t i) {
    uint32_t sum = x->old.u32[i];
    for (size_t j = 4 * i; j < 4 * i + 4; j++) {
        sum += x->a.u8[j] * x->b.s8[j];
    }
    return sum;
}

static int64_t clamped(int64_t value, int64_t lowest, int64_t highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static int64_t word_products(const operands *x, size_t i) {
    const int16_t *a = &x->a.s16[2 * i], *b = &x->b.s16[2 * i];
    return (int64_t)a[0] * b[0] + (int64_t)a[1] * b[1];
}

INSTRUCTION(vpdpwssds, FROM_ANY("vpdpwssds", "zmm", BINARY))
static uint32_t vpdpwssds(const operands *x, size_t i) {
    return clamped((int32_t)x->old.u32[i] + word_products(x, i), INT32_MIN, INT32_MAX);
}

INSTRUCTION(vpmaddwd, FROM_EITHER("vpmaddwd", "zmm", BINARY))
static uint32_t vpmaddwd(const operands *x, size_t i) { return word_products(x, i); }

INSTRUCTION(vpmaddubsw, FROM_EITHER("vpmaddubsw", "zmm", BINARY))
static uint32_t vpmaddubsw(const operands *x, size_t i) {
    const int sum = x->a.u8[2 * i] * x->b.s8[2 * i] + x->a.u8[2 * i + 1] * x->b.s8[2 * i + 1];
    return clamped(sum, INT16_MIN, INT16_MAX);
}

static uint32_t to_bf16(float value) {
    const uint32_t bits = bits_of(flushed(value));
    return isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INSTRUCTION(vcvtneps2bf16, FROM_ANY("vcvtneps2bf16", "zmm", "%%ymm0"))
static uint32_t vcvtneps2bf16(const operands *x, size_t i) { return to_bf16(x->b.f32[i]); }

INSTRUCTION(vcvtne2ps2bf16, FROM_ANY("vcvtne2ps2bf16", "zmm", BINARY))
static uint32_t vcvtne2ps2bf16(const operands *x, size_t i) {
    return to_bf16(i < 16 ? x->b.f32[i] : x->a.f32[i - 16]);
}

INSTRUCTION(vscalefps, FROM_ANY("vscalefps", "zmm", BINARY))
static uint32_t vscalefps(const operands *x, size_t i) {
    return bits_of(ldexpf(x->a.f32[i], (int)floorf(x->b.f32[i])));
}

/* The immediates ask for rounding down, to quarters; and to the nearest integer. */
INSTRUCTION(vrndscaleps, FROM_ANY("vrndscaleps $0x29,", "zmm", UNARY))
static uint32_t vrndscaleps(const operands *x, size_t i) {
    return bits_of(floorf(x->b.f32[i] * 4) / 4);
}

INSTRUCTION(vreduceps, FROM_ANY("vreduceps $0x08,", "zmm", UNARY))
static uint32_t vreduceps(const operands *x, size_t i) {
    return bits_of(x->b.f32[i] - rintf(x->b.f32[i]));
}

INSTRUCTION(vrcp14ps, FROM_ANY("vrcp14ps", "zmm", UNARY))
static uint32_t vrcp14ps(const operands *x, size_t i) { return bits_of(1 / x->b.f32[i]); }

INSTRUCTION(vrsqrt14ps, FROM_ANY("vrsqrt14ps", "zmm", UNARY))
static uint32_t vrsqrt14ps(const operands *x, size_t i) { return bits_of(1 / sqrtf(x->b.f32[i])); }

INSTRUCTION(vpermw, FROM_EITHER("vpermw", "zmm", BINARY))
static uint32_t vpermw(const operands *x, size_t i) { return x->b.u16[x->a.u16[i] % 32]; }

INSTRUCTION(vpermps, FROM_ANY("vpermps", "zmm", BINARY))
static uint32_t vpermps(const operands *x, size_t i) { return x->b.u32[x->a.u32[i] % 16]; }

INSTRUCTION(vpermt2w, FROM_EITHER("vpermt2w", "zmm", BINARY))
static uint32_t vpermt2w(const operands *x, size_t i) {
    return (x->a.u16[i] & 32 ? &x->b : &x->old)->u16[x->a.u16[i] % 32];
}

INSTRUCTION(vpermt2d, FROM_ANY("vpermt2d", "zmm", BINARY))
static uint32_t vpermt2d(const operands *x, size_t i) {
    return (x->a.u32[i] & 16 ? &x->b : &x->old)->u32[x->a.u32[i] % 16];
}

INSTRUCTION(vpmovdb, FROM_REGISTER("vpmovdb", "zmm", "%%xmm0"))
static uint32_t vpmovdb(const operands *x, size_t i) { return x->b.u8[4 * i]; }

INSTRUCTION(vpmovusdb, FROM_REGISTER("vpmovusdb", "zmm", "%%xmm0"))
static uint32_t vpmovusdb(const operands *x, size_t i) { return clamped(x->b.u32[i], 0, 255); }

INSTRUCTION(vpmovdw, FROM_REGISTER("vpmovdw", "zmm", "%%ymm0"))
static uint32_t vpmovdw(const operands *x, size_t i) { return x->b.u16[2 * i]; }

INSTRUCTION(vpmovzxwd, FROM_EITHER("vpmovzxwd", "ymm", UNARY))
static uint32_t vpmovzxwd(const operands *x, size_t i) { return x->b.u16[i]; }

INSTRUCTION(vpmovzxbd, FROM_EITHER("vpmovzxbd", "xmm", UNARY))
static uint32_t vpmovzxbd(const operands *x, size_t i) { return x->b.u8[i]; }

INSTRUCTION(vpmovzxbw, FROM_EITHER("vpmovzxbw", "ymm", UNARY))
static uint32_t vpmovzxbw(const operands *x, size_t i) { return x->b.u8[i]; }

INSTRUCTION(vpmultishiftqb, FROM_EITHER("vpmultishiftqb", "zmm", BINARY))
static uint32_t vpmultishiftqb(const operands *x, size_t i) {
    const unsigned shift = x->a.u8[i] % 64;
    return x->b.u64[i / 8] >> shift | x->b.u64[i / 8] << (64 - shift) % 64;
}

static int mask_bits_below(const operands *x, size_t i) {
    return __builtin_popcountll(x->mask & ((UINT64_C(1) << i) - 1));
}

INSTRUCTION(vpexpandb, FROM_EITHER("vpexpandb", "zmm", UNARY))
static uint32_t vpexpandb(const operands *x, size_t i) { return x->b.u8[mask_bits_below(x, i)]; }

INSTRUCTION(vpexpandw, FROM_EITHER("vpexpandw", "zmm", UNARY))
static uint32_t vpexpandw(const operands *x, size_t i) { return x->b.u16[mask_bits_below(x, i)]; }

INSTRUCTION(vpconflictd, FROM_ANY("vpconflictd", "zmm", UNARY))
static uint32_t vpconflictd(const operands *x, size_t i) {
    uint32_t equals = 0;
    for (size_t j = 0; j < COUNT(x->b.u32); j++) {
        equals |= (uint32_t)(j < i && x->b.u32[j] == x->b.u32[i]) << j;
    }
    return equals;
}

/* Sources of dwords. */

static uint32_t integers(void) {
    static const uint32_t edges[] = {0,          255,        256,        0x80008000,
                                     0x7f7f7f7f, 0xffffffff, 0x3f808000, 0x3f818000};
    return random_bits() % 2 ? random_bits() : edges[random_bits() % COUNT(edges)];
}

static uint32_t moderate_floats(void) { return random_float_bits(120, 135); }

/* Two BF16 values, which may be denormal or have a product that is. */
static uint32_t bf16_pairs(void) {
    const unsigned lowest = random_bits() % 2 ? 0 : 124;
    const uint32_t low = random_float_bits(lowest, lowest + 4) >> 16;
    return low | (random_float_bits(lowest, lowest + 4) & 0xffff0000);
}

/* Half are powers of two, and half are so large that their reciprocals may be denormal. */
static uint32_t positive_floats(void) {
    const uint32_t bits = random_float_bits(random_bits() % 2 ? 1 : 252, 254);
    return bits & (random_bits() % 2 ? 0x7fffffff : 0x7f800000);
}

typedef struct {
    const char *name;
    bool (*run)(int form, const operands *in, vector *out);
    uint32_t (*lane)(const operands *x, size_t i);
    size_t lanes, lane_bytes;
    uint32_t (*source)(void);
    bool approximate;
} instruction;

#define ROW(name, lanes, lane_bytes, source, approximate)                                          \
    { #name, run_##name, name, lanes, lane_bytes, source, approximate }

static const instruction instructions[] = {
    ROW(vdpbf16ps, 16, 4, bf16_pairs, false),
    ROW(vpdpbusd, 16, 4, integers, false),
    ROW(vpdpwssds, 16, 4, integers, false),
    ROW(vpmaddwd, 16, 4, integers, false),
    ROW(vpmaddubsw, 32, 2, integers, false),
    ROW(vcvtneps2bf16, 16, 2, integers, false),
    ROW(vcvtne2ps2bf16, 32, 2, integers, false),
    ROW(vscalefps, 16, 4, moderate_floats, false),
    ROW(vrndscaleps, 16, 4, moderate_floats, false),
    ROW(vreduceps, 16, 4, moderate_floats, false),
    ROW(vrcp14ps, 16, 4, positive_floats, true),
    ROW(vrsqrt14ps, 16, 4, positive_floats, true),
    ROW(vpermw, 32, 2, integers, false),
    ROW(vpermps, 16, 4, integers, false),
    ROW(vpermt2w, 32, 2, integers, false),
    ROW(vpermt2d, 16, 4, integers, false),
    ROW(vpmovdb, 16, 1, integers, false),
    ROW(vpmovusdb, 16, 1, integers, false),
    ROW(vpmovdw, 16, 2, integers, false),
    ROW(vpmovzxwd, 16, 4, integers, false),
    ROW(vpmovzxbd, 16, 4, integers, false),
    ROW(vpmovzxbw, 32, 2, integers, false),
    ROW(vpmultishiftqb, 64, 1, integers, false),
    ROW(vpexpandb, 64, 1, integers, false),
    ROW(vpexpandw, 32, 2, integers, false),
    ROW(vpconflictd, 16, 4, integers, false),
};

static vector expected_result(const instruction *op, int form, operands x) {
    const int masking = form % MASKINGS;
    if (masking == UNMASKED) {
        x.mask = UINT64_MAX;
    }
    for (size_t i = 1; form / MASKINGS == BROADCAST && i < COUNT(x.b.u32); i++) {
        x.b.u32[i] = x.b.u32[0];
    }
    vector result = {0};
    for (size_t i = 0; i < op->lanes; i++) {
        const size_t at = i * op->lane_bytes;
        if (x.mask >> i & 1) {
            const uint32_t value = op->lane(&x, i);
            memcpy(&result.u8[at], &value, op->lane_bytes);
        } else if (masking == MERGING) {
            memcpy(&result.u8[at], &x.old.u8[at], op->lane_bytes);
        }
    }
    return result;
}

static void compare(const instruction *op, int form, const vector *got, const vector *expected) {
    for (size_t i = 0; i < COUNT(got->u32); i++) {
        const double error = fabs((double)got->f32[i] / expected->f32[i] - 1);
        if (got->u32[i] != expected->u32[i] && !(op->approximate && error < 0x1p-14)) {
            fail_msg("source %d, masking %d, dword %zu: %08x, not %08x", form / MASKINGS,
                     form % MASKINGS, i, got->u32[i], expected->u32[i]);
        }
    }
}

static void matches_scalar(void **state) {
    const instruction *op = *state;
    require(AVX512);
    for (int round = 0; round < ROUNDS; round++) {
        for (int form = 0; form < (BROADCAST + 1) * MASKINGS; form++) {
            operands x;
            for (size_t i = 0; i < COUNT(x.a.u32); i++) {
                x.old.u32[i] = op->source();
                x.a.u32[i] = op->source();
                x.b.u32[i] = op->source();
            }
            random_fill(&x.mask, sizeof x.mask);
            vector got;
            if (op->run(form, &x, &got)) {
                const vector expected = expected_result(op, form, x);
                compare(op, form, &got, &expected);
            }
        }
    }
}

int main(void) {
    struct CMUnitTest tests[COUNT(instructions)];
    for (size_t i = 0; i < COUNT(instructions); i++) {
        tests[i] = (struct CMUnitTest){.name = instructions[i].name,
                                       .test_func = matches_scalar,
                                       .initial_state = (void *)&instructions[i]};
    }
    return cmocka_run_group_tests_name("emulator: AVX-512", tests, NULL, NULL);
}
