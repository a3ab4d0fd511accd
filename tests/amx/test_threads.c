/* Callers that share an engine and weights, each with a plan of its own, from wherever a program
 * may have them: its own threads, and every kind of place inside its OpenMP region. */
#include "support/check.h"
#include "support/random.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>

enum { CALLERS = 3, M = 37, N = 70, K = 256 };

typedef struct {
    const amx_engine *engine;
    const amx_weights *weights;
    size_t m;
    bool with_team; /* of itself alone */
    bool right;
} caller;

static amx_bf16 x[M][K], w[N][K];

/* Small whole numbers, whose sums are exact however the threads divide them. */
static void fill(amx_bf16 *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        values[i] = amx_bf16_from_float((float)random_between(0, 8) - 4);
    }
}

static bool is_product(float y[M][N], size_t m) {
    for (size_t at = 0; at < m * N; at += 7) {
        float sum = 0;
        for (size_t k = 0; k < K; k++) {
            sum += amx_bf16_to_float(x[at / N][k]) * amx_bf16_to_float(w[at % N][k]);
        }
        if (y[at / N][at % N] != sum) {
            return false;
        }
    }
    return true;
}

static void *call(void *argument) {
    caller *self = argument;
    float y[M][N];
    char name[32];
    amx_matmul *plan = NULL;
    amx_engine *none;
    snprintf(name, sizeof name, "kernel-%zu-", self->m);
    self->right = amx_engine_create(&(amx_engine_options){.kernel = name}, &none) != AMX_OK &&
                  !amx_matmul_create(self->engine, self->weights, self->m, AMX_BF16, &plan);
    for (int i = 0; i < 2 && self->right; i++) {
        memset(y, 0xff, sizeof y);
        self->right = !amx_matmul_run(plan, &(amx_input){.data = x}, self->weights,
                                      &(amx_output){.type = AMX_F32, .data = y},
                                      self->with_team ? &(amx_team){.count = 1} : NULL) &&
                      is_product(y, self->m);
    }
    self->right &= strstr(amx_last_error(), name) != NULL; /* still its own */
    amx_matmul_destroy(plan);
    return NULL;
}

static void from_pthreads(void *(*body)(void *), caller callers[CALLERS]) {
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        require(pthread_create(&threads[i], NULL, body, &callers[i]) == 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void from_threads(caller callers[CALLERS]) { from_pthreads(call, callers); }

static void from_a_loop(caller callers[CALLERS]) {
#pragma omp parallel for num_threads(2) schedule(dynamic)
    for (int i = 0; i < CALLERS; i++) {
        call(&callers[i]);
    }
}

static void from_a_loop_with_nesting(caller callers[CALLERS]) {
    const int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(2);
    from_a_loop(callers);
    omp_set_max_active_levels(levels);
}

/* The region's other thread never comes, so a barrier of the region's would hang. */
static void from_one_thread_of_a_region(caller callers[CALLERS]) {
#pragma omp parallel num_threads(2)
    for (int i = 0; omp_get_thread_num() == omp_get_num_threads() - 1 && i < CALLERS; i++) {
        call(&callers[i]);
    }
}

static void from_tasks(caller callers[CALLERS]) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < CALLERS; i++) {
#pragma omp task
        call(&callers[i]);
    }
}

static void check_callers(void (*launch)(caller callers[CALLERS])) {
    const amx_isa units[] = {AMX_ISA_AUTO, AMX_ISA_MODEL};
    for (size_t i = 0; i < 2 * native_or_emulated(COUNT(units), 1); i++) {
        begin_case(amx_isa_name(units[i / 2]), i);
        fill(x[0], (size_t)M * K);
        fill(w[0], (size_t)N * K);
        amx_engine *engine;
        amx_weights *weights;
        require_ok(amx_engine_create(&(amx_engine_options){units[i / 2], .threads = 2}, &engine));
        if (i % 2) { /* which has a barrier within */
            require_ok(amx_engine_set(engine, "split_k", 2));
        }
        const amx_plain_weights plain = {.n = N, .k = K, .values = w};
        require_ok(amx_weights_pack(engine, &plain, &weights));
        caller callers[CALLERS] = {{engine, weights, .m = M},
                                   {engine, weights, .m = 1},
                                   {engine, weights, M - 1, .with_team = true}};
        launch(callers);
        for (int c = 0; c < CALLERS; c++) {
            require(callers[c].right);
        }
        amx_weights_destroy(weights);
        amx_engine_destroy(engine);
    }
}

static void *detect(void *argument) {
    amx_engine *engine = NULL;
    ((caller *)argument)->right = !amx_engine_create(NULL, &engine) &&
                                  amx_engine_features(engine) == amx_cpu_detect()->features;
    amx_engine_destroy(engine);
    return NULL;
}

/* It must come first. */
TEST(the_first_call_may_come_from_several_threads) {
    caller callers[CALLERS] = {0};
    from_pthreads(detect, callers);
    require(callers[0].right && callers[1].right && callers[2].right);
}

TEST(callers_on_their_own_threads) { check_callers(from_threads); }
TEST(callers_in_a_parallel_loop) { check_callers(from_a_loop); }
TEST(callers_in_a_nested_region) { check_callers(from_a_loop_with_nesting); }
TEST(a_caller_alone_in_a_region) { check_callers(from_one_thread_of_a_region); }
TEST(callers_in_tasks) { check_callers(from_tasks); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_call_may_come_from_several_threads),
        cmocka_unit_test(callers_on_their_own_threads),
        cmocka_unit_test(callers_in_a_parallel_loop),
        cmocka_unit_test(callers_in_a_nested_region),
        cmocka_unit_test(a_caller_alone_in_a_region),
        cmocka_unit_test(callers_in_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
