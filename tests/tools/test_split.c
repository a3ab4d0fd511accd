/* Llama-3.2-1B's large matmuls at 512 tokens, planned with AMX blocking for Xeons that hwloc makes
 * up. A thread's work is what the driver's own walk gives it; nothing is multiplied. */
#include "ops/matmul.h"
#undef COUNT_OF /* the tools have their own */

#include "llm_tasks/model.h"
#include "tests/tools/check.h"
#include "tools/machine/placement.h"

#include <stdlib.h>

enum { TOKENS = 512 };
static const double MOST_OVER_MEAN = 1.15;
static const int core_counts[] = {32, 56, 60};

/* The default team of a two-socket server with two threads a core, and each core's caches. */
static amx_engine *engine_for_server(int cores) {
    const label description = label_of(
        "pack:2 l3:1(size=110100480) l2:%d(size=2097152) l1d:1(size=49152) core:1 pu:2", cores);
    hwloc_topology_t server;
    assert_int_equal(hwloc_topology_init(&server), 0);
    assert_int_equal(hwloc_topology_set_synthetic(server, description.text), 0);
    assert_int_equal(hwloc_topology_load(server), 0);
    placement where;
    fault why;
    assert_true(placement_choose(server, hwloc_topology_get_topology_cpuset(server), INFINITY,
                                 &(placement_request){0}, &where, &why));
    team crew = team_of(&where, where.default_threads);
    assert_int_equal(crew.threads, cores);
    const amx_engine_options options = {.isa = AMX_ISA_MODEL,
                                        .threads = crew.threads,
                                        .l1_bytes = (size_t)crew.cache_bytes[0] / crew.cores,
                                        .l2_bytes = (size_t)crew.cache_bytes[1] / crew.cores};
    team_free(&crew);
    placement_free(&where);
    hwloc_topology_destroy(server);
    amx_engine *engine = NULL;
    assert_int_equal(amx_engine_create(&options, &engine), AMX_OK);
    return engine;
}

/* In K steps of one strip of one panel. */
static size_t work_of(const amx_matmul *plan, const amx_team *member) {
    const amx_share share = amx_share_of(&plan->shape, amx_matmul_split(plan, member),
                                         plan->blocks.steps, (size_t)member->index);
    amx_walk walk = amx_walk_start(&share, &plan->blocks);
    size_t work = 0;
    for (amx_column column; amx_walk_next(&walk, &column);) {
        work += column.strips * column.steps;
    }
    return work;
}

/* Idle threads count toward the mean. */
static double busiest_over_mean(const amx_matmul *plan, int threads) {
    size_t total = 0, most = 0;
    for (int index = 0; index < threads; index++) {
        const size_t work = work_of(plan, &(amx_team){.index = index, .count = threads});
        total += work;
        most = max_size(most, work);
    }
    assert_int_equal(total, plan->shape.strips * plan->shape.panels * plan->shape.steps);
    return (double)most * threads / (double)total;
}

/* Destroys the weights. */
static void assert_even(const char *name, amx_weights *weights) {
    for (size_t i = 0; i < COUNT_OF(core_counts); i++) {
        amx_engine *engine = engine_for_server(core_counts[i]);
        amx_matmul *plan = NULL;
        assert_int_equal(amx_matmul_create(engine, weights, TOKENS, AMX_BF16, &plan), AMX_OK);
        const double ratio = busiest_over_mean(plan, core_counts[i]);
        print_message("%-7s %d cores: the busiest has %.3f of the mean  %s\n", name, core_counts[i],
                      ratio, amx_matmul_describe(plan));
        assert_contains(amx_matmul_describe(plan), ":tdp");
        assert_true(ratio <= MOST_OVER_MEAN);
        amx_matmul_destroy(plan);
        amx_engine_destroy(engine);
    }
    amx_weights_destroy(weights);
}

static void assert_block_even(amx_format format) {
    const llm_model *model = llm_model_find("llama-3.2-1b");
    const size_t hidden = model->hidden, wide = model->intermediate, head = model->head_dim;
    void *zeros = must(calloc(wide * hidden, sizeof(amx_bf16)));
    const amx_plain_weights query = {format, model->heads * head, hidden, .values = zeros},
                            kv = {format, model->kv_heads * head, hidden, .values = zeros},
                            up = {format, wide, hidden, .values = zeros},
                            down = {format, hidden, wide, .values = zeros};
    amx_engine *packer = NULL;
    amx_weights *weights = NULL;
    assert_int_equal(
        amx_engine_create(&(amx_engine_options){.isa = AMX_ISA_MODEL, .threads = 1}, &packer),
        AMX_OK);
    assert_int_equal(amx_weights_pack_qkv(packer, &query, &kv, &kv, head, &weights), AMX_OK);
    assert_even("QKV", weights);
    assert_int_equal(amx_weights_pack_gated(packer, &up, &up, &weights), AMX_OK);
    assert_even("gate-up", weights);
    assert_int_equal(amx_weights_pack(packer, &down, &weights), AMX_OK);
    assert_even("down", weights);
    amx_engine_destroy(packer);
    free(zeros);
}

TEST(bf16_splits_evenly) { assert_block_even(AMX_FORMAT_BF16); }
TEST(int8_splits_evenly) { assert_block_even(AMX_FORMAT_S8); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_splits_evenly),
        cmocka_unit_test(int8_splits_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
