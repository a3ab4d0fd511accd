/* Predicts the native provider, or a plug-in, from its source. Between two barriers a team is as
 * slow as its busiest thread, so each thread that is the busiest somewhere is run through the
 * timing model. */
#include "tools/plugin/apart.h"
#include "tools/plugin/plugins.h"
#include "tools/predict/survey.h"
#include "tools/predict/translate.h"

#include <stdlib.h>

enum { ENOUGH_SLICES = 96, USUAL_TIMEOUT = 300 };

typedef struct {
    timing_result time;
    double effort, timed_effort;
    double sites[MOST_SITES];
} phase_time;

typedef struct {
    dry_case *subject;
    survey *all;
    translator *words;
    timing_core *core;
    int thread;

    const slice *at, *end;
    size_t events_left;
    phase_time phases[MOST_PHASES];
    timing_result before;
    double sites_before[MOST_SITES];
} simulation;

static void rewind_slices(simulation *s) {
    const thread_survey *mine = &s->all->threads[s->thread];
    s->at = mine->slices;
    s->end = mine->slices + mine->slice_count;
    s->events_left = s->at < s->end ? s->at->events : 0;
}

/* Returns the slice that an event has finished, if any. */
static const slice *step(simulation *s) {
    if (--s->events_left > 0) {
        return NULL;
    }
    const slice *finished = s->at++;
    s->events_left = s->at < s->end ? s->at->events : 0;
    return finished;
}

/* The call before the timed one. Its end decides what L2 holds; for L3, one visit is enough. */
static bool see_earlier_call(void *context, const amx_event *event) {
    simulation *s = context;
    if (s->at < s->end) {
        if (survey_is_first_visit(s->all, &s->subject->memory, event) ||
            s->end - s->at <= 2 * (ptrdiff_t)SAMPLE_WARMING) {
            translate_and_warm(s->words, s->core, event);
        }
        step(s);
    }
    return true;
}

static bool see_refresh(void *context, const amx_event *event) {
    simulation *s = context;
    translate_and_warm(s->words, s->core, event);
    return true;
}

static void receive_others_writes(simulation *s, unsigned phase) {
    for (size_t i = 0; i < s->all->shared_count; i++) {
        const shared_lines *lines = &s->all->shared[i];
        if ((lines->phases >> phase & 1) && lines->writer != s->thread) {
            timing_put(s->core, lines->range.address, lines->range.bytes, TIMING_IN_OTHER_CORE);
        }
    }
}

static void account(simulation *s, const slice *finished) {
    phase_time *phase = &s->phases[finished->phase];
    phase->effort += finished->effort;
    if (finished->role < SLICE_STARTING) {
        return;
    }
    const timing_result now = timing_read(s->core);
    timing_result_add(&phase->time, &now, finished->weight);
    timing_result_add(&phase->time, &s->before, -finished->weight);
    s->before = now;
    phase->timed_effort += finished->role == SLICE_TIMED ? finished->effort : 0;
    for (unsigned site = 1; site < MOST_SITES; site++) {
        if (s->words->sites[site].file) {
            const double stalls = timing_site_stalls(s->core, site);
            phase->sites[site] += finished->weight * (stalls - s->sites_before[site]);
            s->sites_before[site] = stalls;
        }
    }
}

static bool see_timed_call(void *context, const amx_event *event) {
    simulation *s = context;
    if (s->at == s->end) {
        return true;
    }
    if (s->at->role >= SLICE_STARTING) {
        translate_and_run(s->words, s->core, event);
    } else if (s->at->role == SLICE_WARMING) {
        translate_and_warm(s->words, s->core, event);
    }
    const slice *finished = step(s);
    if (finished) {
        account(s, finished);
        if (event->kind == AMX_EVENT_BARRIER || event->kind == AMX_EVENT_REGION) {
            receive_others_writes(s, finished->phase);
        }
    }
    return true;
}

/* Leaves the caches as the harness does before a timed call. */
static void set_the_scene(simulation *s) {
    dry_case *c = s->subject;
    for (size_t i = 0; i < c->memory.buffer_count; i++) {
        if (s->all->sharers[i] > 1) {
            const space_range buffer = c->memory.buffers[i];
            timing_share(s->core, buffer.address, buffer.bytes, s->all->sharers[i]);
        }
    }
    rewind_slices(s);
    survey_forget_visits(s->all);
    dry_case_run(c, &(amx_observer){see_earlier_call, s, .thread = s->thread});
    /* Others have copies of these, so even their writer has to ask for them. The model charges L3
     * for every core's likes of a line, so it must be given this thread's alone. */
    for (size_t i = 0; i < s->all->shared_count; i++) {
        space_range left = s->all->shared[i].range, run;
        while (survey_next_visited(s->all, &left, &run)) {
            timing_put(s->core, run.address, run.bytes, TIMING_IN_L3);
        }
    }
    for (size_t i = 0; c->at.cold && i < c->info.cold_count; i++) {
        timing_put(s->core, space_address(&c->memory, c->info.cold[i].data), c->info.cold[i].bytes,
                   TIMING_IN_MEMORY);
    }
    dry_case_refresh(c, &(amx_observer){see_refresh, s, .thread = s->thread});
    receive_others_writes(s, 0);
}

/* Keeps, in `slowest`, each phase in which this thread took the longest so far. */
static void simulate(simulation *s, const predict_options *options, phase_time *slowest) {
    thread_survey *mine = &s->all->threads[s->thread];
    sample_choose(mine->slices, mine->slice_count, options->whole ? SIZE_MAX : ENOUGH_SLICES);
    s->core = must(timing_create(options->machine, s->subject->threads));
    set_the_scene(s);
    rewind_slices(s);
    s->before = timing_read(s->core);
    dry_case_run(s->subject, &(amx_observer){see_timed_call, s, .thread = s->thread});
    timing_destroy(s->core);
    for (size_t phase = 0; phase < MOST_PHASES; phase++) {
        if (s->phases[phase].time.cycles > slowest[phase].time.cycles) {
            slowest[phase] = s->phases[phase];
        }
    }
}

static void add_up(const phase_time *phases, const translator *words, prediction *out) {
    double effort = 0;
    for (const phase_time *phase = phases; phase < phases + MOST_PHASES; phase++) {
        timing_result_add(&out->time, &phase->time, 1);
        effort += phase->effort;
        out->simulated += phase->timed_effort;
    }
    out->simulated /= effort;
    for (size_t site = 1; site < MOST_SITES; site++) {
        const char *file = words->sites[site].file;
        double cycles = 0;
        for (size_t phase = 0; phase < MOST_PHASES; phase++) {
            cycles += phases[phase].sites[site];
        }
        if (file) {
            const char *slash = strrchr(file, '/');
            const label name = label_of("%s:%d", slash ? slash + 1 : file, words->sites[site].line);
            prediction_add_site(out, (stall_site){name, cycles});
        }
    }
}

static void predict_surveyed(const predict_options *options, dry_case *subject, survey *all,
                             prediction *out) {
    translator words = {.memory = &subject->memory};
    phase_time *slowest = must_allocate(MOST_PHASES, sizeof *slowest);
    for (int thread = 0; thread < subject->threads; thread++) {
        if (survey_is_ever_busiest(all, thread)) {
            simulation *s = must_allocate(1, sizeof *s);
            s->subject = subject;
            s->all = all;
            s->words = &words;
            s->thread = thread;
            simulate(s, options, slowest);
            free(s);
        }
    }
    add_up(slowest, &words, out);
    free(slowest);
}

static void predict_here(const predict_options *options, outcome *result, prediction *out) {
    dry_case subject;
    if (dry_case_open(&subject, options->machine, result)) {
        survey all;
        if (survey_case(&subject, &all)) {
            predict_surveyed(options, &subject, &all, out);
        } else {
            outcome_mark(result, subject.status == LLM_UNSUPPORTED ? CASE_UNSUPPORTED : CASE_FAILED,
                         all.lines ? subject.info.note : "out of memory");
        }
        survey_free(&all);
    }
    dry_case_close(&subject);
}

/* It points only at what both processes had before they parted. */
typedef struct {
    const predict_options *options;
    outcome result;
    prediction figures;
} errand;

static void run_errand(void *data) {
    errand *e = data;
    predict_here(e->options, &e->result, &e->figures);
}

static void predict_apart(const predict_options *options, outcome *result, prediction *out) {
    errand e = {.options = options, .result = *result};
    label how;
    const apart_end end = run_apart(run_errand, &e, sizeof e,
                                    options->timeout > 0 ? options->timeout : USUAL_TIMEOUT, &how);
    *result = e.result;
    *out = e.figures;
    if (end != APART_DONE) {
        outcome_mark(result, end == APART_DIED ? CASE_FAILED : CASE_TIMEOUT, how.text);
    } else if (result->status == CASE_OK && out->time.busy == 0) {
        outcome_mark(result, CASE_UNSUPPORTED, "it ran no tile product");
    } else if (result->status == CASE_OK) {
        outcome_add_note(
            result, "of the plug-in's own code, only tile instructions and prefetches are timed");
    }
}

void predict_from_source(const predict_options *options, outcome *result, prediction *out) {
    if (result->who->provider == &llm_native_provider) {
        predict_here(options, result, out);
    } else if (plugin_of(result->who->provider)) {
        predict_apart(options, result, out);
    } else {
        outcome_mark(result, CASE_UNSUPPORTED,
                     "only native and plug-ins are predicted from their source");
    }
}
