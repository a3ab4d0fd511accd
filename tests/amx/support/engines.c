#include "engines.h"
#include "guard.h"
#include "random.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 3 };

static const uint32_t DOT_PRODUCTS =
    AMX_FEATURE_AVX_VNNI | AMX_FEATURE_AVX512_VNNI | AMX_FEATURE_AVX512_BF16;
static const uint32_t ABOVE_AVX2 = AMX_FEATURE_AMX | AMX_FEATURE_AMX_FP16 | AMX_FEATURE_AVX512 |
                                   AMX_FEATURE_AVX512_VNNI | AMX_FEATURE_AVX512_BF16 |
                                   AMX_FEATURE_AVX512_VBMI2;

bool uses_tiles(const amx_engine *engine) {
    return amx_engine_isa(engine) == AMX_ISA_AMX || amx_engine_isa(engine) == AMX_ISA_MODEL;
}

/* Mostly small values, so that small shapes have many blocks. */
static void set_random_params(amx_engine *engine) {
    for (size_t i = 0; amx_param_at(i); i++) {
        const amx_param_info *param = amx_param_at(i);
        const size_t range = (size_t)(param->highest - param->lowest);
        const size_t reach = one_in(10) ? range : (size_t)PICK(4, 40, 100);
        if (one_in(2)) {
            const long value =
                param->lowest + (long)random_between(0, reach < range ? reach : range);
            describe("%s=%ld", param->name, value);
            require_ok(amx_engine_set(engine, param->name, value));
        }
    }
}

static void run_case(const test_plan *plan, amx_engine_options options, size_t number) {
    test_case test = {.variant = plan->variant};
    test.team = (team_kind)PICK(TEAM_NONE, TEAM_NONE, TEAM_OPENMP, TEAM_PTHREADS);
    test.threads = 1 + (int)(number % native_or_emulated(MOST_THREADS, 2));
    options.threads = test.threads + (test.team != TEAM_NONE && one_in(4));
    options.allocator = guard_allocator();
    if (!plan->untuned && one_in(4)) {
        options.l1_bytes = (size_t)PICK(4, 32) << 10;
        options.l2_bytes = (size_t)PICK(32, 256) << 10;
        describe("l1=%zu l2=%zu", options.l1_bytes, options.l2_bytes);
    }
    if (options.isa == AMX_ISA_MODEL && number % 3 == 1) {
        options.without_features |= AMX_FEATURE_AMX_FP16; /* as Sapphire Rapids is */
    }
    describe("threads=%d/%d team=%d", test.threads, options.threads, test.team);

    amx_engine *engine = NULL;
    require_ok(amx_engine_create(&options, &engine));
    if (!plan->untuned && !one_in(3)) {
        set_random_params(engine);
    }
    test.engine = engine;
    test.options = options;
    plan->property(&test);
    amx_engine_destroy(engine);
    guard_finish();
}

/* Returns the number of cases run. */
static size_t run_engine(const test_plan *plan, const char *kernel, amx_isa isa, uint32_t without) {
    const bool wanted = plan->model_only
                            ? isa == AMX_ISA_MODEL
                            : !is_emulated() || isa == AMX_ISA_AMX || isa == AMX_ISA_AVX512;
    char label[160];
    snprintf(label, sizeof label, "%s on %s/%s/without-%#x", plan->name, amx_isa_name(isa),
             kernel ? kernel : "default", without);
    const char *filter = getenv("AMX_MFU_TEST_ENGINE");
    if (!wanted || amx_isa_missing(isa) || (filter && !strstr(label, filter))) {
        return 0;
    }
    /* The defaults are what most users run. */
    const size_t cases = native_or_emulated(plan->native_cases, plan->emulated_cases) *
                         number_from_environment("AMX_MFU_TEST_REPEAT", 1) *
                         (kernel || plan->defaults_only ? 1 : 2);
    for (size_t number = 0; number < cases; number++) {
        guard_reset();
        begin_case(label, number);
        run_case(plan,
                 (amx_engine_options){.isa = isa, .kernel = kernel, .without_features = without},
                 number);
    }
    return cases;
}

/* A unit has other code paths with and without its dot-product instructions. */
static size_t run_unit(const test_plan *plan, const char *kernel, amx_isa unit) {
    const uint32_t features = amx_cpu_detect()->features;
    size_t cases = run_engine(plan, kernel, unit, 0);
    if (unit == AMX_ISA_AMX) {
        cases += run_engine(plan, kernel, AMX_ISA_MODEL, 0);
    } else if (unit == AMX_ISA_AVX512 && (features & DOT_PRODUCTS)) {
        cases += run_engine(plan, kernel, unit, DOT_PRODUCTS);
    } else if (unit == AMX_ISA_AVX2 && (features & AMX_FEATURE_AVX_VNNI)) {
        cases += run_engine(plan, kernel, AMX_ISA_AUTO, ABOVE_AVX2);
    }
    return cases;
}

void for_each_engine(const test_plan *plan) {
    const amx_isa units[] = {AMX_ISA_GENERIC, AMX_ISA_AVX2, AMX_ISA_AVX512, AMX_ISA_AMX};
    size_t cases = 0;
    for (size_t i = 0; i < COUNT(units); i++) {
        cases += run_unit(plan, NULL, units[i]);
    }
    for (size_t i = 0; !plan->defaults_only && amx_kernel_at(i); i++) {
        cases += run_unit(plan, amx_kernel_at(i)->name, amx_kernel_at(i)->isa);
    }
    if (cases == 0) {
        skip();
    }
}

amx_engine *begin_plain_case(const char *name, amx_isa isa) {
    guard_reset();
    begin_case(name, isa);
    amx_engine *engine = NULL;
    require_ok(amx_engine_create(
        &(amx_engine_options){.isa = isa, .threads = 2, .allocator = guard_allocator()}, &engine));
    return engine;
}

typedef struct {
    team_call call;
    void *context;
    amx_team team;
    amx_status status;
    char cause[256];
} member;

static void *run_member(void *argument) {
    member *self = argument;
    self->status = self->call(self->context, self->team.count ? &self->team : NULL);
    if (self->status != AMX_OK) {
        snprintf(self->cause, sizeof self->cause, "%s", amx_last_error());
    }
    return NULL;
}

static void wait_for_all(void *barrier) { pthread_barrier_wait(barrier); }

static void run_on_pthreads(member *members, int count) {
    pthread_barrier_t barrier;
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        members[i].team = (amx_team){i, count, wait_for_all, &barrier};
        require(pthread_create(&threads[i], NULL, run_member, &members[i]) == 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
    pthread_barrier_destroy(&barrier);
}

void run_on_team(const test_case *test, team_call call, void *context) {
    member members[MOST_THREADS];
    for (int i = 0; i < MOST_THREADS; i++) {
        members[i] = (member){.call = call, .context = context};
    }
    const size_t allocations = guard_record.calls;
    if (test->team == TEAM_NONE) {
        run_member(&members[0]);
    } else if (test->team == TEAM_PTHREADS) {
        run_on_pthreads(members, test->threads);
    } else {
#pragma omp parallel num_threads(test->threads)
        {
            member *self = &members[omp_get_thread_num()];
            self->team = (amx_team){.index = omp_get_thread_num(), .count = omp_get_num_threads()};
            run_member(self);
        }
    }
    for (int i = 0; i < MOST_THREADS; i++) {
        if (members[i].status != AMX_OK) {
            fail_case("thread %d got status %d: %s", i, members[i].status, members[i].cause);
        }
    }
    require(guard_record.calls == allocations);
}
