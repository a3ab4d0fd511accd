/* The tile instructions against scalar C written from Intel's definitions. */
#include "selftest.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { TILES = 8, ROWS = 16, DWORDS = 16, ROW_BYTES = 64, PAGE = 4096, SHAPES = 48 };

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config;

typedef struct {
    uint32_t at[ROWS][DWORDS];
} tile;

#define TILE_LOAD(n, base, stride)                                                                 \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #n : : "r"(base), "r"((long)(stride)) : "memory")
#define TILE_STORE(n, base, stride)                                                                \
    __asm__ volatile("tilestored %%tmm" #n ", (%0,%1)"                                             \
                     :                                                                             \
                     : "r"(base), "r"((long)(stride))                                              \
                     : "memory")
#define EACH_TILE(step) step(0), step(1), step(2), step(3), step(4), step(5), step(6), step(7)

static void configure(const tile_config *config) {
    __asm__ volatile("ldtilecfg %0" : : "m"(*config));
}

static tile_config uniform_config(int rows, int row_bytes) {
    tile_config config = {.palette = 1};
    for (int i = 0; i < TILES; i++) {
        config.rows[i] = rows;
        config.row_bytes[i] = row_bytes;
    }
    return config;
}

static void configure_uniform(int rows, int row_bytes) {
    const tile_config config = uniform_config(rows, row_bytes);
    configure(&config);
}

/* Products: tile 0 += tile 1 * tile 2. */

static void tdpbssd(void) { __asm__ volatile("tdpbssd %tmm2, %tmm1, %tmm0"); }
static void tdpbsud(void) { __asm__ volatile("tdpbsud %tmm2, %tmm1, %tmm0"); }
static void tdpbusd(void) { __asm__ volatile("tdpbusd %tmm2, %tmm1, %tmm0"); }
static void tdpbuud(void) { __asm__ volatile("tdpbuud %tmm2, %tmm1, %tmm0"); }
static void tdpbf16ps(void) { __asm__ volatile("tdpbf16ps %tmm2, %tmm1, %tmm0"); }
/* In bytes, since Clang 14 does not know it. */
static void tdpfp16ps(void) { __asm__ volatile(".byte 0xc4, 0xe2, 0x6b, 0x5c, 0xc1"); }

static float fp16_value(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

typedef struct {
    const char *name;
    void (*execute)(void);
    feature needs;
    bool a_signed, b_signed;
    float (*value)(uint16_t bits); /* NULL for the integer products. */
} product;

static const product products[] = {
    {"tdpbssd", tdpbssd, AMX, true, true, NULL},
    {"tdpbsud", tdpbsud, AMX, true, false, NULL},
    {"tdpbusd", tdpbusd, AMX, false, true, NULL},
    {"tdpbuud", tdpbuud, AMX, false, false, NULL},
    {"tdpbf16ps", tdpbf16ps, AMX, true, true, bf16_value},
    {"tdpfp16ps", tdpfp16ps, AMX_FP16, true, true, fp16_value},
};

static int byte_value(uint32_t dword, int index, bool is_signed) {
    const int value = dword >> 8 * index & 255;
    return is_signed && value > 127 ? value - 256 : value;
}

/* One element of the result, from a row of A, column n of B and its old value. */
static uint32_t expected_sum(const product *p, const uint32_t *a, const tile *b, int n, int depth,
                             uint32_t c) {
    float even = 0, odd = 0;
    for (int k = 0; k < depth; k++) {
        if (p->value) {
            even = flushed_fma(p->value(a[k]), p->value(b->at[k][n]), even);
            odd = flushed_fma(p->value(a[k] >> 16), p->value(b->at[k][n] >> 16), odd);
            continue;
        }
        for (int i = 0; i < 4; i++) {
            c += byte_value(a[k], i, p->a_signed) * byte_value(b->at[k][n], i, p->b_signed);
        }
    }
    return p->value ? bits_of(flushed_fma(1, flushed_fma(1, even, odd), float_of(c))) : c;
}

static uint32_t random_bf16_pair(unsigned lowest, unsigned highest) {
    const uint32_t low = random_float_bits(lowest, highest) >> 16;
    return low | (random_float_bits(lowest, highest) & 0xffff0000);
}

/* With tiny set, operands and sums lie on both sides of the smallest normal number. */
static void fill_operands(const product *p, bool tiny, tile *a, tile *b, tile *c) {
    const uint32_t finite_fp16 = tiny ? 0x87ff87ff : 0xfbfffbff;
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < DWORDS; i++) {
            if (p->value == bf16_value) {
                a->at[row][i] = tiny ? random_bf16_pair(0, 3) : random_bf16_pair(120, 134);
                b->at[row][i] = random_bf16_pair(124, 128);
            } else {
                a->at[row][i] = random_bits() & (p->value ? finite_fp16 : ~0U);
                b->at[row][i] = random_bits() & (p->value ? finite_fp16 : ~0U);
            }
            c->at[row][i] = !p->value ? random_bits()
                            : tiny    ? random_float_bits(0, 3)
                                      : random_float_bits(120, 134);
        }
    }
}

static void product_matches_scalar(void **state) {
    const product *p = *state;
    require(p->needs);
    for (int shape = 0; shape < SHAPES; shape++) {
        const bool full = shape < 2;
        const int rows = full ? ROWS : 1 + random_bits() % ROWS;
        const int columns = full ? DWORDS : 1 + random_bits() % DWORDS;
        const int depth = full ? DWORDS : 1 + random_bits() % DWORDS;
        tile a, b, c;
        fill_operands(p, shape % 2, &a, &b, &c);
        tile expected = c;
        for (int m = 0; m < rows; m++) {
            for (int n = 0; n < columns; n++) {
                expected.at[m][n] = expected_sum(p, a.at[m], &b, n, depth, c.at[m][n]);
            }
        }
        configure(&(tile_config){.palette = 1,
                                 .rows = {rows, rows, depth},
                                 .row_bytes = {4 * columns, 4 * depth, 4 * columns}});
        TILE_LOAD(0, &c, ROW_BYTES);
        TILE_LOAD(1, &a, ROW_BYTES);
        __asm__ volatile("tileloaddt1 (%0,%1), %%tmm2" : : "r"(&b), "r"(64L) : "memory");
        p->execute();
        TILE_STORE(0, &c, ROW_BYTES);
        assert_memory_equal(&c, &expected, sizeof c);
    }
}

/* State. */

static void configuration_reads_back(void **state) {
    (void)state;
    require(AMX);
    const tile_config config = {.palette = 1, .rows = {3, 16, 0, 7}, .row_bytes = {64, 8, 0, 20}};
    tile_config stored;
    configure(&config);
    __asm__ volatile("sttilecfg %0" : "=m"(stored));
    assert_memory_equal(&stored, &config, sizeof config);
    __asm__ volatile("tilerelease; sttilecfg %0" : "=m"(stored));
    assert_memory_equal(&stored, &(tile_config){0}, sizeof config);
}

static void zeroing_and_configuring_clear_tiles(void **state) {
    (void)state;
    require(AMX);
    static const tile zeros[2];
    tile data[2];
    random_fill(data, sizeof data);
    configure_uniform(ROWS, ROW_BYTES);
    TILE_LOAD(0, &data[0], ROW_BYTES);
    TILE_LOAD(1, &data[1], ROW_BYTES);
    __asm__ volatile("tilezero %tmm0");
    TILE_STORE(0, &data[0], ROW_BYTES);
    configure_uniform(ROWS, ROW_BYTES);
    TILE_STORE(1, &data[1], ROW_BYTES);
    assert_memory_equal(data, zeros, sizeof data);
}

typedef struct {
    int rows;
    tile loaded[TILES], stored[TILES];
} tile_holder;

static pthread_barrier_t turns;

static void *hold_tiles(void *argument) {
    tile_holder *holder = argument;
    configure_uniform(holder->rows, ROW_BYTES);
#define LOAD(n) ({ TILE_LOAD(n, &holder->loaded[n], ROW_BYTES); })
#define STORE(n) ({ TILE_STORE(n, &holder->stored[n], ROW_BYTES); })
    EACH_TILE(LOAD);
    /* Whichever thread waits is switched out. */
    for (int turn = 0; turn < 20; turn++) {
        pthread_barrier_wait(&turns);
    }
    EACH_TILE(STORE);
    return NULL;
}

static void tiles_survive_context_switches(void **state) {
    (void)state;
    require(AMX);
    static tile_holder holders[] = {{.rows = ROWS}, {.rows = 11}};
    pthread_t threads[COUNT(holders)];
    assert_int_equal(pthread_barrier_init(&turns, NULL, COUNT(holders)), 0);
    for (size_t i = 0; i < COUNT(holders); i++) {
        random_fill(holders[i].loaded, sizeof holders[i].loaded);
        assert_int_equal(pthread_create(&threads[i], NULL, hold_tiles, &holders[i]), 0);
    }
    for (size_t i = 0; i < COUNT(holders); i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        for (int n = 0; n < TILES; n++) {
            const size_t size = (size_t)holders[i].rows * ROW_BYTES;
            assert_memory_equal(&holders[i].stored[n], &holders[i].loaded[n], size);
        }
    }
}

static void transfers_resume_after_page_faults(void **state) {
    (void)state;
    require(AMX);
    const size_t size = (size_t)ROWS * PAGE;
    uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    tile data, back;
    random_fill(&data, sizeof data);
    configure_uniform(ROWS, ROW_BYTES);
    TILE_LOAD(0, &data, ROW_BYTES);
    TILE_STORE(0, pages, PAGE); /* Each row faults a fresh page in. */
    assert_int_equal(madvise(pages + (size_t)9 * PAGE, PAGE, MADV_DONTNEED), 0);
    memset(data.at[9], 0, ROW_BYTES);
    TILE_LOAD(1, pages, PAGE);
    TILE_STORE(1, &back, ROW_BYTES);
    assert_memory_equal(&back, &data, sizeof data);
    munmap(pages, size);
}

/* Faults. */

static void zero_a_tile(void) {
    configure_uniform(ROWS, ROW_BYTES);
    __asm__ volatile("tilezero %tmm0");
}

/* Must run first: permission cannot be given back. */
static void tiles_need_permission(void **state) {
    (void)state;
    if (!has_feature(AMX)) {
        skip();
    }
    assert_int_equal(signal_from(zero_a_tile), SIGILL);
    require(AMX);
    assert_int_equal(signal_from(zero_a_tile), 0);
}

static tile_config trial_config;
static long trial_offset;

static void multiply_at_guard_page(void) {
    configure(&trial_config);
    TILE_LOAD(0, guard_page() + trial_offset, 0);
    tdpbssd();
}

static void bad_programs_fault(void **state) {
    (void)state;
    require(AMX);
    static const struct {
        const char *what;
        int signal;
        long offset;
        tile_config config;
    } trials[] = {
        {"nothing wrong", 0, -8, {.palette = 1, .rows = {2, 2, 2}, .row_bytes = {8, 8, 8}}},
        {"overrun", SIGSEGV, -4, {.palette = 1, .rows = {2, 2, 2}, .row_bytes = {8, 8, 8}}},
        {"palette 2", SIGSEGV, -64, {.palette = 2}},
        {"reserved byte", SIGSEGV, -64, {.palette = 1, .reserved = {1}}},
        {"17 rows", SIGSEGV, -64, {.palette = 1, .rows = {17}, .row_bytes = {8}}},
        {"68 bytes", SIGSEGV, -68, {.palette = 1, .rows = {1}, .row_bytes = {68}}},
        {"bytes but no rows", SIGSEGV, -64, {.palette = 1, .row_bytes = {8}}},
        {"no configuration", SIGILL, -64, {.palette = 0}},
        {"empty tile", SIGILL, -64, {.palette = 1, .rows = {2, 2}, .row_bytes = {8, 8}}},
        {"6 bytes", SIGILL, -64, {.palette = 1, .rows = {2, 2, 2}, .row_bytes = {6, 8, 6}}},
        {"M differs", SIGILL, -64, {.palette = 1, .rows = {2, 3, 2}, .row_bytes = {8, 8, 8}}},
        {"N differs", SIGILL, -64, {.palette = 1, .rows = {2, 2, 2}, .row_bytes = {8, 8, 4}}},
        {"K differs", SIGILL, -64, {.palette = 1, .rows = {2, 2, 3}, .row_bytes = {8, 8, 8}}},
    };
    for (size_t i = 0; i < COUNT(trials); i++) {
        trial_config = trials[i].config;
        trial_offset = trials[i].offset;
        const int got = signal_from(multiply_at_guard_page);
        if (got != trials[i].signal) {
            fail_msg("%s: signal %d, not %d", trials[i].what, got, trials[i].signal);
        }
    }
}

#define PRODUCT_TEST(i)                                                                            \
    { products[i].name, product_matches_scalar, NULL, NULL, (void *)&products[i] }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_need_permission),
        PRODUCT_TEST(0),
        PRODUCT_TEST(1),
        PRODUCT_TEST(2),
        PRODUCT_TEST(3),
        PRODUCT_TEST(4),
        PRODUCT_TEST(5),
        cmocka_unit_test(configuration_reads_back),
        cmocka_unit_test(zeroing_and_configuring_clear_tiles),
        cmocka_unit_test(tiles_survive_context_switches),
        cmocka_unit_test(transfers_resume_after_page_faults),
        cmocka_unit_test(bad_programs_fault),
    };
    return cmocka_run_group_tests_name("emulator: AMX", tests, NULL, NULL);
}
