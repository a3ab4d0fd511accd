/* Calls each operator on small whole numbers, whose results are exact. */
#include <amx/amx.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 3, SIZE = 32 };

static void require(bool holds, int line) {
    if (!holds) {
        fprintf(stderr, "line %d failed; the latest error is '%s'\n", line, amx_last_error());
        exit(EXIT_FAILURE);
    }
}
#define REQUIRE(holds) require(holds, __LINE__)
#define OK(call) REQUIRE((call) == AMX_OK)

static amx_bf16 ones[SIZE][SIZE], twos[M][SIZE];
static float floats[SIZE][SIZE], y[M][SIZE];
static const amx_output to_y = {.type = AMX_F32, .data = y};
static const amx_matrix y_rows = {AMX_F32, y, M, SIZE, 0}, x_rows = {AMX_BF16, twos, M, SIZE, 0};

static bool is_near(float value, float wanted) {
    return value > 0.999F * wanted && value < 1.001F * wanted;
}

static void matmul_and_mlp(const amx_engine *engine) {
    const amx_plain_weights plain = {.n = SIZE, .k = SIZE, .values = ones, .bias = floats[0]};
    amx_weights *weights;
    amx_matmul *matmul;
    OK(amx_weights_pack(engine, &plain, &weights));
    OK(amx_matmul_create(engine, weights, M, AMX_BF16, &matmul));
    const amx_input normed = {.data = twos, .norm = {.kind = AMX_NORM_RMS, .weight = floats[0]}};
    const amx_output added = {.type = AMX_F32, .data = y, .residual = twos[0]};
    OK(amx_matmul_run(matmul, &normed, weights, &added, NULL));
    REQUIRE(y[2][31] == 32 + 1 + 2);
    amx_matmul_destroy(matmul);

    const amx_mlp_weights both = {
        .up = weights, .down = weights, .activation = AMX_ACTIVATION_RELU};
    amx_mlp *mlp;
    OK(amx_mlp_create(engine, &both, M, &mlp));
    OK(amx_mlp_run(mlp, &(amx_input){.data = twos}, &both, &to_y, NULL));
    REQUIRE(y[2][31] == 32 * 65 + 1);
    amx_mlp_destroy(mlp);
    amx_weights_destroy(weights);
}

static void quantized(const amx_engine *engine) {
    static int8_t codes[SIZE][SIZE];
    static float scales[SIZE];
    const amx_plain_weights plain = {
        .format = AMX_FORMAT_S8, .n = SIZE, .k = SIZE, .values = codes, .scales = scales};
    amx_weights *weights;
    amx_matmul *matmul;
    OK(amx_weights_quantize(floats[0], 0, &plain));
    OK(amx_weights_pack(engine, &plain, &weights));
    OK(amx_matmul_create(engine, weights, M, AMX_BF16, &matmul));
    OK(amx_matmul_run(matmul, &(amx_input){.data = twos}, weights, &to_y, NULL));
    REQUIRE(is_near(y[2][31], 64));
    amx_matmul_destroy(matmul);
    amx_weights_destroy(weights);
}

static void rope_and_attention(const amx_engine *engine) {
    const amx_rope rope = {.cos = floats[0], .sin = floats[0], .head_dim = SIZE};
    OK(amx_rows_rope(engine, &x_rows, &rope, &y_rows, NULL));
    REQUIRE(y[2][0] == 0 && y[2][31] == 4);

    const amx_kv_shape shape = {.batch = 1, .kv_heads = 1, .head_dim = SIZE, .capacity = M};
    const amx_attention_desc desc = {.heads = 1, .tokens = M, .causal = true};
    amx_kv_cache *cache;
    amx_attention *plan;
    OK(amx_kv_cache_create(engine, &shape, &cache));
    OK(amx_kv_cache_write(cache, AMX_VALUES, 0, &x_rows, NULL));
    OK(amx_attention_create(engine, cache, &desc, &plan));
    OK(amx_attention_run(plan, &(amx_attention_input){.queries = twos[0], .cache = cache}, &to_y,
                         NULL));
    REQUIRE(is_near(y[2][31], 2));
    amx_attention_destroy(plan);
    amx_kv_cache_destroy(cache);
}

static void brgemm(const amx_engine *engine) {
    const amx_brgemm gemm = {.engine = engine, .type = AMX_BF16, .m = M, .n = SIZE, .k = SIZE};
    size_t a_bytes, b_bytes;
    OK(amx_brgemm_sizes(&gemm, &a_bytes, &b_bytes));
    void *a = aligned_alloc(64, (a_bytes | 63) + 1), *b = aligned_alloc(64, (b_bytes | 63) + 1);
    OK(amx_brgemm_pack_a(&gemm, twos, 0, a));
    OK(amx_brgemm_pack_b(&gemm, ones, 0, b));
    OK(amx_brgemm_run(&gemm, (amx_brgemm_pair[]){{a, b}, {a, b}}, 2, y, 0, false));
    REQUIRE(y[2][31] == 128);
    free(a);
    free(b);
}

/* With no decay, each step adds softplus(2) * 2 to the state. */
static void convolution_and_scan(const amx_engine *engine) {
    static const float no_decay[SIZE];
    OK(amx_rows_convolve(engine, &x_rows, &(amx_conv){.weights = floats[0], .width = 2}, &y_rows,
                         NULL));
    REQUIRE(y[0][31] == 2 && y[2][31] == 4);

    const amx_matrix unit = {AMX_F32, floats, M, 1, 0};
    const amx_scan_operands in = {
        .u = x_rows, .delta = x_rows, .b = unit, .c = unit, .a = no_decay};
    amx_scan *plan;
    OK(amx_scan_create(engine, &(amx_scan_desc){.tokens = M, .channels = SIZE, .state = 1}, &plan));
    OK(amx_scan_run(plan, &in, NULL, NULL, &y_rows, NULL));
    REQUIRE(is_near(y[2][31], 3 * 2.126928F * 2));
    amx_scan_destroy(plan);
}

int main(void) {
    for (int i = 0; i < SIZE * SIZE; i++) {
        floats[i / SIZE][i % SIZE] = 1;
        ones[i / SIZE][i % SIZE] = amx_bf16_from_float(1);
        twos[i % M][i / SIZE] = amx_bf16_from_float(2);
    }
    static const char no_entries[] = "amx-tuning 1\n";
    amx_tuning *tuning;
    OK(amx_tuning_parse(no_entries, sizeof no_entries - 1, &tuning));
    REQUIRE(amx_cpu_detect()->l1_bytes > 0 && amx_kernel_find(amx_kernel_at(0)->name));
    for (int model = 0; model < 2; model++) {
        const amx_engine_options options = {
            .isa = model ? AMX_ISA_MODEL : AMX_ISA_AUTO, .threads = 2, .tuning = tuning};
        amx_engine *engine;
        OK(amx_engine_create(&options, &engine));
        matmul_and_mlp(engine);
        quantized(engine);
        rope_and_attention(engine);
        brgemm(engine);
        convolution_and_scan(engine);
        amx_engine_destroy(engine);
    }
    amx_tuning_destroy(tuning);
    return 0;
}
