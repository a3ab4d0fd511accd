#include "selftest.h"

#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
enum { EAX, EBX, ECX, EDX };

static bool cpuid_7_has(unsigned subleaf, int reg, unsigned bits) {
    unsigned r[4] = {0};
    return __get_cpuid_count(7, subleaf, &r[EAX], &r[EBX], &r[ECX], &r[EDX]) &&
           (r[reg] & bits) == bits;
}

bool has_feature(feature wanted) {
    const unsigned vbmi_vbmi2_vnni_bitalg = 1U << 1 | 1U << 6 | 1U << 11 | 1U << 12;
    const unsigned amx_bf16_tile_int8 = 1U << 22 | 1U << 24 | 1U << 25;
    if (wanted == AVX512 || wanted == AVX512_FP16) {
        return __builtin_cpu_supports("avx512bw") && cpuid_7_has(0, ECX, vbmi_vbmi2_vnni_bitalg) &&
               cpuid_7_has(1, EAX, 1U << 5) && (wanted == AVX512 || cpuid_7_has(0, EDX, 1U << 23));
    }
    return cpuid_7_has(0, EDX, amx_bf16_tile_int8) &&
           (wanted == AMX || cpuid_7_has(1, EAX, 1U << 21));
}

void require(feature wanted) {
    if (!has_feature(wanted)) {
        skip();
    }
    if (wanted == AMX || wanted == AMX_FP16) {
        assert_int_equal(syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA), 0);
    }
}

uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
}

void random_fill(void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)data)[i] = random_bits() >> 24;
    }
}

uint32_t random_float_bits(unsigned lowest, unsigned highest) {
    const uint32_t exponent = lowest + random_bits() % (highest - lowest + 1);
    return (random_bits() & 0x807fffff) | exponent << 23;
}

float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

float bf16_value(uint16_t bits) { return float_of((uint32_t)bits << 16); }

float flushed(float value) {
    const uint32_t bits = bits_of(value);
    return bits & 0x7f800000 ? value : float_of(bits & 0x80000000);
}

float flushed_fma(float a, float b, float sum) {
    /* Not fmaf, which Bochs would run through the very code under test. In double the product is
     * exact, and has at most 22 bits, so rounding the sum twice gives the same as once. */
    return flushed((float)((double)flushed(a) * flushed(b) + flushed(sum)));
}

uint8_t *guard_page(void) {
    static uint8_t *pages;
    if (!pages) {
        pages = mmap(NULL, (size_t)2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(pages, PAGE, PROT_READ | PROT_WRITE), 0);
    }
    return pages + PAGE;
}

int signal_from(void (*action)(void)) {
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* CMocka would catch these, and a core dump is of no use. */
        signal(SIGILL, SIG_DFL);
        signal(SIGSEGV, SIG_DFL);
        prctl(PR_SET_DUMPABLE, 0);
        action();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}
