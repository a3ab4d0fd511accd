#include "tools/tune/course.h"

#include "llm_tasks/native.h"

#include <math.h>
#include <stdlib.h>

/* A candidate whose first call is long, and this many times the leader's, is not timed. */
#define FAR_SLOWER 3.0
#define LONG_SECONDS 0.002

/* The course's case with another plan. */
typedef struct {
    amx_tuning *tuning;
    native_case copy;
    contender *of;
    double *series;
} lane;

static void lane_close(lane *l) {
    amx_matmul_destroy(l->copy.matmuls[0].plan);
    amx_attention_destroy(l->copy.attention);
    amx_engine_destroy(l->copy.engine);
    amx_tuning_destroy(l->tuning);
    free(l->series);
}

/* The settings reach the plan as they will from the file. Close the lane in any case. */
static amx_status lane_open(lane *l, const course *c, const rival *who) {
    const native_case *whole = c->whole.prepared;
    *l = (lane){.copy = *whole};
    native_matmul *matmul = &l->copy.matmuls[0];
    l->copy.engine = NULL;
    l->copy.attention = NULL;
    matmul->plan = NULL;

    text file = {0}, settings = search_settings(who);
    text_add(&file, "amx-tuning %d\ncpu %s\n%s : %s\n", AMX_TUNING_VERSION, amx_tuning_cpu(),
             c->key, text_of(&settings));
    const amx_status parsed = amx_tuning_parse(file.data, file.length, &l->tuning);
    text_free(&file);
    text_free(&settings);
    NATIVE_TRY(parsed);

    const llm_setup setup = contest_setup(c->run, c->base.threads);
    const amx_engine_options options = {.isa = setup.isa,
                                        .threads = setup.threads,
                                        .allocator = setup.allocator,
                                        .tuning = l->tuning};
    NATIVE_TRY(amx_engine_create(&options, &l->copy.engine));
    if (whole->attention) {
        return native_plan_attention(&l->copy, 0, &l->copy.attention);
    }
    return amx_matmul_create(l->copy.engine, matmul->weights, c->data->problem.m,
                             c->data->activations[LLM_W_PLAIN].type, &matmul->plan);
}

static bool resolve(track *self, const rival *who, plan_choices *out) {
    lane l;
    const bool planned = lane_open(&l, (course *)self, who) == AMX_OK;
    const amx_attention *attention = l.copy.attention;
    const amx_matmul *matmul = l.copy.matmuls[0].plan;
    if (planned) {
        *out = (plan_choices){.kernel = attention ? amx_attention_kernel(attention)
                                                  : amx_matmul_kernel(matmul)};
    }
    for (size_t i = 0; planned && i < MOST_PARAMS && amx_param_at(i); i++) {
        const char *name = amx_param_at(i)->name;
        out->params[i] =
            attention ? amx_attention_param(attention, name) : amx_matmul_param(matmul, name);
    }
    lane_close(&l);
    return planned;
}

static void blame(course *c, const rival *who, case_status status, const char *cause) {
    text note = search_settings(who);
    text_item(&note, ": ", "%s", cause);
    outcome_mark(&c->checked, status, text_of(&note));
    text_free(&note);
}

/* Runs it once, into an output that holds no other candidate's answer. */
static bool is_right(course *c, lane *l, entrant *entry) {
    const llm_expected *expected = c->reference->outputs;
    const amx_output *output = l->copy.results[0];
    memset(output->data, 0xff,
           expected->rows * expected->sampled.columns * amx_type_size(output->type));
    if (entry->layer == LLM_KERNEL) {
        const amx_input rows = {.data = c->data->activations[LLM_W_PLAIN].data};
        if (amx_matmul_load(l->copy.matmuls[0].plan, &rows, NULL) != AMX_OK) {
            blame(c, &l->of->who, CASE_FAILED, amx_last_error());
            return false;
        }
    }
    const rounds_rig rig = contest_rig(c->run);
    rounds_call(&rig, entry);
    llm_verdict verdict = {0};
    if (entry->status != LLM_OK) {
        blame(c, &l->of->who, CASE_FAILED, c->info.note);
    } else if (llm_verify(c->reference, entry->provider, entry->prepared, &verdict) != LLM_OK) {
        blame(c, &l->of->who, CASE_FAILED, "out of memory for the check");
    } else if (!verdict.right) {
        blame(c, &l->of->who, CASE_WRONG, verdict.note);
    }
    return verdict.right;
}

/* Returns the number of rounds, which each lane's series has unless its entrant has failed. */
static size_t time_lanes(course *c, lane *lanes, entrant *entrants, size_t count, double seconds,
                         size_t least_rounds) {
    const rounds_rig rig = contest_rig(c->run);
    size_t rounds = 0;
    for (; rounds < least_rounds && entrants->status == LLM_OK; rounds += entrants->samples) {
        for (size_t i = 0; i < count; i++) {
            entrants[i].samples = 0;
        }
        rounds_run(&rig, rounds ? 0 : seconds, entrants, count);
        for (size_t i = 0; i < count; i++) {
            const size_t added = entrants[i].samples;
            if (added) {
                lanes[i].series = must(realloc(lanes[i].series, (rounds + added) * sizeof(double)));
                memcpy(lanes[i].series + rounds, entrants[i].series, added * sizeof(double));
            }
            free(entrants[i].series);
            entrants[i].series = NULL;
        }
    }
    return rounds;
}

static void score_lanes(course *c, lane *lanes, const entrant *entrants, size_t count,
                        size_t rounds) {
    double *ratios = must_allocate(rounds + 1, sizeof *ratios);
    /* The first comes last, since its summary sorts the series that the others are held against. */
    for (size_t i = count; i-- > 0;) {
        if (entrants[i].status != LLM_OK) {
            blame(c, &lanes[i].of->who, CASE_FAILED, c->info.note);
        } else if (entrants->status == LLM_OK) {
            for (size_t round = 0; round < rounds; round++) {
                ratios[round] = lanes->series[round] / lanes[i].series[round];
            }
            lanes[i].of->gain = stats_summarize(ratios, rounds);
            lanes[i].of->seconds = stats_summarize(lanes[i].series, rounds);
        }
    }
    free(ratios);
}

static void race_some(course *c, contender *leader, contender *others, size_t count, double seconds,
                      size_t rounds) {
    lane *lanes = must_allocate(1 + count, sizeof *lanes);
    entrant *entrants = must_allocate(1 + count, sizeof *entrants);
    size_t entered = 0;
    for (size_t i = 0; i <= count && (entered || !i); i++) {
        contender *next = i ? &others[i - 1] : leader;
        lane *l = &lanes[entered];
        entrant *entry = &entrants[entered];
        *entry = c->whole;
        entry->prepared = &l->copy;
        entry->keeps_series = true;
        entry->call_seconds = 0;
        const bool planned = lane_open(l, c, &next->who) == AMX_OK;
        l->of = next;
        if (planned && is_right(c, l, entry) &&
            entry->call_seconds <= fmax(FAR_SLOWER * entrants->call_seconds, LONG_SECONDS)) {
            entered++;
        } else {
            lane_close(l);
        }
    }
    if (entered) {
        score_lanes(c, lanes, entrants, entered,
                    time_lanes(c, lanes, entrants, entered, seconds, rounds));
    }
    while (entered) {
        lane_close(&lanes[--entered]);
    }
    free(entrants);
    free(lanes);
}

/* At most, in a plan: its packed rows, and the threads' scratch. */
static double plan_bytes(const course *c) {
    const llm_problem *problem = &c->data->problem;
    const double sums = (double)problem->m * (double)problem->n * (double)c->base.most_parts;
    return 6.0 * (double)problem->m * (double)problem->k + 4 * sums + 4e6 * c->base.threads;
}

static void race(track *self, contender *field, size_t count, double seconds, size_t rounds) {
    course *c = (course *)self;
    for (size_t i = 0; i < count; i++) {
        field[i].seconds = field[i].gain = (summary){NAN, NAN, NAN};
    }
    const double room = 0.4 * c->run->machine->memory.bytes;
    const size_t together = (size_t)fmax(1, fmin(room / plan_bytes(c) - 1, (double)count));
    size_t first = 1;
    do {
        const size_t some = count - first < together ? count - first : together;
        race_some(c, field, field + first, some, seconds, rounds);
        first += some;
    } while (first < count);
}

/* Each part of the depth keeps all the sums, which pays only where those are few. */
static size_t most_parts(const llm_problem *problem) {
    enum { MOST_PARTS = 16, MOST_SUMS = 1 << 22 };
    const double fit = MOST_SUMS / fmax(1, (double)problem->m * (double)problem->n);
    return (size_t)fmax(1, fmin(fit, MOST_PARTS));
}

void course_open(course *c, runner *run, const job *work) {
    const stage at = *work->stages;
    *c = (course){.base = {resolve, race, work->threads, most_parts(&work->problem)},
                  .run = run,
                  .checked = outcome_new(work, at, work->rivals)};
    c->whole = (entrant){
        .provider = work->rivals->provider, .info = &c->info, .layer = at.layer, .cold = at.cold};
    const llm_setup setup = contest_setup(run, work->threads);
    c->data = llm_data_create(&work->problem, &setup, run->seed);
    c->reference = c->data ? llm_reference_create(c->data, at.layer) : NULL;
    if (!c->reference) {
        outcome_mark(&c->checked, CASE_FAILED, "out of memory for the data");
        return;
    }
    c->prepared = contest_enter(run, c->data, c->reference, &c->checked, &c->whole);
    if (c->checked.status == CASE_OK) {
        const native_case *whole = c->whole.prepared;
        c->key = whole->attention ? amx_attention_tuning_key(whole->attention)
                                  : amx_matmul_tuning_key(whole->matmuls[0].plan);
    }
}

void course_close(course *c) {
    if (c->prepared) {
        c->whole.provider->destroy(c->whole.prepared);
    }
    if (c->reference) {
        llm_reference_destroy(c->reference);
    }
    llm_data_destroy(c->data);
}
