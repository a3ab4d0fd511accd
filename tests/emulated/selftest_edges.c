/* What is not a lane's value: masked access at a guard page, addressing, MXCSR, generated code. */
#include "selftest.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <xmmintrin.h>

enum { BYTES = 64, PAGE = 4096, FLUSH_TO_ZERO = 0x8000 };

/* Defines a function that runs one instruction on zmm0 and the memory at %0, under k1. */
#define MASKED(name, text)                                                                         \
    __attribute__((target("avx512bw"))) static void name(void *memory, void *reg, uint64_t mask) { \
        __asm__ volatile("vmovdqu64 (%1), %%zmm0; kmovq %2, %%k1;" text "; vmovdqu64 %%zmm0, (%1)" \
                         :                                                                         \
                         : "r"(memory), "r"(reg), "r"(mask)                                        \
                         : "xmm0", "k1", "memory");                                                \
    }
#define LOAD(name, mnemonic) MASKED(name, mnemonic " (%0), %%zmm0%{%%k1%}%{z%}")
#define STORE(name, mnemonic) MASKED(name, mnemonic " %%zmm0, (%0)%{%%k1%}")

LOAD(load_bytes, "vmovdqu8")
LOAD(load_words, "vmovdqu16")
LOAD(load_floats, "vmovups")
LOAD(widen_bytes_to_words, "vpmovzxbw")
LOAD(widen_bytes_to_dwords, "vpmovzxbd")
LOAD(widen_words, "vpmovzxwd")
STORE(store_bytes, "vmovdqu8")
STORE(store_words, "vmovdqu16")
STORE(store_floats, "vmovups")
STORE(narrow_to_bytes, "vpmovdb")
STORE(saturate_to_bytes, "vpmovusdb")
STORE(narrow_to_words, "vpmovdw")

typedef struct {
    void (*run)(void *memory, void *reg, uint64_t mask);
    size_t in_memory, in_register; /* Bytes in an element. */
} transfer;

static const transfer loads[] = {
    {load_bytes, 1, 1},
    {load_words, 2, 2},
    {load_floats, 4, 4},
    {widen_bytes_to_words, 1, 2},
    {widen_bytes_to_dwords, 1, 4},
    {widen_words, 2, 4},
};
static const transfer stores[] = {
    {store_bytes, 1, 1},     {store_words, 2, 2},       {store_floats, 4, 4},
    {narrow_to_bytes, 1, 4}, {saturate_to_bytes, 1, 4}, {narrow_to_words, 2, 4},
};

static const transfer *overrunning;

static void overrun_by_one(void) {
    uint8_t reg[BYTES] = {0};
    overrunning->run(guard_page() - overrunning->in_memory, reg, 3);
}

/* Moves every length of tail that ends at the guard page, and then one element too many. */
static void check_tails(const transfer *t, bool is_store) {
    for (size_t count = 0; count < BYTES / t->in_register; count++) {
        uint8_t *memory = guard_page() - count * t->in_memory;
        uint8_t packed[BYTES], wide[BYTES] = {0}, reg[BYTES];
        random_fill(packed, sizeof packed);
        for (size_t i = 0; i < count; i++) {
            memcpy(&wide[i * t->in_register], &packed[i * t->in_memory], t->in_memory);
        }
        memcpy(reg, is_store ? wide : packed, BYTES);
        memcpy(memory, is_store ? wide + 1 : packed, count * t->in_memory);
        t->run(memory, reg, (UINT64_C(1) << count) - 1);
        assert_memory_equal(reg, wide, BYTES);
        assert_memory_equal(memory, packed, count * t->in_memory);
    }
    overrunning = t;
    assert_int_equal(signal_from(overrun_by_one), SIGSEGV);
}

static void masked_transfers_stop_at_a_guard_page(void **state) {
    (void)state;
    require(AVX512);
    for (size_t i = 0; i < COUNT(loads); i++) {
        check_tails(&loads[i], false);
    }
    for (size_t i = 0; i < COUNT(stores); i++) {
        check_tails(&stores[i], true);
    }
}

static void narrowing_store_saturates_and_skips(void **state) {
    (void)state;
    require(AVX512);
    uint32_t reg[16] = {254, 7, 256, 0x80000000};
    uint8_t memory[16] = {1, 2, 3, 4, 5};
    saturate_to_bytes(memory, reg, 0xd);
    assert_memory_equal(memory, ((uint8_t[16]){254, 2, 255, 255, 5}), sizeof memory);
}

/* A register above 15 forces the EVEX encoding. */
MASKED(insert_byte, "vpinsrb $0, 5(%0), %%xmm16, %%xmm0")
/* vmovw %xmm0, 6(%rax), in bytes for assemblers older than AVX512-FP16. */
static void store_word(void *memory, uint32_t value) {
    __asm__ volatile("vmovd %1, %%xmm0; .byte 0x62, 0xf5, 0x7d, 0x08, 0x7e, 0x40, 0x03"
                     :
                     : "a"(memory), "r"(value)
                     : "xmm0", "memory");
}

static void vpinsrb_scales_its_displacement_by_one(void **state) {
    (void)state;
    require(AVX512);
    uint8_t memory[16] = {[5] = 42}, reg[BYTES] = {0};
    insert_byte(memory, reg, 0);
    assert_int_equal(reg[0], 42);
}

static void vmovw_scales_its_displacement_by_two(void **state) {
    (void)state;
    require(AVX512_FP16);
    uint16_t memory[8] = {0};
    store_word(memory, 42);
    assert_memory_equal(memory, ((uint16_t[8]){[3] = 42}), sizeof memory);
}

MASKED(select_bits, "vpshufbitqmb (%0), %%zmm0, %%k1; vpmovm2b %%k1, %%zmm0")

static void vpshufbitqmb_selects_every_bit(void **state) {
    (void)state;
    require(AVX512);
    uint64_t words[8];
    uint8_t indices[BYTES], reg[BYTES];
    random_fill(words, sizeof words);
    random_fill(indices, sizeof indices);
    memcpy(reg, words, sizeof reg);
    select_bits(indices, reg, 0);
    for (int i = 0; i < BYTES; i++) {
        assert_int_equal(reg[i] & 1, words[i / 8] >> indices[i] % 64 & 1);
    }
}

static uint32_t flushing_difference(uint32_t a, uint32_t b) {
    const unsigned saved = _mm_getcsr(), flushing = saved | FLUSH_TO_ZERO;
    float result = float_of(a);
    __asm__ volatile("ldmxcsr %2; subss %1, %0; ldmxcsr %3"
                     : "+x"(result)
                     : "x"(float_of(b)), "m"(flushing), "m"(saved));
    return bits_of(result);
}

static void subtraction_flushes_only_denormals(void **state) {
    (void)state;
    assert_int_equal(flushing_difference(0x01400000, 0x01000000), 0x00800000);
    assert_int_equal(flushing_difference(0x013fffff, 0x01000000), 0);
}

/* As a JIT compiler does when it reuses a buffer. */
static void rewritten_code_runs(void **state) {
    (void)state;
    const int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    uint8_t *page = mmap(NULL, PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        skip();
    }
    for (uint8_t value = 0; value < 100; value++) {
        const uint8_t return_value[] = {0xb8, value, 0, 0, 0, 0xc3};
        memcpy(page, return_value, sizeof return_value);
        int result = 0;
        /* The call must not write to the red zone. */
        __asm__ volatile("sub $128, %%rsp; call *%1; add $128, %%rsp"
                         : "=a"(result)
                         : "r"(page)
                         : "memory", "cc");
        assert_int_equal(result, value);
    }
    munmap(page, PAGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masked_transfers_stop_at_a_guard_page),
        cmocka_unit_test(narrowing_store_saturates_and_skips),
        cmocka_unit_test(vpinsrb_scales_its_displacement_by_one),
        cmocka_unit_test(vmovw_scales_its_displacement_by_two),
        cmocka_unit_test(vpshufbitqmb_selects_every_bit),
        cmocka_unit_test(subtraction_flushes_only_denormals),
        cmocka_unit_test(rewritten_code_runs),
    };
    return cmocka_run_group_tests_name("emulator: edges", tests, NULL, NULL);
}
