/* Two paths of the matmul driver that small random shapes seldom reach. */
#include "ops/matmul.h"
#include "support/operands.h"
#include "support/properties.h"
#include "support/random.h"
#include "support/weights.h"

#include <amx/model.h>
#include <stdatomic.h>

static const amx_format FORMATS[] = {AMX_FORMAT_BF16, AMX_FORMAT_S8, AMX_FORMAT_INT4,
                                     AMX_FORMAT_MXFP4};

/* Points the case to an engine of its own, whose parameters may be set. */
static amx_engine *own_engine(test_case *test) {
    amx_engine *engine = NULL;
    require_ok(amx_engine_create(&test->options, &engine));
    test->engine = engine;
    return engine;
}

/* How many panels the thin kernel reads in turns, for weights of this shape. */
static size_t streams_of(const amx_engine *engine, amx_format format, gemm_shape shape) {
    const amx_plain_weights plain = weights_random(format, shape.n, 1);
    amx_weights *weights = pack(engine, &plain);
    amx_matmul *plan = plan_matmul(engine, weights, shape.m, AMX_BF16);
    const size_t streams = plan->shape.thin ? plan->shape.width : 0;
    amx_matmul_destroy(plan);
    amx_weights_destroy(weights);
    return streams;
}

/* The last column has from one to four panels, and the last panel a tail. */
static void wide_and_thin(const test_case *given) {
    if (given->options.isa == AMX_ISA_GENERIC) {
        return; /* it has no thin kernel */
    }
    test_case test = *given;
    amx_engine *engine = own_engine(&test);
    require_ok(amx_engine_set(engine, "thin", 8));
    if (one_in(2)) {
        require_ok(amx_engine_set(engine, "kc", 64));
    }
    const amx_format format = (amx_format)test.variant;
    const size_t streams = (size_t)(is_emulated() ? 4 : PICK(1, 2, 4));
    require_ok(amx_engine_set(engine, "streams", (long)streams));
    gemm_shape shape = {.m = random_between(1, 8)};
    shape.n = 128 * streams * (size_t)test.options.threads + random_between(0, 127);
    shape.k = random_between(33, native_or_emulated(200, 70));
    require(streams_of(engine, format, shape) == streams);
    if (!is_emulated() && one_in(4)) {
        mlp_of_shape_is_right(&test, format, shape);
    } else {
        matmul_of_shape_is_right(&test, format, shape);
    }
    amx_engine_destroy(engine);
}

#define WIDE(name, format)                                                                         \
    PROPERTY(name, wide_and_thin, 9, 1, .variant = (format), .defaults_only = true, .untuned = true)

WIDE(wide_bf16, AMX_FORMAT_BF16)
WIDE(wide_s8, AMX_FORMAT_S8)
WIDE(wide_int4, AMX_FORMAT_INT4)
WIDE(wide_mxfp4, AMX_FORMAT_MXFP4)
WIDE(wide_nvfp4, AMX_FORMAT_NVFP4)
WIDE(wide_int8, AMX_FORMAT_INT8)
WIDE(wide_int4_a8, AMX_FORMAT_INT4_A8)

/* Makes each block of sums a lone 32x32 one, which several jobs add to. */
static amx_engine *with_lone_blocks(test_case *test) {
    amx_engine *engine = own_engine(test);
    require_ok(amx_engine_set(engine, "thin", 0));
    require_ok(amx_engine_set(engine, "mc", 32));
    require_ok(amx_engine_set(engine, "nc", 32));
    require_ok(amx_engine_set(engine, "kc", 64));
    require_ok(amx_engine_set(engine, "split_k", 1));
    return engine;
}

static void lone_blocks(const test_case *given) {
    if (!uses_tiles(given->engine)) {
        return;
    }
    test_case test = *given;
    amx_engine *engine = with_lone_blocks(&test);
    if (one_in(3)) {
        require_ok(amx_engine_set(engine, "split_k", 2));
    }
    gemm_shape shape = {.m = (size_t)PICK(1, 16, 17, 32, 33, 49)};
    shape.n = random_between(33, native_or_emulated(100, 40));
    shape.k = random_between(257, native_or_emulated(600, 290));
    matmul_of_shape_is_right(&test, FORMATS[random_between(0, COUNT(FORMATS) - 1)], shape);
    amx_engine_destroy(engine);
}

PROPERTY(sums_left_in_tiles_are_right, lone_blocks, 9, 1, .untuned = true)

static bool count_stores(void *stores, const amx_event *event) {
    atomic_fetch_add((atomic_size_t *)stores, event->kind == AMX_EVENT_TILE_STORE);
    return true;
}

static void stores_once(const test_case *given) {
    test_case test = *given;
    amx_engine *engine = with_lone_blocks(&test);
    for (size_t i = 0; i < COUNT(FORMATS); i++) {
        atomic_size_t stores = 0;
        amx_model_observe(&(amx_observer){.event = count_stores, .context = &stores});
        matmul_of_shape_is_right(&test, FORMATS[i], (gemm_shape){32, 64, 384});
        amx_model_observe(NULL);
        require(stores == 8); /* four tiles for each of two panels */
    }
    amx_engine_destroy(engine);
}

PROPERTY(sums_left_in_tiles_are_stored_once, stores_once, 2, 1, .defaults_only = true,
         .model_only = true, .untuned = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_bf16),
        cmocka_unit_test(wide_s8),
        cmocka_unit_test(wide_int4),
        cmocka_unit_test(wide_mxfp4),
        cmocka_unit_test(wide_nvfp4),
        cmocka_unit_test(wide_int8),
        cmocka_unit_test(wide_int4_a8),
        cmocka_unit_test(sums_left_in_tiles_are_right),
        cmocka_unit_test(sums_left_in_tiles_are_stored_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
