#include "onednn_compare/choose.h"

#include <emmintrin.h>
#include <math.h>
#include <omp.h>

enum { REMEMBERED = 256, FEWEST_RUNS = 2, MOST_RUNS = 8, CACHE_LINE = 64 };

/* A trial stops after this long, and one run of ten times as long is proof enough. */
static const double TRIAL_SECONDS = 0.02;
/* A later way must win by more than noise. */
static const double MARGIN = 0.98;

/* A choice is timed once for the process, so that cases with the same steps run the same code. */
typedef struct {
    onednn_choice choice;
    int threads;
    bool cold;
    size_t way;
} answer;

static _Thread_local answer answers[REMEMBERED];
static _Thread_local size_t answer_count;

static const answer *recall(const answer *question) {
    for (size_t i = 0; i < answer_count && i < REMEMBERED; i++) {
        const answer *known = &answers[i];
        if (known->choice.build == question->choice.build &&
            known->choice.ways == question->choice.ways && known->threads == question->threads &&
            known->cold == question->cold &&
            memcmp(known->choice.key, question->choice.key, sizeof known->choice.key) == 0) {
            return known;
        }
    }
    return NULL;
}

static void flush(const llm_case_info *info) {
    for (size_t i = 0; i < info->cold_count; i++) {
        for (size_t at = 0; at < info->cold[i].bytes; at += CACHE_LINE) {
            _mm_clflush((const char *)info->cold[i].data + at);
        }
    }
    _mm_mfence();
}

static double time_way(const onednn_context *context, const answer *question, size_t way) {
    onednn_plan trial = onednn_plan_start(context, ONEDNN_TRIAL);
    question->choice.build(&trial, question->choice.operands, way);
    double best = INFINITY, begun = omp_get_wtime();
    for (int run = 1; trial.status == LLM_OK && !trial.uses_reference && run <= MOST_RUNS; run++) {
        if (question->cold) {
            flush(&trial.info);
        }
        double start = omp_get_wtime();
        if (!onednn_plan_run(&trial, ONEDNN_RUN)) {
            break;
        }
        double end = omp_get_wtime();
        best = fmin(best, end - start);
        if (end - begun > (run < FEWEST_RUNS ? 10 : 1) * TRIAL_SECONDS) {
            break;
        }
    }
    onednn_plan_release(&trial);
    return best;
}

static size_t fastest(const onednn_context *context, const onednn_choice *choice, uint32_t ways) {
    answer question = {*choice, context->threads, context->layer != LLM_KERNEL,
                       (size_t)__builtin_ctz(ways)};
    const answer *known = recall(&question);
    if (known) {
        return known->way;
    }
    double best = INFINITY;
    for (size_t way = 0; way < choice->ways; way++) {
        double seconds = ways >> way & 1 ? time_way(context, &question, way) : INFINITY;
        if (seconds < best * MARGIN) {
            best = seconds;
            question.way = way;
        }
    }
    answers[answer_count++ % REMEMBERED] = question;
    return question.way;
}

void onednn_choose(onednn_plan *plan, const onednn_choice *choice) {
    const onednn_context *context = plan->context;
    uint32_t possible = 0, optimized = 0;
    for (size_t way = 0; way < choice->ways && !(optimized && context->way == 0); way++) {
        onednn_plan probe = onednn_plan_start(context, ONEDNN_PROBE);
        choice->build(&probe, choice->operands, way);
        possible |= (uint32_t)(probe.status == LLM_OK) << way;
        optimized |= (uint32_t)(probe.status == LLM_OK && !probe.uses_reference) << way;
        onednn_plan_release(&probe);
    }
    /* If no way is possible, building the first says why. */
    uint32_t ways = optimized ? optimized : possible ? possible : 1;
    int count = __builtin_popcount(optimized);
    plan->info.ways = count > plan->info.ways ? count : plan->info.ways;
    for (long skipped = 0; count && skipped < context->way % count; skipped++) {
        ways &= ways - 1;
    }
    bool timed = count > 1 && context->way < 0 && onednn_is_live(plan);
    choice->build(plan, choice->operands,
                  timed ? fastest(context, choice, ways) : (size_t)__builtin_ctz(ways));
}
