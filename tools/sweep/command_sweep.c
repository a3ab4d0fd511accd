#include "tools/cli/records.h"
#include "tools/html/html.h"
#include "tools/isolate/isolate.h"
#include "tools/machine/stopwatch.h"
#include "tools/sweep/grid_file.h"
#include "tools/sweep/sweep.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a power cut can lose, beyond the job under way. */
#define SECONDS_BETWEEN_SYNCS 5.0

static volatile sig_atomic_t stopped_by;

static void on_signal(int number) { stopped_by = number; }

static void catch_signals(void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        /* What nohup ignores stays ignored. */
        if (signal(numbers[i], handler) == SIG_IGN) {
            signal(numbers[i], SIG_IGN);
        }
    }
}

/* --out may name a file or a folder. Returns whether the file's name was chosen here. */
static bool choose_path(sweep *self) {
    const char *out = self->now->asked.word[FLAG_OUT];
    struct stat status;
    const bool slashed = out && *out && out[strlen(out) - 1] == '/';
    if (out && !slashed && !(stat(out, &status) == 0 && S_ISDIR(status.st_mode))) {
        text_add(&self->path, "%s", out);
        return false;
    }
    if (out) {
        text_add(&self->path, "%s%s", out, slashed ? "" : "/");
    } else {
        text_add(&self->path, "%s/", host_folder().text);
    }
    /* Or a rehearsal would stand in the way of the real run. */
    text_add(&self->path, "%s%s", self->name.text,
             self->now->asked.word[FLAG_REHEARSE] ? "-rehearsal" : "");
    if (self->shards > 1) {
        text_add(&self->path, "-shard-%ld-of-%ld", self->shard, self->shards);
    }
    text_add(&self->path, ".jsonl");
    return true;
}

typedef struct {
    sweep *self;
    int file, error;
    socket_claim socket;
    double synced_at;
} writer;

static void append(writer *out, record *item) {
    if (!out->error && (out->error = result_file_append(out->file, item))) {
        result_file_mend(out->file);
    }
    record_drop(item);
}

static bool begin(void *context, record *described, fault *why) {
    static const char *const keys[] = {"settings", "time", "shard"};
    writer *out = context;
    session *now = out->self->now;
    (void)why;
    session_warn(now, described);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        record_copy_field(described, out->self->identity, keys[i]);
    }
    record_set_text(described, "preset", now->asked.word[FLAG_PRESET]);
    append(out, described);
    if (!now->machine.guest) {
        now->bar = progress_start(stderr, stopwatch_now());
    }
    return true;
}

static bool is_shared(writer *out) {
    return session_is_timed(out->self->now) && socket_claim_shared(&out->socket);
}

static bool proceed(void *context, const job *next) {
    writer *out = context;
    (void)next;
    if (!out->error && stopwatch_now() - out->synced_at > SECONDS_BETWEEN_SYNCS) {
        out->error = fdatasync(out->file) == 0 || errno == EINVAL ? 0 : errno;
        out->synced_at = stopwatch_now();
    }
    return !out->error;
}

static void take(void *context, size_t index, size_t who, record *row) {
    writer *out = context;
    ledger_entry *entry = &out->self->entries[index];
    const entry_state state = result_is_bad(row) ? ENTRY_FAILED : ENTRY_FINISHED;
    record_set_text(row, "case", ledger_id(entry).text);
    record_set_count(row, "rival", who);
    record_set_flag(row, "shared_socket", is_shared(out));
    sweep_annotate(out->self->now, row);
    append(out, row);
    entry->state = out->error ? entry->state : state;
}

/* Sets `whole` if nothing cut the run short. */
static bool run_cases(sweep *self, int file, bool *whole, fault *why) {
    session *now = self->now;
    bool *wanted = must_allocate(self->all.cases, sizeof *wanted);
    size_t to_run = 0;
    for (size_t i = 0; i < self->all.cases; i++) {
        to_run += wanted[i] = ledger_wants(self, i);
    }
    const size_t cases = self->all.cases - ledger_count(self, ENTRY_ELSEWHERE);
    say("%s, %zu done, %zu to run; results in %s", label_count((long long)cases, "case").text,
        cases - to_run, to_run, text_of(&self->path));
    writer out = {self, file, .synced_at = stopwatch_now()};
    bool ok = true;
    if (to_run || !self->has_context) {
        out.socket = socket_claim_open(self);
        is_shared(&out);
        const isolation how = {wanted, now->argv, &stopped_by, begin, proceed, take, &out};
        catch_signals(on_signal);
        ok = isolate_run(now, &self->all, &how, why);
        catch_signals(SIG_DFL);
        socket_claim_close(&out.socket);
        out.synced_at -= SECONDS_BETWEEN_SYNCS;
        proceed(&out, NULL);
    }
    free(wanted);
    if (out.error) {
        say("cannot write to %s: %s", text_of(&self->path), strerror(out.error));
    }
    *whole = !out.error && !stopped_by && !now->any_bad;
    if (ok && !*whole) {
        text again = sweep_command_line(self, FLAG_COUNT);
        say("stopped with %zu of %zu cases done; to go on: %s",
            cases - ledger_count(self, ENTRY_TO_RUN), cases, text_of(&again));
        text_free(&again);
        now->any_bad = true;
    }
    return ok;
}

static bool run_grid(sweep *self, fault *why) {
    const request *asked = &self->now->asked;
    const char *page_path = asked->word[FLAG_HTML];
    const bool chosen = choose_path(self);
    const char *path = text_of(&self->path);
    struct stat status;
    if (asked->word[FLAG_DRY_RUN]) {
        const bool begun = stat(path, &status) == 0 && S_ISREG(status.st_mode);
        return (!begun || ledger_read(self, why)) && sweep_dry_run(self, why);
    }
    if ((page_path && !html_file_check(page_path, why)) ||
        (chosen && !result_file_make_folders(path, why))) {
        return false;
    }
    const int file = result_file_claim(path, self->shards > 1, why);
    if (file < 0) {
        return false;
    }
    bool whole = false;
    const bool ok = (!page_path || html_file_differs(page_path, path, why)) &&
                    ledger_read(self, why) && run_cases(self, file, &whole, why);
    if (ok && whole && !sweep_finish(self, why)) {
        say("%s", why->message);
        self->now->any_bad = true;
    }
    close(file);
    return ok;
}

static bool is_preset(const char *word) {
    for (size_t i = 0; sweep_preset_at(i); i++) {
        if (strcmp(word, sweep_preset_at(i)) == 0) {
            return true;
        }
    }
    return false;
}

static bool add_file(const session *now, const char *path, word_list *words, fault *why) {
    flag_set given = 0;
    for (flag which = 0; which < FLAG_COUNT; which++) {
        given |= now->asked.word[which] ? FLAG_BIT(which) : 0;
    }
    if (is_preset(path)) {
        word_list_add(words, label_of("--preset=%s", path).text);
        return true;
    }
    FILE *stream = fopen(path, "re");
    if (!stream) {
        text choices = {0};
        const int error = errno;
        request_add_choices(&choices, FLAG_PRESET);
        fault_set(why, "cannot open %s: %s; give a file of flags, or a preset: %s", path,
                  strerror(error), text_of(&choices));
        text_free(&choices);
        return false;
    }
    const bool ok =
        grid_file_read(stream, path, flags_with_companions(now->doing->flags), given, words, why);
    fclose(stream);
    return ok;
}

/* Opens the session again, with the file's flags before the others. Child processes get that
 * command line, so the file may change while the sweep runs. */
static bool read_grid_file(sweep *self, fault *why) {
    static word_list words; /* the session points into them until the program ends */
    session *now = self->now;
    const char *path = *now->asked.files, *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path, *dot = strrchr(base, '.');
    self->name = label_of("%.*s", dot && dot > base ? (int)(dot - base) : 100, base);
    word_list_add(&words, self->typed[0]);
    word_list_add(&words, self->typed[1]);
    if (!add_file(now, path, &words, why)) {
        return false;
    }
    for (char *const *word = self->typed + 2; *word; word++) {
        if (*word != path) {
            word_list_add(&words, *word);
        }
    }
    const command *doing = now->doing;
    session_close(now, why);
    return session_open(now, doing, words.words, words.words + 2, why);
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    sweep self = {.now = now, .typed = now->argv};
    self.name = label_of("%s", asked->word[FLAG_PRESET] ? asked->word[FLAG_PRESET] : "sweep");
    if (asked->file_count > 1) {
        return refuse(why, "sweep takes one file of flags, and '%.60s' is a second",
                      asked->files[1]);
    }
    bool ok = (!asked->file_count || read_grid_file(&self, why)) && shard_parse(&self, why) &&
              sweep_jobs(now, &self.all, why);
    if (ok && isolate_is_child()) {
        isolate_serve(now, &self.all);
    } else if (ok) {
        ledger_open(&self);
        ok = run_grid(&self, why);
        ledger_close(&self);
    }
    text_free(&self.path);
    grid_free(&self.all);
    if (stopped_by) {
        /* So that a shell's loop stops too. */
        raise(stopped_by);
    }
    return ok;
}

const command command_sweep = {
    .name = "sweep",
    .summary = "A large grid that outlives crashes, and goes on where it stopped",
    .details = "Takes the flags and defaults of chain, or with --m, --n or --k those of gemm. FILE "
               "is optional, and holds flags, one a line. Cases run in a child process, and each "
               "result is appended to --out, by default a file in results/CPU/. The same command "
               "again runs only what is missing.",
    .examples = "--preset study --dry-run\n"
                "--model llama-3.2-1b,qwen2.5-7b --tokens '32-4096*2' --out night.jsonl\n"
                "grid.txt --out night.jsonl --retry-failed\n"
                "--preset models --shard 2/4 --out shards/",
    .flags = FLAGS_OF_TASKS | FLAGS_OF_SHAPES | FLAGS_OF_CASES | FLAGS_OF_MACHINE |
             FLAGS_OF_TIMING | FLAGS_OF_OUTPUT | FLAGS_OF_SWEEP | FLAG_BIT(FLAG_FULL) |
             FLAG_BIT(FLAG_COUNTERS) | FLAG_BIT(FLAG_TIMEOUT),
    .takes_files = true,
    .files_usage = "[FILE]",
    .reruns_as_others = true,
    .run = run,
};
