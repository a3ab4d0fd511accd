/* oneDNN's generated AMX code against scalar C: a check written by others, for real hardware.
 * The values are small integers, so every order of summing gives the same result. */
#include "selftest.h"

#include <dnnl.h>
#include <omp.h>
#include <string.h>

#define CHECK(call) assert_int_equal(call, dnnl_success)

/* Each has a tail: none is a multiple of its tile. */
enum { M = 50, N = 72, K = 136 };

typedef struct {
    dnnl_data_type_t a, b, c;
} matmul_types;

/* Fills data with random values of the type, and values with the same as integers. */
static void fill(dnnl_data_type_t type, size_t count, void *data, int *values) {
    for (size_t i = 0; i < count; i++) {
        values[i] = (int)(random_bits() % 256) - (type == dnnl_u8 ? 0 : 128);
        if (type == dnnl_bf16) {
            ((uint16_t *)data)[i] = bits_of(values[i]) >> 16;
        } else {
            ((uint8_t *)data)[i] = values[i];
        }
    }
}

static dnnl_engine_t engine;
static dnnl_stream_t stream;

static int open_engine(void **state) {
    (void)state;
    return dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success ||
           dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) != dnnl_success;
}

static int close_engine(void **state) {
    (void)state;
    return dnnl_stream_destroy(stream) != dnnl_success ||
           dnnl_engine_destroy(engine) != dnnl_success;
}

static dnnl_memory_desc_t layout(int rows, int columns, dnnl_data_type_t type,
                                 dnnl_format_tag_t tag) {
    dnnl_memory_desc_t made;
    CHECK(dnnl_memory_desc_create_with_tag(&made, 2, (dnnl_dims_t){rows, columns}, type, tag));
    return made;
}

static dnnl_exec_arg_t argument(int role, const_dnnl_memory_desc_t described, void *data) {
    dnnl_exec_arg_t made = {.arg = role};
    CHECK(dnnl_memory_create(&made.memory, described, engine, data));
    return made;
}

/* Runs the primitive once, and frees its description and arguments. */
static void execute(dnnl_primitive_desc_t description, int count, dnnl_exec_arg_t *arguments) {
    dnnl_primitive_t primitive;
    CHECK(dnnl_primitive_create(&primitive, description));
    CHECK(dnnl_primitive_execute(primitive, stream, count, arguments));
    CHECK(dnnl_stream_wait(stream));
    dnnl_primitive_destroy(primitive);
    dnnl_primitive_desc_destroy(description);
    for (int i = 0; i < count; i++) {
        dnnl_memory_destroy(arguments[i].memory);
    }
}

/* The weights are packed first, as a framework would. Plain INT8 weights would not do: oneDNN
 * 3.13's copy of them leaves some of K's padding unwritten, and then multiplies by it. */
static void multiply(const matmul_types *types, void *a, void *b, void *c) {
    enum { A, B, C, ANY_B };
    dnnl_memory_desc_t layouts[] = {
        layout(M, K, types->a, dnnl_ab), layout(K, N, types->b, dnnl_ab),
        layout(M, N, types->c, dnnl_ab), layout(K, N, types->b, dnnl_format_tag_any)};
    dnnl_primitive_desc_t matmul, reorder;
    CHECK(dnnl_matmul_primitive_desc_create(&matmul, engine, layouts[A], layouts[ANY_B], NULL,
                                            layouts[C], NULL));
    const char *name = "";
    CHECK(dnnl_primitive_desc_query(matmul, dnnl_query_impl_info_str, 0, (void *)&name));
    if (!strstr(name, "brg_matmul:") || !strstr(name, "amx")) {
        fail_msg("oneDNN chose %s", name);
    }

    static _Alignas(64) uint8_t packed[8 * K * N];
    const_dnnl_memory_desc_t blocked =
        dnnl_primitive_desc_query_md(matmul, dnnl_query_weights_md, 0);
    assert_true(dnnl_memory_desc_get_size(blocked) <= sizeof packed);
    random_fill(packed, sizeof packed);
    CHECK(dnnl_reorder_primitive_desc_create(&reorder, layouts[B], engine, blocked, engine, NULL));
    execute(reorder, 2,
            (dnnl_exec_arg_t[]){argument(DNNL_ARG_FROM, layouts[B], b),
                                argument(DNNL_ARG_TO, blocked, packed)});
    execute(matmul, 3,
            (dnnl_exec_arg_t[]){argument(DNNL_ARG_SRC, layouts[A], a),
                                argument(DNNL_ARG_WEIGHTS, blocked, packed),
                                argument(DNNL_ARG_DST, layouts[C], c)});
    for (size_t i = 0; i < COUNT(layouts); i++) {
        dnnl_memory_desc_destroy(layouts[i]);
    }
}

static void check_matmul(matmul_types types) {
    require(AMX);
    static uint16_t a[M * K], b[K * N];
    static int a_values[M * K], b_values[K * N];
    static uint32_t c[M * N], expected[M * N];
    fill(types.a, COUNT(a), a, a_values);
    fill(types.b, COUNT(b), b, b_values);
    for (int i = 0; i < M * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++) {
            sum += a_values[i / N * K + k] * b_values[k * N + i % N];
        }
        expected[i] = types.c == dnnl_f32 ? bits_of(sum) : (uint32_t)sum;
    }
    for (int threads = 1; threads <= 2; threads++) {
        omp_set_num_threads(threads);
        random_fill(c, sizeof c);
        multiply(&types, a, b, c);
        assert_memory_equal(c, expected, sizeof c);
    }
}

static void bf16_matmul(void **state) {
    (void)state;
    check_matmul((matmul_types){dnnl_bf16, dnnl_bf16, dnnl_f32});
}

static void u8s8_matmul(void **state) {
    (void)state;
    check_matmul((matmul_types){dnnl_u8, dnnl_s8, dnnl_s32});
}

static void s8s8_matmul(void **state) {
    (void)state;
    check_matmul((matmul_types){dnnl_s8, dnnl_s8, dnnl_s32});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_matmul),
        cmocka_unit_test(u8s8_matmul),
        cmocka_unit_test(s8s8_matmul),
    };
    return cmocka_run_group_tests_name("emulator: oneDNN", tests, open_engine, close_engine);
}
