/* Which cases have run. The result file is the only memory that a sweep has. */
#include "tools/cli/records.h"
#include "tools/isolate/isolate.h"
#include "tools/sweep/sweep.h"

#include <stdlib.h>

label ledger_id(const ledger_entry *entry) {
    return label_of("%016llx", (unsigned long long)entry->id);
}

static uint64_t id_of(const session *now, const job *work, size_t index) {
    static const char *const keys[] = {"model", "task",   "format",   "phase", "tokens", "context",
                                       "batch", "m",      "n",        "k",     "layer",  "cache",
                                       "label", "params", "sparsity", "isa",   "threads"};
    const job alone = job_case(work, index);
    const outcome unrun = outcome_new(work, *alone.stages, alone.rivals);
    record *row = case_record(now, &unrun);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        hash = isolate_hash(hash, record_text(row, keys[i]));
    }
    record_drop(row);
    /* A model's file may have been edited. */
    return isolate_hash(hash, label_of("%llu", (unsigned long long)unrun.count.flops).text);
}

static int by_id(const void *left, const void *right) {
    const ledger_entry *a = *(ledger_entry *const *)left, *b = *(ledger_entry *const *)right;
    return a->id != b->id ? (a->id > b->id ? 1 : -1) : (a > b) - (a < b);
}

/* The flags that change what a case's figures mean, though not which case it is. */
static text settings_of(const request *asked) {
    const flag_set others = FLAGS_OF_SWEEP | FLAGS_OF_OUTPUT | FLAGS_OF_ISOLATION |
                            FLAG_BIT(FLAG_FULL) | FLAG_BIT(FLAG_CPUS) | FLAG_BIT(FLAG_ISA) |
                            FLAG_BIT(FLAG_TIME) | FLAG_BIT(FLAG_SHAPES);
    text words = {0};
    for (flag which = 0; which < FLAG_COUNT; which++) {
        const flag_info *info = flag_info_of(which);
        if (asked->word[which] && !(others & FLAG_BIT(which)) && info->kind <= TAKES_NAME) {
            text_item(&words, " ", "%s%s%s", info->name, *asked->word[which] ? " " : "",
                      asked->word[which]);
        }
    }
    return words;
}

void ledger_open(sweep *self) {
    const session *now = self->now;
    const size_t count = self->all.cases;
    self->entries = must_allocate(count, sizeof *self->entries);
    self->by_id = must_allocate(count, sizeof(ledger_entry *));
    size_t at = 0;
    for (const job *work = self->all.jobs; work < self->all.jobs + self->all.count; work++) {
        for (size_t i = 0; i < work->stage_count * work->rival_count; i++, at++) {
            self->entries[at].id = id_of(now, work, i);
            self->by_id[at] = &self->entries[at];
        }
    }
    shard_choose(self);
    qsort(self->by_id, count, sizeof(ledger_entry *), by_id);
    for (size_t i = 1; i < count; i++) {
        if (self->by_id[i]->id == self->by_id[i - 1]->id) {
            self->by_id[i]->state = ENTRY_ELSEWHERE;
        }
    }
    self->identity = context_identity(now);
    text settings = settings_of(&now->asked);
    record_set_text(self->identity, "settings", text_of(&settings));
    record_set_number(self->identity, "time", now->run.seconds);
    record_set_count(self->identity, "seed", now->run.seed);
    record_set_text(self->identity, "shard",
                    self->shards > 1 ? label_of("%ld/%ld", self->shard, self->shards).text : NULL);
    text_free(&settings);
}

void ledger_close(sweep *self) {
    record_drop(self->identity);
    free(self->by_id);
    free(self->entries);
}

static ledger_entry *entry_of(const sweep *self, record *item) {
    const uint64_t id = strtoull(record_text(item, "case"), NULL, 16);
    size_t low = 0, high = self->all.cases;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (self->by_id[middle]->id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    ledger_entry *found = low < self->all.cases ? self->by_id[low] : NULL;
    const bool ours = found && found->id == id && found->state != ENTRY_ELSEWHERE;
    return ours && record_is(item, "type", "result") ? found : NULL;
}

static const struct {
    const char *key, *what;
    bool needs_consent;
} marks[] = {
    {"cpu", "different hardware", true},
    {"cpu_family", "different hardware", true},
    {"cpu_model", "different hardware", true},
    {"l2_bytes", "different hardware", true},
    {"version", "another build", true},
    {"commit", "another build", true},
    {"compiler", "another build", true},
    {"settings", "other settings", true},
    /* A scheduler may show a job only the cores that it was given. */
    {"sockets", "different hardware, or another share of it", false},
    {"cores", "different hardware, or another share of it", false},
    {"l3_bytes", "different hardware, or another share of it", false},
    {"features", "different hardware, or another kernel", false},
    /* Mending a plug-in, and then retrying its failures, is the usual way to work. */
    {"peers", "another build of the peers", false},
    {"time", "other settings", false},
    {"seed", "other settings", false},
};

typedef struct {
    sweep *self;
    uint32_t number;
    bool noted[COUNT_OF(marks)];
    void (*take)(void *context, record *item);
    void *context;
} reading;

static bool accepts_context(reading *in, record *context, fault *why) {
    sweep *self = in->self;
    const char *path = text_of(&self->path);
    const bool of_sweep = record_is(context, "command", "sweep");
    self->has_context |= of_sweep;
    if (of_sweep && self->shards > 1 && *record_text(context, "shard") &&
        !record_same(context, self->identity, "shard")) {
        return refuse(why, "%s belongs to shard %.20s; give each shard its own file, or a folder",
                      path, record_text(context, "shard"));
    }
    if (record_is(context, "source", "predicted") || record_is(context, "source", "imported")) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *key = marks[i].key, *was = record_text(context, key);
        if (in->noted[i] || record_is(self->identity, key, was) || (!of_sweep && !*was)) {
            continue;
        }
        in->noted[i] = true;
        fault change;
        fault_set(&change, "%s has results from %s (%s was '%.200s', and is '%.200s')", path,
                  marks[i].what, key, was, record_text(self->identity, key));
        if (marks[i].needs_consent && !self->now->asked.word[FLAG_MIX]) {
            return refuse(why, "%.900s; name another --out, or give --mix to add to them",
                          change.message);
        }
        say("note: %s; adding to them", change.message);
    }
    return true;
}

static bool learn(void *context, record *item, fault *why) {
    reading *in = context;
    ledger_entry *entry = entry_of(in->self, item);
    in->number++;
    if (entry) {
        entry->latest = in->number;
        entry->state = result_is_bad(item) ? ENTRY_FAILED : ENTRY_FINISHED;
    }
    return !record_is(item, "type", "context") || in->take || accepts_context(in, item, why);
}

bool ledger_read(sweep *self, fault *why) {
    return result_file_visit(text_of(&self->path), false, learn, &(reading){.self = self}, why);
}

static bool pass_on(void *context, record *item, fault *why) {
    reading *in = context;
    const ledger_entry *entry = entry_of(in->self, item);
    (void)why;
    in->number++;
    if (entry ? entry->latest == in->number
              : record_is(item, "type", "context") && record_is(item, "command", "sweep")) {
        in->take(in->context, record_keep(item));
    }
    return true;
}

bool ledger_replay(sweep *self, void (*take)(void *context, record *item), void *context,
                   fault *why) {
    reading first = {.self = self, .take = take, .context = context}, second = first;
    return result_file_visit(text_of(&self->path), true, learn, &first, why) &&
           result_file_visit(text_of(&self->path), true, pass_on, &second, why);
}

size_t ledger_count(const sweep *self, entry_state state) {
    size_t count = 0;
    for (size_t i = 0; i < self->all.cases; i++) {
        count += self->entries[i].state == state;
    }
    return count;
}

bool ledger_wants(const sweep *self, size_t index) {
    const entry_state state = self->entries[index].state;
    return state == ENTRY_TO_RUN ||
           (state == ENTRY_FAILED && self->now->asked.word[FLAG_RETRY_FAILED]);
}
