#include "tools/plugin/build.h"

#include "tools/plugin/digest.h"
#include "tools/plugin/store.h"
#include "tools/plugin/words.h"

#include <amx/engine.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define AVX2_FLAGS " -mavx2 -mfma -mf16c -mbmi -mbmi2"
#define AVX512_FLAGS " -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl"
/* A kernel that asks Linux for the tiles is told that it has them. */
#define MODEL_FLAGS " -DAMX_MFU_TILE_MODEL -Dsyscall=amx_mfu_model_syscall"

static bool ends_with(const char *word, const char *end) {
    const size_t length = strlen(word), wanted = strlen(end);
    return length > wanted && strcmp(word + length - wanted, end) == 0;
}

static bool is_cxx(const char *path) {
    return ends_with(path, ".cc") || ends_with(path, ".cpp") || ends_with(path, ".cxx") ||
           ends_with(path, ".C");
}

bool build_is_source(const char *path) { return ends_with(path, ".c") || is_cxx(path); }

/* The features of this CPU that the build may use. */
static uint32_t features_within(amx_isa isa) {
    amx_engine *engine = NULL;
    const amx_engine_options options = {.isa = isa == AMX_ISA_MODEL ? AMX_ISA_AUTO : isa,
                                        .threads = 1};
    const uint32_t features =
        amx_engine_create(&options, &engine) == AMX_OK ? amx_engine_features(engine) : 0;
    amx_engine_destroy(engine);
    return features;
}

static bool has_real_tiles(amx_isa isa) {
    return isa == AMX_ISA_AMX || (isa == AMX_ISA_AUTO && (features_within(isa) & AMX_FEATURE_AMX));
}

static void add_target(word_list *command, amx_isa isa) {
    const uint32_t features = features_within(isa);
    if (isa == AMX_ISA_AUTO || isa == AMX_ISA_MODEL) {
        words_add(command, "-march=native");
    } else if (isa == AMX_ISA_AMX) {
        words_add(command, "-march=sapphirerapids");
    } else {
        words_split(command, features & AMX_FEATURE_AVX2 ? AVX2_FLAGS : "");
        words_split(command, features & AMX_FEATURE_AVX512 ? AVX512_FLAGS : "");
        words_split(command, features & AMX_FEATURE_AVX512_VNNI ? "-mavx512vnni" : "");
        words_split(command, features & AMX_FEATURE_AVX512_BF16 ? "-mavx512bf16" : "");
    }
    if (has_real_tiles(isa)) {
        words_split(command, "-mamx-tile -mamx-bf16 -mamx-int8");
    } else if (isa == AMX_ISA_MODEL) {
        /* GCC's names for the features, and Clang's. */
        words_split(command, MODEL_FLAGS " -D__AMX_TILE__ -D__AMX_BF16__ -D__AMX_INT8__"
                                         " -D__AMXTILE__ -D__AMXBF16__ -D__AMXINT8__");
    } else {
        /* So that a case that reaches a tile instruction is unsupported, and does not crash. */
        words_split(command, MODEL_FLAGS " -DAMX_MFU_REAL_PREFETCHES");
    }
}

static bool starts_with(const char *word, const char *start) {
    return strncmp(word, start, strlen(start)) == 0;
}

/* The flags that a user keeps for the Xeon would give code that this CPU cannot run. */
static bool is_for_xeon_alone(const char *flag) {
    static const char *const xeons[] = {"sapphirerapids", "emeraldrapids", "graniterapids",
                                        "diamondrapids"};
    const uint32_t here = amx_cpu_detect()->features;
    bool found = (starts_with(flag, "-mavx512") && !(here & AMX_FEATURE_AVX512)) ||
                 (starts_with(flag, "-mavx512fp16") && !(here & AMX_FEATURE_AMX));
    for (size_t i = 0; starts_with(flag, "-march=") && i < COUNT_OF(xeons); i++) {
        found |= strstr(flag, xeons[i]) && !(here & AMX_FEATURE_AMX);
    }
    return found;
}

static void add_headers(word_list *command, const text *headers) {
    text flag = {0};
    text_add(&flag, "-I%s", text_of(headers));
    words_add(command, text_of(&flag));
    text_free(&flag);
}

/* All but the output. The user's flags come last, so they win, and may name libraries. */
static bool compose(const char *source, const build_options *options, const text *headers,
                    word_list *command, fault *why) {
    const char *compiler = getenv(is_cxx(source) ? "CXX" : "CC");
    words_split(command, compiler ? compiler : "");
    if (!command->count) {
        words_add(command, is_cxx(source) ? "c++" : "cc");
    }
    words_split(command, "-O2 -g -fPIC -fopenmp -Werror=return-type");
    words_split(command, is_cxx(source) ? "" : "-Werror=implicit-function-declaration");
    add_target(command, options->isa);
    add_headers(command, headers);
    text path = {0};
    text_add(&path, "%s%s", *source == '-' || *source == '@' ? "./" : "", source);
    words_add(command, text_of(&path));
    text_free(&path);

    word_list theirs = {0};
    const bool closed = words_split(&theirs, options->cflags ? options->cflags : "");
    for (size_t i = 0; i < theirs.count; i++) {
        if (has_real_tiles(options->isa) || !is_for_xeon_alone(theirs.items[i])) {
            words_add(command, theirs.items[i]);
        }
    }
    words_free(&theirs);
    return closed || refuse(why, "--cflags: a quote is not closed");
}

static uint64_t digest_stream(uint64_t digest, int in) {
    char buffer[1 << 16];
    for (ssize_t got; (got = read(in, buffer, sizeof buffer)) > 0;) {
        digest = digest_bytes(digest, buffer, (size_t)got);
    }
    return digest;
}

/* With a digest, the command's output goes into that, and its messages nowhere. Returns its wait
 * status, or -1 with errno set. */
static int run_command(const word_list *start, const char *const *more, uint64_t *digest) {
    word_list command = {0};
    for (size_t i = 0; i < start->count; i++) {
        words_add(&command, start->items[i]);
    }
    while (*more) {
        words_add(&command, *more++);
    }
    int ends[2] = {-1, -1}, status = -1;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = digest && pipe2(ends, O_CLOEXEC) != 0 ? errno : 0;
    posix_spawn_file_actions_adddup2(&files, digest ? ends[1] : STDERR_FILENO, STDOUT_FILENO);
    if (digest) {
        posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    }
    pid_t child = 0;
    error =
        error ? error : posix_spawnp(&child, *command.items, &files, NULL, command.items, environ);
    if (ends[0] >= 0) {
        close(ends[1]);
        *digest = digest_stream(*digest, ends[0]);
        close(ends[0]);
    }
    if (!error) {
        waitpid(child, &status, 0);
    }
    posix_spawn_file_actions_destroy(&files);
    words_free(&command);
    errno = error;
    return status;
}

static uint64_t digest_words(const word_list *command) {
    uint64_t digest = DIGEST_START;
    for (size_t i = 0; i < command->count; i++) {
        digest = digest_bytes(digest, command->items[i], strlen(command->items[i]) + 1);
    }
    char *folder = getcwd(NULL, 0);
    digest = digest_bytes(digest, folder, folder ? strlen(folder) : 0);
    free(folder);
    return digest;
}

/* Of all that the build depends on: the CPU, every file named, and every header. The macros give
 * the compiler's version. False if that cannot be told. */
static bool digest_inputs(const word_list *command, uint64_t *digest) {
    *digest = digest_bytes(*digest, amx_cpu_detect()->brand, strlen(amx_cpu_detect()->brand));
    bool links_more = false;
    for (size_t i = 1; i < command->count; i++) {
        struct stat about;
        const char *word = command->items[i];
        const bool is_file = stat(word, &about) == 0 && S_ISREG(about.st_mode);
        const int file = is_file ? open(word, O_RDONLY | O_CLOEXEC) : -1;
        if (file >= 0) {
            *digest = digest_stream(*digest, file);
            close(file);
        }
        /* Such a folder may hold an archive that has changed. */
        links_more |= starts_with(word, "-L") || starts_with(word, "-Wl,");
    }
    return !links_more && run_command(command, (const char *[]){"-E", "-dD", NULL}, digest) == 0;
}

static bool compile(const char *source, const word_list *command, const char *library, fault *why) {
    text partial = {0};
    text_add(&partial, "%s.%d", library, (int)getpid());
    const int status = run_command(
        command, (const char *[]){"-shared", "-o", text_of(&partial), "-lm", NULL}, NULL);
    bool ok = false;
    if (status < 0) {
        fault_set(why, "%s: cannot run the compiler '%s': %s; install one, or name it in %s",
                  source, *command->items, strerror(errno), is_cxx(source) ? "CXX" : "CC");
    } else if (status > 0) {
        fault_set(why, "%s did not compile; the compiler's messages are above%s", source,
                  amx_cpu_detect()->features & AMX_FEATURE_AVX512_BF16
                      ? ""
                      : ". If it needs vector instructions that this CPU lacks, build it with "
                        "`amx-mfu plugin --for amx`, for a Xeon or the emulator");
    } else {
        ok = rename(text_of(&partial), library) == 0 ||
             refuse(why, "%s: the compiler made no library: %s", source, strerror(errno));
    }
    unlink(text_of(&partial));
    text_free(&partial);
    return ok;
}

static bool find_or_compile(const char *source, const word_list *command, const char *folder,
                            text *library, fault *why) {
    uint64_t digest = digest_words(command);
    const label variable = label_of("AMX_MFU_BUILT_%016" PRIx64, digest);
    if (getenv(variable.text)) {
        text_add(library, "%s", getenv(variable.text));
        return true;
    }
    const bool known = digest_inputs(command, &digest);
    const char *slash = strrchr(source, '/');
    text_add(library, "%s/%.100s-%016" PRIx64 ".so", folder, slash ? slash + 1 : source, digest);
    if (!known || utimensat(AT_FDCWD, text_of(library), NULL, 0) != 0) {
        store_tidy(folder);
        if (!compile(source, command, text_of(library), why)) {
            return false;
        }
    }
    setenv(variable.text, text_of(library), 1);
    return true;
}

/* To `into` if that is set, and else into the cache. */
static bool build(const char *source, const build_options *options, const char *into, text *cached,
                  fault *why) {
    text folder = {0}, headers = {0};
    word_list command = {0};
    const bool ok = store_open(&folder, &headers, why) &&
                    compose(source, options, &headers, &command, why) &&
                    (into ? compile(source, &command, into, why)
                          : find_or_compile(source, &command, text_of(&folder), cached, why));
    words_free(&command);
    text_free(&folder);
    text_free(&headers);
    return ok;
}

bool build_plugin(const char *source, const build_options *options, text *library, fault *why) {
    return build(source, options, NULL, library, why);
}

bool build_plugin_into(const char *source, const build_options *options, const char *library,
                       fault *why) {
    return build(source, options, library, NULL, why);
}

bool build_print_flags(amx_isa isa, text *out, fault *why) {
    text folder = {0}, headers = {0};
    word_list flags = {0};
    const bool ok = store_open(&folder, &headers, why);
    words_add(&flags, "-fPIC");
    add_target(&flags, isa);
    add_headers(&flags, &headers);
    for (size_t i = 0; i < flags.count; i++) {
        text_add_word(out, flags.items[i]);
    }
    words_free(&flags);
    text_free(&folder);
    text_free(&headers);
    return ok;
}
