/* The problems of benchdnn's matmul and inner product drivers, among options and comments. */
#include "tools/shapes/readers.h"

#include <ctype.h>
#include <string.h>

enum { MOST_DIMS = 12, MOST_DEPTH = 8 };

typedef struct {
    const char *at;
    size_t line;
} cursor;

static bool is_gap(const char *at) {
    return isspace((unsigned char)*at) ||
           (*at == '\\' && (!at[1] || isspace((unsigned char)at[1])));
}

/* False at the end of the text. A name in quotes may hold spaces. */
static bool next_word(cursor *from, text *word) {
    while (is_gap(from->at) || *from->at == '#') {
        from->line += *from->at == '\n' || (*from->at == '\r' && from->at[1] != '\n');
        from->at += *from->at == '#' ? strcspn(from->at, "\r\n") : 1;
    }
    const char *start = from->at;
    for (bool quoted = false; !strchr("\r\n", *from->at) && (quoted || !is_gap(from->at));) {
        quoted ^= *from->at++ == '"';
    }
    text_free(word);
    text_add(word, "%.*s", (int)(from->at - start), start);
    return word->length > 0;
}

static bool starts(const char *word, const char *with) {
    return strncmp(word, with, strlen(with)) == 0;
}

static bool is_option(const char *word) {
    return word[0] == '-' && isalpha((unsigned char)word[1 + (word[1] == '-')]);
}

static bool has_tensors(const char *word) {
    const size_t length = strspn(word, "0123456789x");
    return isdigit((unsigned char)*word) && word[length] == ':' && memchr(word, 'x', length);
}

static bool has_letters(const char *word) {
    const size_t key = starts(word, "mb") || starts(word, "ic") ? 2 : *word == 'm';
    const size_t digits = strspn(word + key, "0123456789");
    return key && digits &&
           (islower((unsigned char)word[key + digits]) || word[key + digits] == '_');
}

/* A table's header or first row comes before anything that could pass for a problem. */
bool looks_like_benchdnn(const char *content) {
    cursor from = {content, 1};
    text word = {0};
    bool found = false;
    while (!found && next_word(&from, &word)) {
        found = is_option(word.data) || has_tensors(word.data) || has_letters(word.data);
        if (!found && strpbrk(word.data, ",;|")) {
            break;
        }
    }
    text_free(&word);
    return found;
}

typedef struct {
    size_t m, n, k, batch;
    const char *rest;
} problem;

static bool multiply(size_t *product, size_t factor) {
    *product *= factor;
    return *product >= 1 && *product <= SHAPES_MOST_SIZE;
}

static size_t take_dims(const char **at, size_t dims[MOST_DIMS]) {
    size_t count = 0;
    do {
        *at += count > 0;
        dims[count] = shapes_take_size(at);
    } while (dims[count++] && **at == 'x' && count < MOST_DIMS);
    return dims[count - 1] ? count : 0;
}

#define BAD_SIZE "each size must be from 1 to 2147483647"

/* Such as 8x32x64:8x64x128. Gives the fault, or NULL. */
static const char *read_tensors(problem *out) {
    size_t source[MOST_DIMS], weights[MOST_DIMS], result[MOST_DIMS];
    const size_t rank = take_dims(&out->rest, source);
    out->rest += *out->rest == ':';
    const size_t weights_rank = take_dims(&out->rest, weights);
    if (!rank || !weights_rank) {
        return BAD_SIZE;
    }
    if (rank < 2 || rank != weights_rank || source[rank - 1] != weights[rank - 2]) {
        return "the tensors must be ...MxK and ...KxN, with as many sizes in each";
    }
    out->m = source[rank - 2];
    out->k = source[rank - 1];
    out->n = weights[rank - 1];
    if (*out->rest == ':') {
        out->rest++;
        if (take_dims(&out->rest, result) != rank || result[rank - 2] != out->m ||
            result[rank - 1] != out->n) {
            return "the third tensor must be ...MxN";
        }
    }
    for (size_t i = 0; i + 2 < rank; i++) {
        if (source[i] != weights[i] && source[i] != 1 && weights[i] != 1) {
            return "the batch sizes must be the same, or 1";
        }
        /* Matrices that share their weights are one taller matrix. */
        if (weights[i] == 1 ? !multiply(&out->m, source[i]) : !multiply(&out->batch, weights[i])) {
            return "its batch is too large";
        }
    }
    return NULL;
}

/* An inner product such as mb32ic64oc128, or an older matmul such as mb8m32n128k64. */
static const char *read_letters(problem *out) {
    enum { MB, IC, OC, ID, IH, IW, M, N, K, KEYS };
    static const char *const keys[KEYS] = {"mb", "ic", "oc", "id", "ih", "iw", "m", "n", "k"};
    size_t sizes[KEYS] = {0};
    for (size_t key = 0; key < KEYS;) {
        const char *at = out->rest + (*out->rest == '_');
        if (!starts(at, keys[key]) || !isdigit((unsigned char)at[strlen(keys[key])])) {
            key++;
            continue;
        }
        out->rest = at + strlen(keys[key]);
        if (!(sizes[key] = shapes_take_size(&out->rest))) {
            return BAD_SIZE;
        }
        key = 0;
    }
    if (sizes[M] && sizes[N] && sizes[K]) {
        *out = (problem){sizes[M], sizes[N], sizes[K], sizes[MB] ? sizes[MB] : 1, out->rest};
        return NULL;
    }
    if (!sizes[IC] || !sizes[OC]) {
        return "it is no problem of benchdnn's matmul or inner product";
    }
    /* benchdnn takes 2 rows by default, and a square or a cube from its outer side. */
    *out = (problem){sizes[MB] ? sizes[MB] : 2, sizes[OC], sizes[IC], 1, out->rest};
    for (size_t key = ID; key <= IW; key++) {
        sizes[key] = sizes[key] || key == ID ? sizes[key] : sizes[key - 1];
        if (sizes[key] && !multiply(&out->k, sizes[key])) {
            return BAD_SIZE;
        }
    }
    return NULL;
}

static bool add_problem(const char *word, shape_list *list, fault *why) {
    problem found = {.batch = 1, .rest = word};
    const char *wrong = has_tensors(word) ? read_tensors(&found) : read_letters(&found);
    const char *name = found.rest + (*found.rest == '_');
    if (wrong || (*name && *name != 'n')) {
        return refuse(why, "'%.60s': %s", word,
                      wrong ? wrong : "only a name, as in n\"name\", may follow a matmul's sizes");
    }
    name += *name == 'n';
    name += *name == '"';
    text plain = {0};
    text_add(&plain, "%.*s", (int)strcspn(name, "\""), name);
    const bool added =
        shapes_add(list, found.m, found.n, found.k, found.batch, text_of(&plain), why);
    text_free(&plain);
    return added;
}

static bool include(const char *name, const char *path, shape_list *list, fault *why) {
    if (!path) {
        return refuse(why, "--batch needs a list that is in a file");
    }
    if (list->depth == MOST_DEPTH) {
        return refuse(why, "--batch is nested more than %d deep", MOST_DEPTH);
    }
    const char *slash = *name == '/' ? NULL : strrchr(path, '/');
    text beside = {0};
    text_add(&beside, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
    list->depth++;
    const bool read = shapes_include(text_of(&beside), list, why);
    list->depth--;
    text_free(&beside);
    return read;
}

static bool take_word(const char *word, const char *path, shape_list *list, fault *why) {
    const char *program = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
    if (starts(word, "--batch=")) {
        return include(word + strlen("--batch="), path, list, why);
    }
    list->has_options |= is_option(word);
    return is_option(word) || strcmp(program, "benchdnn") == 0 || add_problem(word, list, why);
}

bool shapes_from_benchdnn(const char *content, const char *path, shape_list *list, fault *why) {
    cursor from = {content, 1};
    text word = {0};
    fault cause;
    bool read = true;
    while (read && next_word(&from, &word)) {
        read = take_word(word.data, path, list, &cause) ||
               refuse(why, "line %zu: %s", from.line, cause.message);
    }
    text_free(&word);
    return read;
}
