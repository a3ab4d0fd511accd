#include "tools/cli/check_cases.h"

#include "tools/cli/providers.h"
#include "tools/plugin/plugins.h"

/* A size is drawn from `least` and every second number after it, `choices` in all. */
typedef struct {
    size_t least, choices;
} size_range;

typedef struct {
    size_range m, n, k;
    llm_param params[3];
} shape_kind;

static const shape_kind kinds[] = {
    /* One row, and K just past one step. */
    {{1, 1}, {33, 16}, {33, 1}, {{0}}},
    /* K of one, and less than a tile each way. */
    {{3, 7}, {1, 8}, {1, 1}, {{0}}},
    /* A full tile and a tail, with K just short of a step. */
    {{17, 8}, {17, 8}, {31, 1}, {{0}}},
    /* Whole 2x2 blocks beside tails. */
    {{33, 8}, {33, 16}, {65, 16}, {{0}}},
    /* Past the cache blocks every way, and past a group of scales. */
    {{49, 8}, {65, 8}, {129, 8}, {{"mc", 32}, {"nc", 32}, {"kc", 64}}},
    /* Few rows and a long K, which threads share. */
    {{2, 2}, {17, 8}, {257, 32}, {{"split_k", 2}}},
    /* For plug-ins alone: whole blocks, which tell a fault in the tails from one in the body. */
    {{32, 1}, {64, 1}, {64, 1}, {{0}}},
    {{128, 1}, {192, 1}, {384, 1}, {{0}}},
};

enum { PLUGIN_KINDS = 2 };

static size_t draw(uint64_t *state, size_range range) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return range.least + 2 * (size_t)((*state >> 33) % range.choices);
}

static bool add_seeded_shapes(session *now, grid *all, job pattern, fault *why) {
    const numbers *threads = &now->asked.list[FLAG_THREADS];
    size_t format_count;
    const llm_format **formats = grid_formats(all, &now->asked, &format_count, why);
    if (!formats) {
        return false;
    }
    job patterns[COUNT_OF(kinds)];
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        size_t count = 0;
        while (count < COUNT_OF(kinds[kind].params) && kinds[kind].params[count].name) {
            count++;
        }
        patterns[kind] = pattern;
        grid_with_params(all, kinds[kind].params, count, &patterns[kind]);
    }
    /* An emulator is slow, so there the teams take turns, and each shape runs on one of them. */
    const bool in_turns = now->machine.guest && !now->asked.word[FLAG_THREADS];
    uint64_t state = now->run.seed;
    for (size_t crew = 0; crew < threads->count; crew++) {
        for (size_t format = 0; format < format_count; format++) {
            for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
                if (kind + PLUGIN_KINDS >= COUNT_OF(kinds) && !plugins_named(&now->asked)) {
                    break;
                }
                size_t m = draw(&state, kinds[kind].m), n = draw(&state, kinds[kind].n);
                size_t k = draw(&state, kinds[kind].k);
                plugins_round_up(&now->asked, &m, &n, &k);
                job work = patterns[kind];
                work.threads = (int)threads->values[crew];
                work.problem = job_shape(formats[format], m, n, k);
                /* The kernel layer of a decoded format is a plain one's over again. */
                if (in_turns && llm_format_decodes(work.problem.format) && work.stage_count > 1) {
                    work.stages++;
                    work.stage_count--;
                }
                const bool skipped = in_turns && (format + kind) % threads->count != crew;
                if (!skipped && !grid_add(all, &work, why)) {
                    return false;
                }
            }
        }
    }
    return true;
}

static bool add_shapes(session *now, grid *all, job pattern, fault *why) {
    request *asked = &now->asked;
    if (!grid_stages(all, asked, false, &pattern, why)) {
        return false;
    }
    if (!request_gave_any(asked, FLAGS_OF_SHAPES)) {
        return add_seeded_shapes(now, all, pattern, why);
    }
    size_t m = 37, n = 51, k = 67;
    plugins_round_up(asked, &m, &n, &k);
    request_default(asked, FLAG_M, label_of("%zu", m).text);
    request_default(asked, FLAG_N, label_of("%zu", n).text);
    request_default(asked, FLAG_K, label_of("%zu", k).text);
    return grid_add_shapes(all, asked, pattern, why);
}

static bool add_tasks(session *now, grid *all, job pattern, fault *why) {
    phase_sizes sizes[2] = {[LLM_PREFILL] = {19, 15, 1}, [LLM_DECODE] = {1, 37, 3}};
    request *asked = &now->asked;
    plugins_round_up(asked, &sizes[LLM_PREFILL].tokens, &(size_t){1}, &(size_t){1});
    request_default(asked, FLAG_MODEL, "tiny");
    request_default(asked, FLAG_TASK, "all");
    request_default(asked, FLAG_PHASE, "all");
    /* The shapes have covered the layers below. */
    if (!asked->word[FLAG_LAYER]) {
        numbers_free(&asked->list[FLAG_LAYER]);
        request_default(asked, FLAG_LAYER, "task");
    }
    /* Under an emulator only the default choice of variant, which comes first, is affordable. */
    const flag_set choosing =
        FLAGS_OF_TASKS | FLAG_BIT(FLAG_KERNEL) | FLAG_BIT(FLAG_PROVIDER) | FLAG_BIT(FLAG_SET);
    if (now->machine.guest && !request_gave_any(asked, choosing)) {
        pattern.rival_count = 1;
    }
    return grid_stages(all, asked, true, &pattern, why) &&
           grid_add_tasks(all, asked, sizes, pattern, why);
}

bool check_cases(session *now, grid *all, fault *why) {
    request *asked = &now->asked;
    request_default(asked, FLAG_PROVIDER, provider_at(0)->name);
    request_default(asked, FLAG_KERNEL, "default,all");
    request_default(asked, FLAG_THREADS, "1,2");
    request_default(asked, FLAG_LAYER, "all");
    request_default(asked, FLAG_FORMAT, "all");
    /* Nothing is flushed, since nothing is timed. */
    request_default(asked, FLAG_CACHE, "hot");

    const numbers *layers = &asked->list[FLAG_LAYER];
    const bool named_shapes = request_gave_any(asked, FLAGS_OF_SHAPES);
    const bool named_tasks = request_gave_any(asked, FLAGS_OF_TASKS);
    const bool below_task = layers->count > 1 || *layers->values != LLM_TASK;
    const bool shapes = named_shapes || (!named_tasks && below_task);
    job pattern = {0};
    return session_default_threads(now, why) &&
           grid_resolve_kernels(asked, now->run.isa, AMX_ISA_AUTO, why) &&
           grid_rivals(all, asked, &pattern, why) &&
           (!shapes || add_shapes(now, all, pattern, why)) &&
           ((named_shapes && !named_tasks) || add_tasks(now, all, pattern, why));
}
