/* Engines, and the tables of kernels, parameters and peak loops. */
#include "support/engines.h"
#include "support/guard.h"
#include "support/random.h"

#include <math.h>

TEST(every_kernel_is_found_by_its_own_name) {
    begin_case("kernels", 0);
    unsigned units_with_a_default = 0;
    for (size_t i = 0; amx_kernel_at(i); i++) {
        const amx_kernel_info *kernel = amx_kernel_at(i);
        require(amx_kernel_find(kernel->name) == kernel && kernel->summary[0]);
        units_with_a_default |= (unsigned)kernel->is_default << kernel->isa;
    }
    require(units_with_a_default == (1U << AMX_ISA_AMX | 1U << AMX_ISA_AVX512 | 1U << AMX_ISA_AVX2 |
                                     1U << AMX_ISA_GENERIC));
    require(amx_kernel_find("no-such-kernel") == NULL);
}

TEST(an_engine_takes_the_best_unit_within_its_cap) {
    begin_case("caps", 0);
    amx_isa best = AMX_ISA_AUTO;
    for (amx_isa isa = AMX_ISA_AMX; amx_isa_name(isa); isa++) {
        amx_engine *engine = NULL;
        require_status(amx_engine_create(&(amx_engine_options){.isa = isa, .threads = 3}, &engine),
                       amx_isa_missing(isa) ? AMX_ERROR_UNSUPPORTED : AMX_OK);
        if (!amx_isa_missing(isa)) {
            best = best == AMX_ISA_AUTO ? isa : best;
            require(amx_engine_isa(engine) == isa && amx_engine_threads(engine) == 3);
            require(isa != AMX_ISA_AVX2 || amx_engine_features(engine) == AMX_FEATURE_AVX2);
            require(isa != AMX_ISA_AVX2 || amx_quantized_type(engine) == AMX_U7);
            require(!uses_tiles(engine) || amx_quantized_type(engine) == AMX_U8);
            require(!uses_tiles(engine) ||
                    amx_compute_format(engine, AMX_FORMAT_INT4) == AMX_FORMAT_BF16);
            require(amx_compute_format(engine, AMX_FORMAT_S8) == AMX_FORMAT_S8);
            amx_engine_destroy(engine);
        }
    }
    amx_engine *engine = NULL;
    require_ok(amx_engine_create(NULL, &engine));
    require(amx_engine_isa(engine) == best && amx_engine_threads(engine) >= 1);
    require(amx_engine_features(engine) == amx_cpu_detect()->features);
    amx_engine_destroy(engine);
}

TEST(a_named_kernel_must_be_within_the_cap) {
    for (size_t i = 0; amx_kernel_at(i); i++) {
        const amx_kernel_info *kernel = amx_kernel_at(i);
        begin_case(kernel->name, 0);
        amx_engine *engine = NULL;
        const amx_isa cap = kernel->isa == AMX_ISA_GENERIC ? AMX_ISA_MODEL : AMX_ISA_GENERIC;
        require_status(
            amx_engine_create(&(amx_engine_options){.isa = cap, .kernel = kernel->name}, &engine),
            AMX_ERROR_UNSUPPORTED);
        require_status(amx_engine_create(&(amx_engine_options){.kernel = kernel->name}, &engine),
                       amx_isa_missing(kernel->isa) ? AMX_ERROR_UNSUPPORTED : AMX_OK);
        if (!amx_isa_missing(kernel->isa)) {
            require(amx_engine_isa(engine) == kernel->isa);
            amx_engine_destroy(engine);
        }
    }
}

TEST(parameters_take_their_range_and_no_more) {
    amx_engine *engine = begin_plain_case("parameters", AMX_ISA_AUTO);
    require(amx_param_at(0) != NULL);
    for (size_t i = 0; amx_param_at(i); i++) {
        const amx_param_info *param = amx_param_at(i);
        require(param->summary[0]);
        require(amx_engine_get(engine, param->name, -7) == -7);
        require_ok(amx_engine_set(engine, param->name, param->lowest));
        require(amx_engine_get(engine, param->name, -7) == param->lowest);
        require_ok(amx_engine_set(engine, param->name, param->highest));
        require_status(amx_engine_set(engine, param->name, param->lowest - 1), AMX_ERROR_ARGUMENT);
        require_status(amx_engine_set(engine, param->name, param->highest + 1), AMX_ERROR_ARGUMENT);
        require(strstr(amx_last_error(), param->name));
    }
    require_status(amx_engine_set(engine, "no_such_parameter", 1), AMX_ERROR_ARGUMENT);
    amx_engine_destroy(engine);
}

static void peak_loops_run(const test_case *test) {
    const amx_isa unit = amx_engine_isa(test->engine);
    const amx_type types[] = {AMX_BF16, AMX_U8};
    for (size_t t = 0; t < COUNT(types); t++) {
        bool on_its_unit = false;
        for (size_t i = 0; amx_peak_loop_at(test->engine, types[t], i); i++) {
            const amx_peak_loop *loop = amx_peak_loop_at(test->engine, types[t], i);
            describe("%s", loop->instruction);
            require(loop->isa >= unit && loop->ops_per_instruction > 0);
            require(loop->ops_per_iteration >= loop->ops_per_instruction);
            on_its_unit |= loop->isa == unit;
            loop->run(0);
            loop->run(3);
        }
        require(on_its_unit == (unit != AMX_ISA_MODEL));
    }
}

PROPERTY(each_unit_has_peak_loops, peak_loops_run, 1, 1, .defaults_only = true, .untuned = true)

TEST(bf16_rounds_to_nearest_even_and_keeps_nan) {
    begin_case("bf16", 0);
    require(amx_bf16_from_float(1 + 0x1p-8F) == 0x3f80);
    require(amx_bf16_from_float(1 + 0x3p-8F) == 0x3f82);
    require(amx_bf16_from_float(1 + 0x1p-8F + 0x1p-23F) == 0x3f81);
    require(amx_bf16_from_float(-0x1.fffffep127F) == 0xff80);
    const uint32_t barely_nan = 0x7f800001;
    float value;
    memcpy(&value, &barely_nan, sizeof value);
    require(isnan(amx_bf16_to_float(amx_bf16_from_float(value))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_is_found_by_its_own_name),
        cmocka_unit_test(an_engine_takes_the_best_unit_within_its_cap),
        cmocka_unit_test(a_named_kernel_must_be_within_the_cap),
        cmocka_unit_test(parameters_take_their_range_and_no_more),
        cmocka_unit_test(each_unit_has_peak_loops),
        cmocka_unit_test(bf16_rounds_to_nearest_even_and_keeps_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
