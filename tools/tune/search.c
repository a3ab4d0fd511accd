/* A climb from the defaults. Each pass times every change of one choice, and then gives the best
 * few, and all the good ones together, a play-off. */
#include "tools/tune/search.h"

#include <math.h>
#include <stdlib.h>

#define WORTHWHILE 1.01 /* a smaller gain is not worth an entry */
#define HOPELESS 0.97   /* a change that loses more is not tried again with the same variant */
enum { MOST_PASSES = 4, FINALISTS = 3, HEAT_ROUNDS = 3, PLAY_OFF_ROUNDS = 6, FRESH_ROUNDS = 12 };

/* One change: of the variant, or else of a parameter. */
typedef struct {
    const char *kernel;
    llm_param param;
    double gain;
} move;

typedef struct {
    move *items;
    size_t count;
} moves;

typedef struct {
    track *on;
    const search_space *space;
    rival leader;
    plan_choices leads_with;
    plan_choices *seen;
    size_t seen_count;
    moves lost;
} climb;

text search_settings(const rival *who) {
    text words = {0};
    if (who->kernel) {
        text_add(&words, "kernel=%s", who->kernel);
    }
    for (size_t i = 0; i < who->param_count; i++) {
        text_item(&words, " ", "%s=%ld", who->params[i].name, who->params[i].value);
    }
    return words;
}

static void add_move(moves *list, move step) {
    list->items = must_grow(list->items, list->count, sizeof step);
    list->items[list->count++] = step;
}

static rival after(rival who, move step) {
    if (step.kernel) {
        who.kernel = step.kernel;
        return who;
    }
    size_t at = 0;
    while (at < who.param_count && who.params[at].name != step.param.name) {
        at++;
    }
    who.params[at] = step.param;
    who.param_count += at == who.param_count;
    return who;
}

static const numbers *given_values(const climb *c, const char *name) {
    for (size_t i = 0; i < c->space->setting_count; i++) {
        if (strcmp(c->space->settings[i].name, name) == 0) {
            return &c->space->settings[i].values;
        }
    }
    return NULL;
}

/* A switch that the user names may matter though the plan says nothing of it. */
static bool resolve(const climb *c, const rival *who, plan_choices *plan) {
    const bool planned = c->on->resolve(c->on, who, plan);
    for (size_t i = 0; planned && i < MOST_PARAMS && amx_param_at(i); i++) {
        for (const llm_param *set = who->params; set < who->params + who->param_count; set++) {
            if (set->name == amx_param_at(i)->name && plan->params[i] < 0 &&
                amx_param_at(i)->highest == 1 && given_values(c, set->name)) {
                plan->params[i] = set->value;
            }
        }
    }
    return planned;
}

static bool same_plan(const plan_choices *a, const plan_choices *b) {
    return strcmp(a->kernel, b->kernel) == 0 && memcmp(a->params, b->params, sizeof a->params) == 0;
}

/* Drops each of the leader's settings that later moves have left with no effect. */
static void simplify(climb *c) {
    plan_choices whole, less;
    const bool planned = resolve(c, &c->leader, &whole);
    for (size_t i = c->leader.param_count; planned && i-- > 0;) {
        rival without = c->leader;
        memmove(&without.params[i], &without.params[i + 1],
                (--without.param_count - i) * sizeof(llm_param));
        if (resolve(c, &without, &less) && same_plan(&whole, &less)) {
            c->leader = without;
        }
    }
}

/* Whether the settings make a plan that has not been met, which from now on it has. */
static bool is_new(climb *c, const rival *who) {
    plan_choices plan;
    if (!resolve(c, who, &plan)) {
        return false;
    }
    for (const plan_choices *old = c->seen; old < c->seen + c->seen_count; old++) {
        if (same_plan(old, &plan)) {
            return false;
        }
    }
    c->seen = must_grow(c->seen, c->seen_count, sizeof plan);
    c->seen[c->seen_count++] = plan;
    return true;
}

static void propose(climb *c, moves *list, move step) {
    for (const move *old = c->lost.items; old < c->lost.items + c->lost.count; old++) {
        if (old->kernel == step.kernel && old->param.name == step.param.name &&
            old->param.value == step.param.value) {
            return;
        }
    }
    const rival who = after(c->leader, step);
    if (is_new(c, &who)) {
        add_move(list, step);
    }
}

static numbers usual_values(const climb *c, const amx_param_info *param, long now) {
    numbers values = {0};
    const long threads = c->on->threads;
    if (strcmp(param->name, "split_m") == 0) {
        for (long groups = 1; groups <= threads; groups++) {
            if (threads % groups == 0) {
                numbers_add(&values, groups);
            }
        }
    } else if (strcmp(param->name, "split_k") == 0) {
        for (long parts = 1; parts <= threads && parts <= (long)c->on->most_parts; parts *= 2) {
            numbers_add(&values, parts);
        }
    } else if (param->highest == 1) {
        numbers_add(&values, !now);
    } else {
        /* From no prefetch, the steps are those around a short one. */
        const long from = now ? now : 4;
        const long near[] = {from / 2, from * 2, from / 4, from * 4, now ? 0 : from};
        for (size_t i = 0; i < COUNT_OF(near); i++) {
            numbers_add(&values, near[i]);
        }
    }
    return values;
}

static void propose_values(climb *c, moves *list, const amx_param_info *param, long now) {
    const numbers *given = given_values(c, param->name);
    numbers usual = given || now < 0 ? (numbers){0} : usual_values(c, param, now);
    const numbers *values = given ? given : &usual;
    for (size_t i = 0; i < values->count; i++) {
        if (values->values[i] >= param->lowest && values->values[i] <= param->highest) {
            propose(c, list, (move){.param = {param->name, (long)values->values[i]}});
        }
    }
    numbers_free(&usual);
}

static moves neighbours(climb *c) {
    moves list = {0};
    for (size_t i = 0; i < c->space->kernel_count; i++) {
        propose(c, &list, (move){.kernel = c->space->kernels[i]});
    }
    for (size_t i = 0; i < MOST_PARAMS && amx_param_at(i); i++) {
        propose_values(c, &list, amx_param_at(i), c->leads_with.params[i]);
    }
    return list;
}

static int by_gain(const void *left, const void *right) {
    const double a = ((const move *)left)->gain, b = ((const move *)right)->gain;
    return (a < b) - (a > b);
}

/* Leaves the moves that gained, the best first. */
static void run_heat(climb *c, moves *list) {
    contender *field = must_allocate(1 + list->count, sizeof *field);
    field->who = c->leader;
    for (size_t i = 0; i < list->count; i++) {
        field[1 + i].who = after(c->leader, list->items[i]);
    }
    c->on->race(c->on, field, 1 + list->count, c->space->seconds / 10, HEAT_ROUNDS);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        move step = list->items[i];
        step.gain = field[1 + i].gain.median;
        if (step.gain >= WORTHWHILE) {
            list->items[kept++] = step;
        } else if (!(step.gain >= HOPELESS)) {
            add_move(&c->lost, step);
        }
    }
    list->count = kept;
    qsort(list->items, kept, sizeof(move), by_gain);
    free(field);
}

/* Whether there is a new leader. */
static bool play_off(climb *c, const moves *gained) {
    contender field[2 + FINALISTS] = {{.who = c->leader}};
    size_t count = 1;
    for (size_t i = 0; i < gained->count && i < FINALISTS; i++) {
        field[count++].who = after(c->leader, gained->items[i]);
    }
    field[count].who = c->leader;
    for (size_t i = gained->count; i-- > 0;) {
        field[count].who = after(field[count].who, gained->items[i]);
    }
    count += is_new(c, &field[count].who);
    c->on->race(c->on, field, count, c->space->seconds / 3, PLAY_OFF_ROUNDS);

    const contender *best = NULL;
    for (const contender *next = field + 1; next < field + count; next++) {
        best = next->gain.median >= (best ? best->gain.median : WORTHWHILE) ? next : best;
    }
    if (!best) {
        return false;
    }
    c->lost.count = best->who.kernel == c->leader.kernel ? c->lost.count : 0;
    c->leader = best->who;
    simplify(c);
    return true;
}

static bool take_pass(climb *c) {
    moves list = c->on->resolve(c->on, &c->leader, &c->leads_with) ? neighbours(c) : (moves){0};
    if (list.count) {
        run_heat(c, &list);
    }
    const bool moved = list.count && play_off(c, &list);
    free(list.items);
    return moved;
}

search_result search_run(track *on, const search_space *space) {
    climb c = {.on = on, .space = space};
    is_new(&c, &c.leader);
    size_t passes = 0;
    while (passes < MOST_PASSES && take_pass(&c)) {
        passes++;
    }
    /* The search's own figures flatter its winner, which was picked for them. */
    contender last[2] = {[1].who = c.leader};
    const bool challenged = passes > 0;
    on->race(on, last, 1 + challenged, challenged ? space->seconds : space->seconds / 3,
             challenged ? FRESH_ROUNDS : HEAT_ROUNDS);
    const contender *best = &last[challenged];
    free(c.seen);
    free(c.lost.items);
    return (search_result){.defaults = last[0],
                           .best = *best,
                           .challenged = challenged,
                           .confirmed = best->gain.low > 1 && best->gain.median >= WORTHWHILE,
                           .candidates = c.seen_count};
}
