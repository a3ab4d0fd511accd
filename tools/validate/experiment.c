#include "tools/validate/experiment.h"

#include <math.h>
#include <string.h>

enum { LARGEST_SIDE = 1 << 20, BF16_PEAK = 1024, INT8_PEAK = 2048 };

static const experiment *const experiments[] = {
    &int8_k_sweep, &int8_square,  &int8_blocked, &bf16_l2,    &bf16_prefetch,
    &bf16_loops,   &instructions, &gnr_loops,    &mxfp4_step,
};

const experiment *experiment_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(experiments); i++) {
        if (strcmp(experiments[i]->name, name) == 0) {
            return experiments[i];
        }
    }
    return NULL;
}

static bool refuse_experiment(const char *name, fault *why) {
    text known = {0};
    for (size_t i = 0; i < COUNT_OF(experiments); i++) {
        text_item(&known, ", ", "%s", experiments[i]->name);
    }
    fault_set(why, "no experiment is called '%.64s': there are %s", name, text_of(&known));
    text_free(&known);
    return false;
}

static bool can_rebuild(const experiment *kind, const timing_machine *machine, const trial *asked,
                        fault *why) {
    const bool counts_work = strcmp(asked->metric, "utilisation_pct") == 0 ||
                             strcmp(asked->metric, "ops_per_cycle") == 0;
    if (strcmp(asked->format, kind->format) != 0) {
        return refuse(why, "%s is in %s, not '%.64s'", kind->name, kind->format, asked->format);
    }
    if (strcmp(asked->metric, "cycles") != 0 && (!counts_work || kind->kind == EXPERIMENT_LOOP)) {
        return refuse(why, "%s has no metric '%.64s': it has cycles%s", kind->name, asked->metric,
                      kind->kind == EXPERIMENT_LOOP ? "" : ", ops_per_cycle, utilisation_pct");
    }
    if (asked->threads < 1 || asked->threads > machine->cores) {
        return refuse(why, "threads must be from 1 to the %g cores of %s", machine->cores,
                      machine->name);
    }
    const uint64_t sides[] = {asked->m, asked->n, asked->k};
    for (size_t i = 0; i < COUNT_OF(sides) && kind->kind != EXPERIMENT_LOOP; i++) {
        if (sides[i] < 1 || sides[i] > LARGEST_SIDE) {
            return refuse(why, "%c must be from 1 to %d", "mnk"[i], LARGEST_SIDE);
        }
    }
    return true;
}

bool experiment_predict(const timing_machine *machine, const trial *asked, double *predicted,
                        fault *why) {
    const experiment *kind = experiment_named(asked->experiment);
    if (kind == NULL) {
        return refuse_experiment(asked->experiment, why);
    }
    if (!can_rebuild(kind, machine, asked, why)) {
        return false;
    }
    const double taken = kind->cycles(machine, asked);
    if (isnan(taken)) {
        return refuse(why, "%s has no variant '%.64s': it has %s", kind->name, asked->variant,
                      kind->variants);
    }
    const double rate = 2.0 * asked->m * asked->n * asked->k / taken;
    const double peak = strcmp(kind->format, "int8") == 0 ? INT8_PEAK : BF16_PEAK;
    *predicted = strcmp(asked->metric, "cycles") == 0          ? taken
                 : strcmp(asked->metric, "ops_per_cycle") == 0 ? rate
                                                               : 100 * rate / peak;
    return true;
}

bool experiment_machine(const char *name, timing_machine *out, fault *why) {
    static const struct {
        const char *name;
        double clock_ghz;
    } unnamed[] = {{"spr", 1.8}, {"spr-56c", 1.75}, {"spr-unnamed-a", 1.9}, {"spr-unnamed-b", 2.4}};
    timing_fault cause;
    for (size_t i = 0; i < COUNT_OF(unnamed); i++) {
        if (strcmp(name, unnamed[i].name) == 0 && timing_machine_load("xeon-8480", out, &cause)) {
            out->clock_ghz = unnamed[i].clock_ghz;
            return true;
        }
    }
    /* A table's cell is never opened as a path. */
    for (size_t i = 0; timing_machine_name(i) != NULL; i++) {
        if (strcmp(name, timing_machine_name(i)) == 0) {
            return timing_machine_load(name, out, &cause) || refuse(why, "%s", cause.message);
        }
    }
    return refuse(why, "no built-in machine is called '%.64s': give its file with --machine", name);
}
