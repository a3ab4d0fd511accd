/* Reading a tuning file. */
#include "core/tuning.h"
#include "kernels/variant.h"

#include <amx/tuning.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_BYTES = 4 << 20, MOST_WORDS = 64, CPU_BYTES = 160 };

typedef struct {
    amx_tuning *tuning;
    size_t line, room;
    bool has_version, has_cpu, in_ours, has_ours;
    char other_cpu[CPU_BYTES];
    size_t unknown; /* entries that name what this library lacks */
    char first_unknown[96];
} reader;

/* Cuts the text into words. Returns their number, which may be more than were kept. */
static size_t split(char *text, char *words[MOST_WORDS]) {
    size_t count = 0;
    for (text += strspn(text, " "); *text != '\0'; text += strspn(text, " ")) {
        words[min_size(count++, MOST_WORDS - 1)] = text;
        text += strcspn(text, " ");
        if (*text != '\0') {
            *text++ = '\0';
        }
    }
    return count;
}

/* False if they do not fit. */
static bool join(char *const *words, size_t count, char *out, size_t size) {
    size_t length = 0;
    *out = '\0';
    for (size_t i = 0; i < count && length < size; i++) {
        length += (size_t)snprintf(out + length, size - length, "%s%s", i ? " " : "", words[i]);
    }
    return length < size;
}

const char *amx_tuning_cpu(void) {
    static char key[CPU_BYTES];
#pragma omp critical(amx_tuning_cpu)
    if (*key == '\0') {
        const amx_cpu *cpu = amx_cpu_detect();
        char text[CPU_BYTES], *words[MOST_WORDS];
        snprintf(text, sizeof text, "%s family=%u model=%u l2_kib=%zu %s", cpu->vendor, cpu->family,
                 cpu->model, cpu->l2_bytes >> 10, cpu->brand);
        for (char *at = text; *at != '\0'; at++) {
            *at = (char)(*at < ' ' || *at > '~' || *at == '#' ? ' ' : *at);
        }
        join(words, min_size(split(text, words), MOST_WORDS), key, sizeof key);
    }
    return key;
}

/* -1 unless it is all digits, and not too many. */
static long whole_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits == 0 || digits > 15 || text[digits] != '\0' ? -1 : strtol(text, NULL, 10);
}

static amx_status read_version(reader *in, char *const *words, size_t count) {
    long version = count >= 2 && strcmp(words[0], "amx-tuning") == 0 ? whole_number(words[1]) : -1;
    if (version < 1) {
        return amx_refuse("line %zu is not 'amx-tuning %d', as a tuning file starts", in->line,
                          AMX_TUNING_VERSION);
    }
    in->has_version = true;
    return version <= AMX_TUNING_VERSION
               ? AMX_OK
               : amx_fail(AMX_ERROR_UNSUPPORTED,
                          "its format is version %ld, and amx-mfu %s reads up to version %d; "
                          "upgrade, or tune again into a new file",
                          version, AMX_VERSION, AMX_TUNING_VERSION);
}

static void read_cpu(reader *in, char *const *words, size_t count) {
    char cpu[CPU_BYTES];
    in->has_cpu = true;
    in->in_ours = join(words, count, cpu, sizeof cpu) && strcmp(cpu, amx_tuning_cpu()) == 0;
    in->has_ours |= in->in_ours;
    if (!in->in_ours) {
        memcpy(in->other_cpu, cpu, sizeof cpu);
    }
}

/* Gives AMX_ERROR_UNSUPPORTED, with no message, for what a later library may know. */
static amx_status read_setting(const reader *in, const char *word, amx_tuning_entry *entry) {
    const char *value = strchr(word, '=');
    if (value == NULL) {
        return amx_refuse("line %zu: '%.40s' is not NAME=VALUE", in->line, word);
    }
    const size_t length = (size_t)(value++ - word);
    if (strncmp(word, "kernel=", length + 1) == 0) {
        entry->variant = amx_variant_find(value);
        return amx_tuning_takes_kernel(value) ? AMX_OK : AMX_ERROR_UNSUPPORTED;
    }
    const amx_param_info *param;
    for (size_t i = 0; (param = amx_param_at(i)) != NULL; i++) {
        if (strlen(param->name) == length && strncmp(word, param->name, length) == 0) {
            entry->params[i] = whole_number(value);
            return entry->params[i] >= param->lowest && entry->params[i] <= param->highest
                       ? AMX_OK
                       : amx_refuse("line %zu: %s is from %ld to %ld, not '%.40s'", in->line,
                                    param->name, param->lowest, param->highest, value);
        }
    }
    return AMX_ERROR_UNSUPPORTED;
}

static amx_status add_entry(reader *in, const amx_tuning_entry *entry) {
    amx_tuning *tuning = in->tuning;
    if (tuning->count == in->room) {
        in->room = 2 * in->room + 16;
        amx_tuning_entry *grown = realloc(tuning->entries, in->room * sizeof *grown);
        if (grown == NULL) {
            return amx_fail(AMX_ERROR_MEMORY, "out of memory");
        }
        tuning->entries = grown;
    }
    tuning->entries[tuning->count++] = *entry;
    return AMX_OK;
}

static amx_status read_entry(reader *in, char *const *words, size_t count) {
    size_t colon = 0;
    while (colon < count && strcmp(words[colon], ":") != 0) {
        colon++;
    }
    amx_tuning_entry entry = {0};
    bool fits = colon < count && join(words, colon, entry.stem, sizeof entry.stem);
    char *size = fits ? strrchr(entry.stem, '=') : NULL;
    if (size == NULL || whole_number(size + 1) < 1 || !in->has_cpu) {
        return amx_refuse("line %zu is not 'OPERATOR NAME=VALUE... : SETTINGS' under a 'cpu' line",
                          in->line);
    }
    entry.size = (size_t)whole_number(size + 1);
    size[1] = '\0';
    for (size_t i = 0; i < PARAM_COUNT; i++) {
        entry.params[i] = -1;
    }
    for (size_t i = colon + 1; in->in_ours && i < count; i++) {
        amx_status status = read_setting(in, words[i], &entry);
        if (status == AMX_ERROR_UNSUPPORTED) {
            if (in->unknown++ == 0) {
                snprintf(in->first_unknown, sizeof in->first_unknown, "'%.48s' on line %zu",
                         words[i], in->line);
            }
            return AMX_OK;
        }
        AMX_TRY(status);
    }
    return in->in_ours ? add_entry(in, &entry) : AMX_OK;
}

static amx_status read_line(reader *in, char *line) {
    char *words[MOST_WORDS];
    line[strcspn(line, "#")] = '\0';
    size_t count = split(line, words);
    if (count == 0) {
        return AMX_OK;
    }
    /* Files may be joined end to end. */
    if (!in->has_version || strcmp(words[0], "amx-tuning") == 0) {
        return read_version(in, words, count);
    }
    if (count > MOST_WORDS) {
        return amx_refuse("line %zu has more than %d words", in->line, MOST_WORDS);
    }
    if (strcmp(words[0], "cpu") == 0) {
        read_cpu(in, words + 1, count - 1);
        return AMX_OK;
    }
    return read_entry(in, words, count);
}

/* The format is ASCII. Leaving out all else reads UTF-16 and byte-order marks too. */
static void keep_ascii(const unsigned char *from, size_t bytes, char *to) {
    bool after_return = false;
    for (const unsigned char *at = from; at < from + bytes; at++) {
        if (*at == '\r' || (*at == '\n' && !after_return)) {
            *to++ = '\n';
        } else if (*at == '\t' || *at == 0xa0) {
            *to++ = ' ';
        } else if (*at >= ' ' && *at <= '~') {
            *to++ = (char)*at;
        }
        after_return = *at == '\r' || (after_return && *at == '\0');
    }
}

static amx_status read_lines(reader *in, char *text) {
    for (char *next; *text != '\0'; text = next) {
        next = text + strcspn(text, "\n");
        if (*next != '\0') {
            *next++ = '\0';
        }
        in->line++;
        AMX_TRY(read_line(in, text));
    }
    char *note = in->tuning->note;
    if (in->has_cpu && !in->has_ours) {
        snprintf(note, sizeof in->tuning->note,
                 "it is ignored, since it is for another CPU (%s), and this is %s", in->other_cpu,
                 amx_tuning_cpu());
    } else if (in->unknown > 0) {
        snprintf(note, sizeof in->tuning->note,
                 "entries that this version cannot use are ignored: %zu, the first for %s",
                 in->unknown, in->first_unknown);
    }
    return in->has_version ? AMX_OK : amx_refuse("it is empty");
}

amx_status amx_tuning_parse(const void *text, size_t bytes, amx_tuning **tuning) {
    if (tuning == NULL || (text == NULL && bytes > 0)) {
        return amx_refuse("a tuning needs its text, and somewhere to be put");
    }
    *tuning = NULL;
    if (bytes > MOST_BYTES) {
        return amx_refuse("it is larger than %d MiB", MOST_BYTES >> 20);
    }
    reader in = {.tuning = amx_new(sizeof *in.tuning)};
    char *ascii = amx_new(bytes + 1);
    amx_status status = AMX_ERROR_MEMORY;
    if (in.tuning != NULL && ascii != NULL) {
        keep_ascii(bytes > 0 ? text : "", bytes, ascii);
        status = read_lines(&in, ascii);
    }
    free(ascii);
    if (status != AMX_OK) {
        amx_tuning_destroy(in.tuning);
        return status;
    }
    *tuning = in.tuning;
    return AMX_OK;
}

amx_status amx_tuning_read(const char *path, amx_tuning **tuning) {
    if (path == NULL || tuning == NULL) {
        return amx_refuse("a tuning needs a path, and somewhere to be put");
    }
    *tuning = NULL;
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return amx_refuse("%s", strerror(errno));
    }
    char *text = amx_new(MOST_BYTES + 1);
    amx_status status = AMX_ERROR_MEMORY;
    if (text != NULL) {
        size_t bytes = fread(text, 1, MOST_BYTES + 1, file);
        status = ferror(file) ? amx_refuse("%s", strerror(errno))
                              : amx_tuning_parse(text, bytes, tuning);
    }
    free(text);
    fclose(file);
    return status;
}

void amx_tuning_destroy(amx_tuning *tuning) {
    if (tuning != NULL) {
        free(tuning->entries);
        free(tuning);
    }
}

const char *amx_tuning_note(const amx_tuning *tuning) {
    return tuning != NULL && *tuning->note != '\0' ? tuning->note : NULL;
}
