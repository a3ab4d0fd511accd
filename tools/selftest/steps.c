#include "tools/machine/stopwatch.h"
#include "tools/selftest/selftest.h"
#include "tools/sweep/sweep.h"
#include "tools/timing/machine.h"

#include <amx/cpu.h>
#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Predicting comes last, and gets what is left of the whole. No other step is ever near its limit.
 */
#define WHOLE_SECONDS 285.0
#define LEAST_PREDICTING_SECONDS 30.0
#define STEP_SECONDS 1200.0
enum { MOST_BAD_CHECKS = 200 };

typedef struct {
    selftest *self;
    subcommand command;
    const char *status; /* of the step */
    text note;
    size_t cases, bad, unsupported;
    record_list kernels;
} step;

static void put(selftest *self, record *item) {
    anonymise(&self->names, item);
    self->error = self->error ? self->error : result_file_append(self->file, item);
    record_list_add(&self->kept, item);
}

static record *own_record(const selftest *self, const char *type) {
    record *out = record_new(type);
    record_set_text(out, "source", self->now->emulated ? "emulated" : "measured");
    return out;
}

static void add_words(step *now, const char *words) {
    char *copy = must(strdup(words));
    for (char *rest = copy; rest;) {
        word_list_add(&now->command.words, strsep(&rest, " "));
    }
    free(copy);
}

static void pass_flags(step *now, flag_set flags) {
    for (flag which = 0; which < FLAG_COUNT; which++) {
        const char *value = now->self->now->asked.word[which];
        if ((flags & FLAG_BIT(which)) && value) {
            word_list_add(&now->command.words, flag_info_of(which)->name);
            word_list_add(&now->command.words, value);
        }
    }
}

static int team_size(const selftest *self) {
    return (int)request_value(&self->now->asked, FLAG_THREADS, 1);
}

/* NULL unless the line is a record. Counts a result. */
static record *parse(step *now, const char *line) {
    record *item = json_tokener_parse(line);
    if (!json_object_is_type(item, json_type_object)) {
        record_drop(item);
        return NULL;
    }
    if (record_is(item, "type", "result")) {
        now->cases++;
        now->bad += result_is_bad(item);
        now->unsupported += record_is(item, "status", "unsupported");
    }
    return item;
}

static void take_record(void *context, const char *line) {
    step *now = context;
    record *item = parse(now, line);
    if (item) {
        put(now->self, item);
    }
}

/* Runs the step's command, and notes how its cases went. Returns as subcommand_run does. */
static int run_cases(step *now, void (*take)(void *, const char *), const char *went_well) {
    text how = {0};
    add_words(now, "-o jsonl");
    now->command.take = take;
    const int status = subcommand_run(&now->command, &how);
    const size_t good = now->cases - now->bad - now->unsupported;
    text_add(&now->note, "%s %s", label_count((long long)good, "case").text, went_well);
    if (now->bad) {
        text_add(&now->note, ", %zu wrong or failed", now->bad);
    }
    if (status != 0 && !(status == 1 && now->bad)) {
        text_add(&now->note, "; %s", text_of(&how));
    }
    now->status = status == 0 && good ? "ok" : "failed";
    text_free(&how);
    return status;
}

static void add_to(record *item, const char *key, bool one) {
    record_set_count(item, key, (uint64_t)fmax(record_number(item, key), 0) + one);
}

/* Of the thousands of checks, a count for each variant is kept, and those that went wrong. */
static void take_check(void *context, const char *line) {
    step *now = context;
    record *row = parse(now, line);
    if (!record_is(row, "type", "result")) {
        if (row) {
            put(now->self, row);
        }
        return;
    }
    record_list *kernels = &now->kernels;
    size_t at = 0;
    while (at < kernels->count && !record_same(kernels->items[at], row, "label")) {
        at++;
    }
    if (at == kernels->count) {
        record_list_add(kernels, own_record(now->self, "selftest_kernel"));
        record_copy_field(kernels->items[at], row, "label");
        record_copy_field(kernels->items[at], row, "isa");
    }
    record *sum = kernels->items[at];
    const double difference = record_number(row, "model_difference");
    add_to(sum, "right", record_is(row, "status", "ok"));
    add_to(sum, "failed", result_is_bad(row));
    add_to(sum, "compared", isfinite(difference));
    add_to(sum, "identical", difference == 0);
    record_set_number(sum, "model_difference",
                      fmax(record_number(sum, "model_difference"), difference));
    if (result_is_bad(row) && now->bad <= MOST_BAD_CHECKS) {
        put(now->self, record_keep(row));
    }
    record_drop(row);
}

static void check(step *now) {
    const selftest *self = now->self;
    add_words(now, self->now->machine.guest ? "check --timeout 3600" : "check --timeout 60");
    pass_flags(now, FLAG_RANGE(FLAG_CPUS, FLAG_ISA));
    if (self->has_amx) {
        add_words(now, "--against-model");
    }
    if (self->small) {
        add_words(now, "--m 17 --n 17 --k 33 --layer op --threads 1 --format bf16,a8w8,woi4");
    }
    run_cases(now, take_check,
              self->has_amx ? "agree with FP64, and on AMX with the tile model"
                            : "agree with FP64, but none ran on AMX");
    for (size_t i = 0; i < now->kernels.count; i++) {
        put(now->self, record_keep(now->kernels.items[i]));
    }
    record_list_free(&now->kernels);
}

static void take_text(void *context, const char *line) {
    text_add(&((step *)context)->self->machine_file, "%s\n", line);
}

static void calibrate(step *now) {
    selftest *self = now->self;
    if (!self->has_amx) {
        const char *reason = amx_isa_missing(AMX_ISA_AMX);
        now->status = "skipped";
        text_add(&now->note, "it needs AMX: %s", reason ? reason : "--isa rules it out");
        return;
    }
    add_words(now, label_of("machine --calibrate --threads %d", team_size(self)).text);
    pass_flags(now, FLAG_BIT(FLAG_CPUS) | FLAG_BIT(FLAG_MEM));
    now->command.take = take_text;
    now->command.merges_errors = true;
    const int status = subcommand_run(&now->command, &now->note);
    const char *printed = text_of(&self->machine_file), *opening = strchr(printed, '{');
    record *found = status == 0 && opening ? json_tokener_parse(opening) : NULL;
    if (!found) {
        const char *cause = strstr(printed, "amx-mfu: ");
        if (cause) {
            cause += strlen("amx-mfu: ");
            text_free(&now->note);
            text_add(&now->note, "%.*s", (int)strcspn(cause, "\n"), cause);
        }
        /* An emulator's figures are always refused, once the loops have run. */
        now->status = self->now->machine.guest && status == 2 ? "skipped" : "failed";
        text_free(&self->machine_file);
        return;
    }
    record *out = record_new("machine_file");
    json_object_object_foreach(found, key, value) {
        (void)value;
        record_copy_field(out, found, key);
    }
    put(self, out);
    now->status = "ok";
    text_add(&now->note, "%.2f GHz under AMX; memory gives %.0f GB/s, and one core %.1f",
             record_number(found, "clock_ghz"), record_number(found, "memory_socket_gbs"),
             record_number(found, "memory_core_gbs"));
    text_free(&self->machine_file);
    text_add(&self->machine_file, "%s\n", record_json(found));
    record_drop(found);
}

static void chain(step *now) {
    const selftest *self = now->self;
    add_words(now, self->now->machine.guest ? "chain --timeout 3600" : "chain --timeout 60");
    add_words(now, label_of("--threads 1,%d", team_size(self)).text);
    add_words(now, self->small ? "--rehearse --task proj_k --format bf16" : "--time 0.1");
    pass_flags(now, FLAG_RANGE(FLAG_CPUS, FLAG_TIME) | FLAG_BIT(FLAG_TUNING));
    if (!self->small) {
        add_words(now, "--provider");
        add_words(now, sweep_study_providers());
    }
    run_cases(now, take_record, self->small ? "rehearsed" : "measured");
}

static const char *nearest_machine(void) {
    enum { SAPPHIRE_RAPIDS = 0x8f, GRANITE_RAPIDS = 0xad, GRANITE_RAPIDS_D = 0xae };
    const amx_cpu *cpu = amx_cpu_detect();
    const unsigned model = cpu->family == 6 ? cpu->model : 0;
    return model == SAPPHIRE_RAPIDS                               ? "xeon-8480"
           : model == GRANITE_RAPIDS || model == GRANITE_RAPIDS_D ? "xeon-6962p"
                                                                  : "xeon-8580";
}

/* Gives the step a flag whose file has these words, and no name. Returns it, for closing. */
static int add_file(step *now, const char *name, const text *words) {
    const int file = memfd_create("selftest", 0);
    dprintf(file, "%s", text_of(words));
    add_words(now, label_of("%s /proc/self/fd/%d", name, file).text);
    return file;
}

/* The chain's context and our own rows, for teams that the machine can hold. Returns their number.
 */
static size_t rows_to_predict(const selftest *self, double cores, text *lines) {
    size_t count = 0;
    bool of_chain = false;
    for (size_t i = 0; i < self->kept.count; i++) {
        record *item = self->kept.items[i];
        const bool opens = record_is(item, "type", "context");
        of_chain = opens ? record_is(item, "command", "chain") : of_chain;
        const bool wanted = of_chain && record_is(item, "provider", "native") &&
                            record_is(item, "status", "ok") &&
                            record_number(item, "threads") <= cores;
        count += wanted;
        if (wanted || (opens && of_chain)) {
            text_add(lines, "%s\n", record_json(item));
        }
    }
    return count;
}

static void predict(step *now) {
    const selftest *self = now->self;
    const bool calibrated = self->machine_file.length > 0;
    timing_machine built_in = {.cores = INFINITY};
    timing_fault unused;
    if (!calibrated) {
        timing_machine_load(nearest_machine(), &built_in, &unused);
    }
    text rows = {0};
    const size_t count = rows_to_predict(self, built_in.cores, &rows);
    if (!count) {
        now->status = "skipped";
        text_add(&now->note, "nothing was measured");
        text_free(&rows);
        return;
    }
    add_words(now, calibrated ? "predict" : label_of("predict --machine %s", built_in.name).text);
    const int machine = calibrated ? add_file(now, "--machine", &self->machine_file) : -1;
    const int against = add_file(now, "--against", &rows);
    if (!self->small) {
        now->command.most_seconds =
            fmax(WHOLE_SECONDS - (stopwatch_now() - self->began), LEAST_PREDICTING_SECONDS);
    }
    const label went_well =
        label_of("of %zu predicted, for %s", count, calibrated ? "this machine" : built_in.name);
    if (run_cases(now, take_record, went_well.text) == SUBCOMMAND_LATE && now->cases && !now->bad) {
        now->status = "ok";
    }
    close(against);
    if (calibrated) {
        close(machine);
    }
    text_free(&rows);
}

static const struct {
    const char *name, *doing;
    void (*run)(step *now);
} steps[] = {
    {"check", "checking every kernel", check},
    {"calibrate", "calibrating the timing model", calibrate},
    {"chain", "measuring the study's chain", chain},
    {"predict", "predicting the same cases", predict},
};

void selftest_steps(selftest *self) {
    record *verdicts[COUNT_OF(steps)];
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        step now = {.self = self};
        now.command = (subcommand){
            .most_seconds = self->now->machine.guest ? INFINITY : STEP_SECONDS, .context = &now};
        const double start = stopwatch_now();
        say("step %zu of %zu: %s", i + 1, COUNT_OF(steps), steps[i].doing);
        word_list_add(&now.command.words, self->now->argv[0]);
        steps[i].run(&now);
        word_list_free(&now.command.words);
        verdicts[i] = own_record(self, "selftest_step");
        record_set_text(verdicts[i], "step", steps[i].name);
        record_set_text(verdicts[i], "status", now.status);
        record_set_text(verdicts[i], "note", text_of(&now.note));
        record_set_number(verdicts[i], "seconds",
                          self->now->emulated ? NAN : stopwatch_now() - start);
        self->now->any_bad |= record_is(verdicts[i], "status", "failed");
        text_free(&now.note);
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        put(self, verdicts[i]);
    }
}
